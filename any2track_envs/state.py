"""The robot's state, and the reference's, in one form that is free of quaternions.

Every vector is in the pelvis frame, so an error is a subtraction. All arrays are (N, k) float32.
The task's functions use only what NumPy and torch share, through `xp`, so a learner can subclass
these with tensors and differentiate them.
"""

from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numba import njit

from any2track_envs import kinematics
from any2track_envs.kinematics import NUM_SOLE_POINTS
from any2track_envs.robot import NUM_JOINTS, mirror_joints

Array: TypeAlias = Any  # a NumPy array or a torch tensor

# The layout of a state vector. What a real G1 measures comes first.
FIELDS = {
    "gravity": 3,
    "heading": 3,
    "ang_vel": 3,
    "joint_pos": NUM_JOINTS,
    "joint_vel": NUM_JOINTS,
    "lin_vel": 3,
    "height": 1,
}
COLUMNS = {
    name: slice(*ends) for name, ends in zip(FIELDS, pairwise(accumulate(FIELDS.values(), initial=0)), strict=True)
}
SENSED_SIZE = COLUMNS["joint_vel"].stop
STATE_SIZE = COLUMNS["height"].stop
REFERENCE_SIZE = STATE_SIZE + NUM_SOLE_POINTS
_PARTS = [np.s_[:, columns] for columns in COLUMNS.values()]
_SENSED_PARTS = _PARTS[:-2]
_NEXT, _PREVIOUS = np.array([[1, 2, 0], [2, 0, 1]])  # of each axis


class Sensed:
    """What a real G1 knows of itself, from its IMU and encoders."""

    xp: Any = np
    gravity: Array  # the world's down
    heading: Array  # the world's x axis
    ang_vel: Array  # rad/s
    joint_pos: Array
    joint_vel: Array

    def __init__(self, vector: Array) -> None:
        self.vector = vector
        self.gravity, self.heading, self.ang_vel, self.joint_pos, self.joint_vel, *self._rest = self.split(vector)

    def split(self, vector: Array) -> list[Array]:
        return [vector[columns] for columns in _SENSED_PARTS]

    def sum_groups(self, values: Array, starts: list[int]) -> Array:
        """Sums (N, groups) of the runs of columns that begin at `starts`."""
        return np.add.reduceat(values, starts, axis=1)

    def cross(self, a: Array, b: Array) -> Array:
        """Along the last axis. NumPy's own takes several times as long for a few robots."""
        return a.take(_NEXT, -1) * b.take(_PREVIOUS, -1) - a.take(_PREVIOUS, -1) * b.take(_NEXT, -1)

    def constant(self, values: np.ndarray) -> Array:
        """`values` as the kind of array that this state holds."""
        return values

    def posed(self, joint_pos: Array) -> Any:
        """The kinematics of other joint angles."""
        return kinematics.forward(joint_pos, self.gravity)

    @cached_property
    def pose(self) -> Any:
        return self.posed(self.joint_pos)

    @cached_property
    def link_velocities(self) -> tuple[Array, Array]:
        return kinematics.velocities(self.pose, self.joint_vel)

    @property
    def leftward(self) -> Array:
        """The world's y axis."""
        return self.cross(self.heading, self.gravity)


class State(Sensed):
    """The true state, with what only a simulator knows."""

    def split(self, vector: Array) -> list[Array]:
        return [vector[columns] for columns in _PARTS]

    @property
    def lin_vel(self) -> Array:
        """In m/s."""
        return self._rest[0]

    @property
    def height(self) -> Array:
        """Of the pelvis, above the ground under it."""
        return self._rest[1]

    @property
    def feet_height(self) -> Array:
        """Height of the four corners of each sole."""
        return self.height + self.pose.rise[:, :NUM_SOLE_POINTS]


class Reference(State):
    """A frame of a motion. Its vector also holds the soles' heights, so looking ahead needs no kinematics."""

    @property
    def feet_height(self) -> Array:
        return self.vector[:, STATE_SIZE:]


@njit(cache=True, error_model="numpy")
def state_vectors(qpos: np.ndarray, qvel: np.ndarray) -> np.ndarray:
    """State vectors (N, 71) from MuJoCo's `qpos` (N, 36) and `qvel` (N, 35), with the ground at height 0."""
    out = np.empty((len(qpos), STATE_SIZE), np.float32)
    for n in range(len(qpos)):
        w, x, y, z = qpos[n, 3], qpos[n, 4], qpos[n, 5], qpos[n, 6]
        two = 2 / (w * w + x * x + y * y + z * z)
        world_x = 1 - two * (y * y + z * z), two * (x * y - w * z), two * (x * z + w * y)
        world_y = two * (x * y + w * z), 1 - two * (x * x + z * z), two * (y * z - w * x)
        world_z = two * (x * z - w * y), two * (y * z + w * x), 1 - two * (x * x + y * y)
        for i in range(3):
            out[n, i] = -world_z[i]
            out[n, 3 + i] = world_x[i]
            out[n, 6 + i] = qvel[n, 3 + i]  # MuJoCo already keeps this one in the body's frame
            out[n, SENSED_SIZE + i] = world_x[i] * qvel[n, 0] + world_y[i] * qvel[n, 1] + world_z[i] * qvel[n, 2]
        for joint in range(NUM_JOINTS):
            out[n, 9 + joint] = qpos[n, 7 + joint]
            out[n, 9 + NUM_JOINTS + joint] = qvel[n, 6 + joint]
        out[n, STATE_SIZE - 1] = qpos[n, 2]
    return out


def world_axes(state: Sensed) -> Array:
    """The pelvis's rotation matrices (N, 3, 3), from its frame to the world's."""
    return state.xp.stack([state.heading, state.leftward, -state.gravity], axis=1)


def with_feet_height(vectors: np.ndarray) -> np.ndarray:
    """State vectors as `Reference` vectors."""
    return np.concatenate([vectors, State(vectors).feet_height], axis=1)


def mirror_states(vectors: np.ndarray) -> np.ndarray:
    """State vectors of the mirror image, left for right."""
    state, flip = State(vectors), np.array([1, -1, 1], np.float32)
    turning = [state.gravity * flip, state.heading * flip, state.ang_vel * -flip]
    joints = [mirror_joints(state.joint_pos), mirror_joints(state.joint_vel)]
    return np.concatenate([*turning, *joints, state.lin_vel * flip, state.height], axis=1)
