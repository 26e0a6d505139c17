"""CSV as in Unitree's retarget of LAFAN1: a row per frame, with root position, xyzw quaternion and 29 joints."""

import re

import numpy as np

from any2track_envs.motion.clip import POSE_SIZE
from any2track_envs.motion.recording import Recording, joint_columns, joint_named
from any2track_envs.robot import JOINT_NAMES

_QUATERNION_NAME = re.compile(r"quat|rot|ori|(^|_)q_?[wxyz]$")
_LIMBS = re.compile("hip|knee|ankle|shoulder|elbow|wrist")


def read(header: list[str], table: np.ndarray) -> Recording:
    if table.shape[1] == POSE_SIZE + 1 and (np.diff(table[:, 0]) == 1).all():  # a frame counter
        header, table = header[-POSE_SIZE:], table[:, 1:]
    if table.shape[1] != POSE_SIZE:
        hint = (
            "; the first must count frames without a gap, or else be removed" if table.shape[1] == POSE_SIZE + 1 else ""
        )
        raise ValueError(f"rows have {table.shape[1]} values; expected 36 (position, xyzw quaternion, 29 joints){hint}")
    names, root, joints = [cell.lower() for cell in header], list(range(7)), list(range(7, POSE_SIZE))
    if named_joints := any(map(joint_named, names)):
        joints = joint_columns(names, "the header")
        root = [i for i in range(len(names)) if i not in joints]
        if len(names) != POSE_SIZE:
            raise ValueError(f"the header must name 7 root columns and 29 joints; it has {len(names)} names")
    elif unknown := list(filter(_LIMBS.search, names)):
        raise ValueError(f"cannot tell which joint {unknown[0]!r} is; name the joints like {JOINT_NAMES[0]}")
    named_root = _root_order([names[i] for i in root]) if len(names) == POSE_SIZE else None
    return Recording(
        "LAFAN1-style CSV",
        table[:, [*(root[i] for i in named_root or range(7)), *joints]],
        quaternions=("wxyz",) if named_root else ("xyzw", "wxyz"),
        joint_orders=("named",) if named_joints else ("mujoco", "isaac"),
    )


def _root_order(names: list[str]) -> list[int] | None:
    """Where position and wxyz are, if the seven names say so."""
    roles = [("q" if _QUATERNION_NAME.search(name) else "") + name[-1:] for name in names]
    wanted = ["x", "y", "z", "qw", "qx", "qy", "qz"]
    return [roles.index(role) for role in wanted] if sorted(roles) == sorted(wanted) else None
