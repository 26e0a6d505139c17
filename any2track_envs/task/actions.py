"""From a policy's action to PD targets."""

import numpy as np
from numpy.typing import ArrayLike

from any2track_envs.config import Task
from any2track_envs.robot import CONTROL_DT, DEFAULT_POSE, KD, KP, NUM_JOINTS
from any2track_envs.state import Array, Reference

# Damping makes a joint trail its target by kd/kp seconds; aiming at the next frame already leads by half a step.
_LEAD_SECONDS = KD / KP - CONTROL_DT / 2


class ActionMap:
    """Eq. 1, for an action that the policy has already squashed into [-1, 1]."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._scale = np.array(task.action_scale, np.float32)

    def __call__(self, action: Array, goal: Reference) -> Array:
        origin = goal.joint_pos if self._task.action_origin == "reference" else goal.constant(DEFAULT_POSE)
        if self._task.velocity_feedforward:
            origin = origin + goal.constant(_LEAD_SECONDS) * goal.joint_vel
        return origin + goal.constant(self._scale) * action

    def at_start(self, reference: Reference) -> tuple[np.ndarray, np.ndarray]:
        """The action and the target that an episode counts as its last: those that hold the robot where it starts."""
        action = np.zeros_like(reference.joint_pos)
        if self._task.action_origin == "default":
            action = clip_actions((reference.joint_pos - DEFAULT_POSE) / self._scale)
        return action, self(action, reference)


def as_actions(values: ArrayLike, batch_shape: tuple[int, ...]) -> np.ndarray:
    """A caller's actions as float32 (N, 29), refusing any shape that would only broadcast."""
    actions = np.asarray(values, np.float32)
    if actions.shape != (*batch_shape, NUM_JOINTS):
        raise ValueError(f"expected an action of shape {(*batch_shape, NUM_JOINTS)}, got {actions.shape}")
    return actions.reshape(-1, NUM_JOINTS)


def clip_actions(actions: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(actions, -1), 1)  # np.clip takes three times as long on one robot
