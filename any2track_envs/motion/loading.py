"""Reading motion files."""

import hashlib
import os
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from any2track_envs.motion import pack
from any2track_envs.motion.clip import Motion, check_poses, check_rate, floor_gap, posed
from any2track_envs.motion.conventions import Reading, choose_rate, choose_reading
from any2track_envs.motion.formats.by_content import READERS
from any2track_envs.motion.recording import Recording, UnknownFormatError
from any2track_envs.motion.repair import on_feet
from any2track_envs.motion.sources import BUILTIN, SUFFIXES, find_motion_files
from any2track_envs.validation import within

MotionSource: TypeAlias = "str | os.PathLike[str] | Motion | Iterable[MotionSource] | None"

_MAX_FILE_BYTES = 2**29
_MAX_FLOOR_GAP = 0.04  # m


class OffFloorWarning(UserWarning):
    pass


class Detected(NamedTuple):
    """A clip, and how its file was read."""

    motion: Motion
    format: str
    reading: Reading
    fps: float
    fps_from: str


def load_motion(
    path: str | os.PathLike[str],
    fps: float | None = None,
    *,
    quaternion: str | None = None,
    joint_order: str | None = None,
) -> Motion:
    """Read a file of one clip. `fps` is the frame rate of a file that does not state its own.

    `quaternion` (xyzw or wxyz) and `joint_order` (mujoco or isaac) are for a file whose names and data do not tell.
    """
    first, *others = read_file(Path(path).expanduser(), fps, quaternion, joint_order)
    if others:
        raise ValueError(f"{path} holds {1 + len(others)} clips; load_motions reads those")
    return first.motion


def read_file(
    path: Path,
    fps: float | None,
    quaternion: str | None = None,
    joint_order: str | None = None,
    alone: bool = True,
    skip_bad_clips: bool = False,
) -> list[Detected]:
    """Unless the file is read `alone`, what is given may be meant for others, and yields to its name and data."""
    check_file(path, SUFFIXES)
    if path.suffix.lower() == pack.SUFFIX:
        reading = Reading("wxyz", "mujoco")
        return [Detected(clip, "Any2Track pack", reading, clip.fps, "the file") for clip in pack.Pack(path).motions]
    recordings, found = _recordings(path, alone), list[Detected]()
    for number, recording in enumerate(recordings):
        name = path.stem if len(recordings) == 1 else recording.name or f"{path.stem}_{number}"
        try:
            with within(place := path if len(recordings) == 1 else f"{path}, clip {name!r}"):
                check_poses(recording.poses)
                rate, source = choose_rate(recording, path.stem, fps, insist=alone)
                check_rate(rate)
                reading = choose_reading(recording, rate, quaternion, joint_order, insist=alone)
                motion = Motion(reading.of(recording.poses), rate, name)
        except ValueError as error:
            if not skip_bad_clips or (recording is recordings[-1] and not found):
                raise
            warnings.warn(f"skipped {error}", stacklevel=3)
            continue
        if abs(gap := floor_gap(motion.qpos)) > _MAX_FLOOR_GAP:
            side = "above" if gap > 0 else "below"
            message = f"{place}: the body's lowest point is usually {abs(gap):.2f} m {side} the floor"
            if not on_feet(posed(motion.qpos)).any():
                message += ", and it never stands; z must be up in the file, not y"
            warnings.warn(message, OffFloorWarning, stacklevel=3)
        motion.source = str(path)
        found.append(Detected(motion, recording.format, reading, rate, source))
    return found


def _recordings(path: Path, alone: bool) -> list[Recording]:
    with within(path):
        try:
            return READERS[path.suffix.lower()](path)
        except UnknownFormatError as error:
            if alone:
                raise
            warnings.warn(f"passed over {path}: {error}", stacklevel=4)  # folders hold statistics and notes too
            return []


def check_file(path: Path, suffixes: Collection[str]) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; load_motions reads those")
    if not path.exists():
        raise FileNotFoundError(f"no such motion file: {path}")
    if path.suffix.lower() not in suffixes:
        hint = "; a human's motion needs `any2track motions retarget` first" if path.suffix.lower() == ".bvh" else ""
        raise ValueError(f"{path}: unknown motion format; expected {', '.join(suffixes)}{hint}")
    if path.stat().st_size > _MAX_FILE_BYTES and path.suffix.lower() != pack.SUFFIX:
        raise ValueError(f"{path}: larger than the limit of 512 MiB")


def load_motions(
    source: MotionSource = None,
    fps: float | None = None,
    *,
    quaternion: str | None = None,
    joint_order: str | None = None,
) -> list[Motion]:
    """Read a file, a folder, a glob, a data set's name, `Motion` objects, or a list of these.

    The default is the built-in clips. The other arguments are those of `load_motion`, for the files that need them.
    """
    parts, motions, read = _parts(source), [], list[Detected]()
    for part in parts:
        found = [] if isinstance(part, Motion) else read_file(part, fps, quaternion, joint_order, len(parts) == 1)
        motions += [part] if isinstance(part, Motion) else [clip.motion for clip in found]
        read += found
    contrary = [clip for clip in read if clip.fps_from == "its name" and fps not in (None, clip.fps)]
    if contrary and not any(clip.fps_from == "fps" for clip in read):
        raise ValueError(f"the name {contrary[0].motion.name} means {contrary[0].fps:g} fps, but fps is {fps}")
    if not motions:
        raise ValueError("none of those files holds a motion")
    return motions


def _parts(source: MotionSource) -> list[Path | Motion]:
    if isinstance(source, Motion):
        return [source]
    if source is None or isinstance(source, str | os.PathLike):
        return [*find_motion_files(BUILTIN if source is None else source)]
    if not isinstance(source, Iterable):
        raise ValueError(f"motions must be paths or Motion objects, got {type(source).__name__}")
    if not (parts := [found for part in source for found in _parts(part)]):
        raise ValueError("the list of motions is empty")
    return parts


def fingerprint(motions: Iterable[Motion]) -> str:
    """Changes with the clips' names, order and poses, but not with another processor's rounding."""
    digest = hashlib.sha256()
    for motion in motions:
        digest.update(repr((motion.name, len(motion))).encode())
        digest.update(np.rint(motion.qpos * 2**20).astype("<i8").tobytes())
    return digest.hexdigest()[:16]
