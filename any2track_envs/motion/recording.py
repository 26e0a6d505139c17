"""A clip as its file has it, before its conventions are settled."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from any2track_envs.robot import JOINT_NAMES, NUM_JOINTS

_WITHOUT_WRISTS = [i for i, name in enumerate(JOINT_NAMES) if "wrist" not in name]
_OPTIONAL = {name for name in JOINT_NAMES if "wrist" in name} | {"waist_roll", "waist_pitch"}
JOINT_COUNTS = (NUM_JOINTS, len(_WITHOUT_WRISTS))


class UnknownFormatError(ValueError):
    """A file that is whole, but holds no motion that is known."""


class Recording(NamedTuple):
    """`quaternions` and `joint_orders` are what such a file may have, the usual one first."""

    format: str
    poses: np.ndarray  # (T, 36): position, quaternion and joints
    quaternions: tuple[str, ...]
    joint_orders: tuple[str, ...]
    fps: float | None = None  # where the file states it
    usual_fps: float | None = None  # of its data set
    links: np.ndarray | None = None  # (T, any, 3): stored places of bodies in the world, in any order
    name: str | None = None  # within a file of several


def joint_named(name: str) -> str | None:
    """The joint that a name mentions, as `dof_pos_left_knee` and `LeftKnee` do."""
    letters = re.sub("[^a-z]", "", name.lower())
    return next((joint for joint in JOINT_NAMES if joint.replace("_", "") in letters), None)


def joint_columns(names: Sequence[str], source: str) -> list[int]:
    """Where each joint is among `names`, in MuJoCo's order."""
    joints = list(map(joint_named, names))
    for joint in JOINT_NAMES:
        if joints.count(joint) != 1:
            raise ValueError(f"{source} names joints, but {f'{joint} twice' if joint in joints else f'not {joint}'}")
    return [joints.index(joint) for joint in JOINT_NAMES]


def by_names(angles: np.ndarray, names: Sequence[str], source: str) -> np.ndarray:
    """All 29 joints, from columns in any order. Those that the smaller G1s lack are at zero if missing."""
    if len(names) != angles.shape[1]:
        raise ValueError(f"{source} has {len(names)} names for {angles.shape[1]} joints")
    lacking = sorted(_OPTIONAL - set(map(joint_named, names)))
    return np.pad(angles, ((0, 0), (0, len(lacking))))[:, joint_columns([*names, *lacking], source)]


def unnamed(angles: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """All 29 joints, and the orders that they may be in. 23 are in MuJoCo's, without the wrists."""
    if angles.shape[1] == NUM_JOINTS:
        return angles, ("mujoco", "isaac")
    return by_names(angles, [JOINT_NAMES[i] for i in _WITHOUT_WRISTS], "the file"), ("mujoco",)


def side_by_side(position: np.ndarray, quaternion: np.ndarray, joints: np.ndarray) -> np.ndarray:
    if not len(position) == len(quaternion) == len(joints):
        counts = f"{len(position)} positions, {len(quaternion)} rotations and {len(joints)} sets of joint angles"
        raise ValueError(f"it has {counts}")
    return np.hstack([position, quaternion, joints])
