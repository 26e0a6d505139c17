"""LocoMuJoCo v1's npz: clips end to end in one `qpos`, whose joints are named."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from any2track_envs.motion.containers.arrays import names, number, numbers
from any2track_envs.motion.recording import Recording, by_names, side_by_side

KEY = "split_points"


def read(arrays: Mapping[str, Any]) -> list[Recording]:
    qpos, ends = numbers(arrays, "qpos", None, None), numbers(arrays, KEY, None).astype(int)
    if len(ends) < 2 or ends[0] != 0 or ends[-1] != len(qpos) or (np.diff(ends) <= 0).any():
        raise ValueError(f"{KEY} must rise from 0 to the number of frames, {len(qpos)}")
    joints = by_names(qpos[:, 7:], (names(arrays, "joint_names") or [])[1:], "joint_names")  # the first is the root
    poses, fps = side_by_side(qpos[:, :3], qpos[:, 3:7], joints), number(arrays, "frequency")
    return [Recording("LocoMuJoCo npz", poses[start:end], ("wxyz",), ("named",), fps) for start, end in pairwise(ends)]
