"""What the robot says and is told, as arrays of its 29 joints."""

from enum import IntFlag
from typing import NamedTuple, Self

import numpy as np

from any2track_envs.robot import NUM_JOINTS

VARIANT = 5  # `mode_machine` of the model's robot: 29 joints, a free waist, revision 1.0
_DAMPING = 3.0  # N m s/rad, as in Unitree's own passive state


class Keys(IntFlag):
    """Of the remote control."""

    SELECT = 1 << 3
    L2 = 1 << 5
    A = 1 << 8
    B = 1 << 9


class Reading(NamedTuple):
    tick: int
    variant: int
    quat_wxyz: np.ndarray  # of the pelvis
    gyro: np.ndarray
    q: np.ndarray
    qd: np.ndarray
    torque: np.ndarray
    temperatures: np.ndarray  # (29, 2): casing and winding, in degrees Celsius
    faults: np.ndarray  # 0 for a sound motor
    keys: Keys
    has_remote: bool = True

    @property
    def gravity(self) -> np.ndarray:
        """The world's down, in the pelvis's frame."""
        w, x, y, z = self.quat_wxyz
        return np.array([2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1])


class Command(NamedTuple):
    """Each motor applies kp * (target - q) + kd * (speed - qd) + torque."""

    variant: int  # the robot ignores a command for another
    target: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    speed: np.ndarray = np.zeros(NUM_JOINTS)
    torque: np.ndarray = np.zeros(NUM_JOINTS)

    @classmethod
    def damping(cls, variant: int) -> Self:
        return cls(variant, np.zeros(NUM_JOINTS), np.zeros(NUM_JOINTS), np.full(NUM_JOINTS, _DAMPING))
