"""AMASS's npz of SMPL, SMPL-H or SMPL-X poses, without the licensed body model.

Only directions and proportions reach the robot, so an average adult's bones stand in for the subject's.
"""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from any2track_envs.motion.containers.arrays import number, numbers, open_npz
from any2track_envs.motion.retarget.skeleton import Skeleton

_POSE_SIZES = (66, 72, 156, 165)  # the body alone, SMPL, SMPL-H and SMPL-X; all begin with the same 22 joints
# A joint's parent, and its offset from it in m: to the left, up and forwards. A right joint follows its left one.
_BONES = [
    ("pelvis", None, (0, 0, 0)),
    ("{}_hip", "pelvis", (0.06, -0.09, -0.01)),
    ("spine1", "pelvis", (0, 0.12, -0.03)),
    ("{}_knee", "{}_hip", (0.04, -0.38, 0)),
    ("spine2", "spine1", (0, 0.14, 0.02)),
    ("{}_ankle", "{}_knee", (-0.01, -0.41, -0.04)),
    ("spine3", "spine2", (0, 0.05, 0.01)),
    ("{}_foot", "{}_ankle", (0.03, -0.06, 0.12)),
    ("neck", "spine3", (0, 0.21, -0.04)),
    ("{}_collar", "spine3", (0.08, 0.12, -0.03)),
    ("head", "neck", (0, 0.08, 0.05)),
    ("{}_shoulder", "{}_collar", (0.1, 0.04, -0.01)),
    ("{}_elbow", "{}_shoulder", (0.26, -0.01, -0.03)),
    ("{}_wrist", "{}_elbow", (0.26, 0.01, 0)),
]
_JOINTS = [
    (name.format(side), parent and parent.format(side), np.multiply(offset, (sign, 1, 1)))
    for name, parent, offset in _BONES
    for side, sign in (("left", 1), ("right", -1))[: 1 + ("{}" in name)]
]


def read(path: Path, fps: float | None) -> Skeleton:
    with open_npz(path) as arrays:
        poses = numbers(arrays, "poses", None, _POSE_SIZES)
        root = numbers(arrays, "trans", len(poses), 3)
        fps = number(arrays, "mocap_framerate") or number(arrays, "mocap_frame_rate") or fps
    if fps is None:
        raise ValueError("it has no mocap_framerate; pass fps")
    if len(poses) < 2 or not (np.isfinite(poses).all() and np.isfinite(root).all()):
        raise ValueError("a motion needs at least 2 frames, and no NaN")
    if abs(poses[:, 3:66]).max() > 2 * np.pi or abs(root[:, 2]).max() > 20:
        raise ValueError("poses must be in radians, and trans in metres")
    names = [name for name, _, _ in _JOINTS]
    offsets = np.tile(np.array([offset for _, _, offset in _JOINTS], float), (len(poses), 1, 1))
    offsets[:, 0] = root
    turns = Rotation.from_rotvec(poses[:, : 3 * len(names)].reshape(len(poses), -1, 3)).as_matrix()
    parents = [names.index(parent) if parent else -1 for _, parent, _ in _JOINTS]
    return Skeleton.from_local(names, parents, offsets, turns, fps, "z")
