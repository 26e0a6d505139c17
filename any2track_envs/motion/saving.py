"""Writing clips. A file appears whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from any2track_envs.motion.clip import XYZW_COLUMNS, Motion, resample
from any2track_envs.motion.conventions import LAFAN1_FPS, rate_in_name
from any2track_envs.motion.formats import native
from any2track_envs.motion.pack import write_pack
from any2track_envs.replacing import replacing

CLIP_SUFFIXES = (".npz", ".csv")


def save_motion(path: str | os.PathLike[str], motion: Motion) -> None:
    """Write a clip in the project's own format, or as LAFAN1's CSV. It takes the file's name when it is loaded.

    A CSV has 30 fps, unless its name states a rate.
    """
    if (suffix := Path(path).suffix.lower()) not in CLIP_SUFFIXES:
        raise ValueError(f"a motion is saved as {' or '.join(CLIP_SUFFIXES)}, got {path}")
    with replacing(Path(path).expanduser()) as partial:
        if suffix == ".npz":
            native.write(partial, motion)
        else:
            poses = resample(motion.qpos, motion.fps, rate_in_name(Path(path).stem) or LAFAN1_FPS)
            np.savetxt(partial, poses[:, np.argsort(XYZW_COLUMNS)], fmt="%.6f", delimiter=",")


def save_pack(path: Path, motions: Iterable[Motion]) -> None:
    with replacing(path) as partial:
        write_pack(partial, motions)
