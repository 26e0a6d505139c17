"""The project's own format: an npz with `any2track_motion` (the format's version), `fps` and `qpos`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from any2track_envs.motion.clip import POSE_SIZE, Motion
from any2track_envs.motion.containers.arrays import number, numbers
from any2track_envs.motion.recording import Recording

VERSION = 1
KEY = "any2track_motion"


def read(arrays: Mapping[str, Any]) -> list[Recording]:
    if (version := arrays[KEY].item()) != VERSION:
        raise ValueError(f"motion format {version!r} is unknown to this release, which reads {VERSION}")
    poses = numbers(arrays, "qpos", None, POSE_SIZE)
    return [Recording("Any2Track npz", poses, ("wxyz",), ("mujoco",), number(arrays, "fps"))]


def write(path: Path, motion: Motion) -> None:
    with path.open("wb") as file:
        np.savez_compressed(file, any2track_motion=VERSION, fps=motion.fps, qpos=motion.qpos)
