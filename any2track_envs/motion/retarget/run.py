"""Retargeting one file."""

import os
from collections.abc import Mapping
from pathlib import Path

from any2track_envs.motion.clip import Motion, check_rate
from any2track_envs.motion.loading import check_file
from any2track_envs.motion.repair import out_of_floor, within_limits
from any2track_envs.motion.retarget import bvh, smpl
from any2track_envs.motion.retarget.goals import goals_for
from any2track_envs.motion.retarget.human import find_human
from any2track_envs.motion.retarget.solver import solve
from any2track_envs.validation import within

SUFFIXES = (".bvh", ".npz")


def retarget(
    path: str | os.PathLike[str],
    fps: float | None = None,
    *,
    joints: Mapping[str, str] | None = None,
    up: str | None = None,
    alone: bool = True,
) -> Motion:
    """The G1's version of a BVH or AMASS file. `fps` is for a file that does not state its rate.

    `joints` names the joints of an unknown skeleton, like {"left_knee": "L_Calf"}; `up` is the world's axis, y or z.
    For one of many files that need not be alike, `alone=False` applies those two only where they fit.
    """
    check_file(path := Path(path).expanduser(), SUFFIXES)
    with within(path):
        skeleton = bvh.read(path) if path.suffix.lower() == ".bvh" else smpl.read(path, fps)
        check_rate(skeleton.fps)
        human = find_human(skeleton, joints or {}, up, alone)
        return out_of_floor(within_limits(Motion(solve(goals_for(human), human.fps), human.fps, path.stem)))
