"""The pickles of GMR, and those of GMT, which have 23 joints."""

from collections.abc import Mapping
from typing import Any

from any2track_envs.motion.containers.arrays import names, number, numbers
from any2track_envs.motion.recording import JOINT_COUNTS, Recording, by_names, side_by_side, unnamed

KEY = "dof_pos"
_NAME_KEYS = ("joint_names", "dof_names")


def read(
    values: Mapping[str, Any], kind: str = "GMR or GMT pickle", root: str = "root_pos", dof: str = KEY
) -> Recording:
    if key := next((key for key in _NAME_KEYS if key in values), None):
        angles, orders = numbers(values, dof, None, None), tuple[str, ...](["named"])
        joints = by_names(angles, names(values, key) or [], key)
    else:
        joints, orders = unnamed(numbers(values, dof, None, JOINT_COUNTS))
    poses = side_by_side(numbers(values, root, None, 3), numbers(values, "root_rot", None, 4), joints)
    return Recording(kind, poses, ("xyzw", "wxyz"), orders, number(values, "fps"))
