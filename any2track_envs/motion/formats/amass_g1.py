"""The two forms in which AMASS is published for the G1."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from any2track_envs.motion.clip import POSE_SIZE, XYZW_COLUMNS, check_poses, floor_gap
from any2track_envs.motion.containers.arrays import names, number, numbers
from any2track_envs.motion.recording import Recording, UnknownFormatError, by_names, side_by_side

KEY = "dof_positions"
_STANDING_HEIGHT = 0.793  # m; the npy files measure the root's height from here


def read(arrays: Mapping[str, Any]) -> list[Recording]:
    joints, body_names = numbers(arrays, KEY, None, None), names(arrays, "body_names") or []
    if "pelvis" not in body_names:
        raise ValueError("body_names has no 'pelvis'")
    bodies = numbers(arrays, "body_positions", len(joints), len(body_names), 3)
    turns, pelvis = numbers(arrays, "body_rotations", *bodies.shape[:2], 4), body_names.index("pelvis")
    joints = by_names(joints, names(arrays, "dof_names") or [], "dof_names")
    poses = side_by_side(bodies[:, pelvis], turns[:, pelvis], joints)
    return [Recording("AMASS-G1 npz", poses, ("wxyz", "xyzw"), ("named",), number(arrays, "fps"), links=bodies)]


def read_array(array: np.ndarray) -> Recording:
    """Anyone's (T, 36) array, which is raised only if it lies that far under the floor."""
    if array.ndim != 2 or array.shape[1] != POSE_SIZE:
        raise UnknownFormatError(f"a motion is (frames, 36): position, quaternion and 29 joints; got {array.shape}")
    poses, kind = numbers({"the array": array}, "the array", None, POSE_SIZE), "npy"
    check_poses(poses)
    if np.median(poses[:, 2]) < 0.03 or (np.median(poses[:, 2]) < 0.4 and floor_gap(poses[:, XYZW_COLUMNS]) < -0.5):
        poses[:, 2] += _STANDING_HEIGHT
        kind = f"AMASS-G1 npy, raised by {_STANDING_HEIGHT} m"
    return Recording(kind, poses, ("xyzw", "wxyz"), ("mujoco", "isaac"))
