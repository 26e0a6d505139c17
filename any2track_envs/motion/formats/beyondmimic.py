"""The npz of BeyondMimic, mjlab and holosoma: joint angles, and the place of every body in the world."""

from collections.abc import Mapping
from typing import Any

from any2track_envs.motion.clip import POSE_SIZE
from any2track_envs.motion.containers.arrays import names, number, numbers
from any2track_envs.motion.recording import Recording, by_names, side_by_side
from any2track_envs.robot import NUM_JOINTS

KEY = "joint_pos"


def read(arrays: Mapping[str, Any]) -> list[Recording]:
    joints = numbers(arrays, KEY, None, (NUM_JOINTS, POSE_SIZE))
    bodies = numbers(arrays, "body_pos_w", len(joints), None, 3)
    turns = numbers(arrays, "body_quat_w", *bodies.shape[:2], 4)
    if joints.shape[1] == POSE_SIZE:
        kind, position, quaternion, joints = "holosoma npz", joints[:, :3], joints[:, 3:7], joints[:, 7:]
    elif not (moving := bodies.any(axis=(0, 2))).any():
        raise ValueError("body_pos_w is empty, or all zeros")
    else:
        pelvis = moving.argmax()  # the world may come before it
        kind, position, quaternion = "BeyondMimic or mjlab npz", bodies[:, pelvis], turns[:, pelvis]
    orders: tuple[str, ...] = ("mujoco", "isaac")
    if joint_names := names(arrays, "joint_names"):
        joints, orders = by_names(joints, joint_names, "joint_names"), ("named",)
    poses = side_by_side(position, quaternion, joints)
    return [Recording(kind, poses, ("wxyz", "xyzw"), orders, number(arrays, "fps"), links=bodies)]
