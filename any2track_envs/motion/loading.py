"""Finding, reading and writing motion files."""

import glob
import hashlib
import os
import warnings
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

import numpy as np

from any2track_envs.motion.clip import Motion, floor_gap
from any2track_envs.motion.formats import lafan1_csv, native
from any2track_envs.validation import within

MotionSource: TypeAlias = "str | os.PathLike[str] | Motion | Iterable[MotionSource] | None"

BUILTIN = "builtin"
_READERS = {".csv": lafan1_csv.read, ".npz": native.read}
_MAX_FILE_BYTES = 2**29
_MAX_FLOOR_GAP = 0.04  # m


def load_motion(path: str | os.PathLike[str], fps: float | None = None) -> Motion:
    """Read one clip. `fps` is the frame rate of a file that does not state its own."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; load_motions reads those")
    if not path.exists():
        raise FileNotFoundError(f"no such motion file: {path}")
    if path.suffix.lower() not in _READERS:
        raise ValueError(f"{path}: unknown motion format; expected {' or '.join(_READERS)}")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"{path}: larger than the limit of 512 MiB")
    with within(path):
        motion = _READERS[path.suffix.lower()](path, fps)
    if abs(gap := floor_gap(motion.qpos)) > _MAX_FLOOR_GAP:
        side = "above" if gap > 0 else "below"
        warnings.warn(f"{path}: the body's lowest point is usually {abs(gap):.2f} m {side} the floor", stacklevel=2)
    return motion


def save_motion(path: str | os.PathLike[str], motion: Motion) -> None:
    """Write a clip in the project's own format. It takes the file's name when it is loaded."""
    if Path(path).suffix.lower() != ".npz":
        raise ValueError(f"a motion is saved as .npz, got {path}")
    native.write(Path(path).expanduser(), motion)


def load_motions(source: MotionSource = None, fps: float | None = None) -> list[Motion]:
    """Read a file, a folder, a glob, `Motion` objects, or a list of these. The default is the built-in clips."""
    if source is None or (isinstance(source, str) and source == BUILTIN):
        source = str(files("any2track_motions"))
    if isinstance(source, Motion):
        return [source]
    if isinstance(source, str | os.PathLike):
        return [load_motion(path, fps) for path in _find_files(source)]
    if not isinstance(source, Iterable):
        raise ValueError(f"motions must be paths or Motion objects, got {type(source).__name__}")
    motions = [motion for part in source for motion in load_motions(part, fps)]
    if not motions:
        raise ValueError("the list of motions is empty")
    return motions


def fingerprint(motions: Iterable[Motion]) -> str:
    """Changes with the clips' names, order and poses, but not with another processor's rounding."""
    digest = hashlib.sha256()
    for motion in motions:
        digest.update(repr((motion.name, len(motion))).encode())
        digest.update(np.rint(motion.qpos * 2**20).astype("<i8").tobytes())
    return digest.hexdigest()[:16]


def relative_to_file(file: Path, sources: Iterable[str]) -> list[str]:
    """The motions that a file names, whose relative paths start at that file's folder."""
    return [source if source == BUILTIN else str(file.parent / Path(source).expanduser()) for source in sources]


def _find_files(source: str | os.PathLike[str]) -> list[Path]:
    if not os.fspath(source):
        raise ValueError("the path of the motions is empty")
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    pattern = str(Path(glob.escape(str(path)), "**", "*") if path.is_dir() else path)
    matches = sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207, Path.glob takes no absolute pattern
    if not matches and not path.is_dir():
        raise FileNotFoundError(f"no such file or folder of motions: {path}")
    found = [match for match in matches if match.suffix.lower() in _READERS and match.is_file()]
    if not found:
        raise FileNotFoundError(f"no motion files ({', '.join(_READERS)}) in {path}")
    return found
