"""Reward terms. Each maps a `Step` to a residual (N, k) that is zero when all is well."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from any2track_envs.config import Reward
from any2track_envs.registry import Registry
from any2track_envs.robot import ANKLES, CONTROL_DT, CONTROL_HZ, JOINT_RANGE, KEY_POINTS, LINK_NAMES, SPEED_LIMIT
from any2track_envs.state import Array, State
from any2track_envs.task.errors import (
    head_and_hands,
    heading_error,
    link_distances,
    link_positions,
    world_link_offsets,
)
from any2track_envs.validation import check_columns

_TORSO = LINK_NAMES.index("torso_link")
_ARMS, _BELOW_ARMS = slice(_TORSO + 1, None), slice(0, _TORSO + 1)
_RANGE_CENTRE = JOINT_RANGE.mean(axis=1)
_SOFT_HALF_RANGE = 0.95 * (JOINT_RANGE[:, 1] - _RANGE_CENTRE)
_CREEPING_SPEED = 0.15  # m/s
_RESTING_SPEED = 1.0  # rad/s, the norm over all joints
_ALIGNED = np.array([1, 0], np.float32)


@dataclass
class Step:
    """One control step, seen from its end. An imagined step has no torques, contacts or termination."""

    robot: State
    reference: State
    action: Array
    last_action: Array
    target: Array
    last_target: Array
    last_joint_vel: Array
    torque: Array = None
    self_collisions: Array = None
    terminated: Array = None
    drift: Any = None  # a call gives `Episodes.drift`


def _flat(values: Array) -> Array:
    return values.reshape(len(values), -1)


def _link_offsets(step: Step, links: slice) -> Array:
    return _flat(step.robot.pose.links[:, links] - step.reference.pose.links[:, links])


def _world_offsets(step: Step) -> Array:
    return world_link_offsets(step.robot, step.reference, step.drift())


def velocity_direction(step: Step) -> Array:
    """The difference of the roots' directions of travel, each of which fades as its body comes to rest."""
    mine, goal = (
        body.lin_vel / body.xp.sqrt((body.lin_vel * body.lin_vel).sum(1) + _CREEPING_SPEED**2)[:, None]
        for body in (step.robot, step.reference)
    )
    return mine - goal


def torso_tilt(step: Step) -> Array:
    """Gravity as each torso sees it: the roll and pitch error, without the singularity of Euler angles."""
    robot, goal = step.robot, step.reference
    mine = robot.gravity[:, None] @ robot.pose.rotations[:, _TORSO]
    return (mine - goal.gravity[:, None] @ goal.pose.rotations[:, _TORSO])[:, 0]


def body_rotation(step: Step) -> Array:
    """The angle between matching links. Two rotation matrices lie sqrt(8) sin(angle / 2) apart."""
    xp, gap = step.robot.xp, step.robot.pose.rotations - step.reference.pose.rotations
    return 2 * xp.arcsin(xp.sqrt(xp.einsum("nijk,nijk->ni", gap, gap) / 8.00001))  # rounding must not pass 1


def fidgeting(step: Step) -> Array:
    """The change of action, for as long as the reference rests. There it only passes sensor noise on to the motors."""
    speeds = step.reference.joint_vel
    return (step.action - step.last_action) / (1 + (speeds * speeds).sum(1)[:, None] / _RESTING_SPEED**2)


def joint_position_limit(step: Step) -> Array:
    robot = step.robot
    excess = abs(robot.joint_pos - robot.constant(_RANGE_CENTRE)) - robot.constant(_SOFT_HALF_RANGE)
    return excess * (excess > 0)


def joint_velocity_limit(step: Step) -> Array:
    return (abs(step.robot.joint_vel) - step.robot.constant(SPEED_LIMIT)).clip(0, 1)


_TERMS: dict[str, Callable[[Step], Array]] = {
    "upper_body_position": lambda s: _link_offsets(s, _ARMS),
    "lower_body_position": lambda s: _link_offsets(s, _BELOW_ARMS),
    "feet_position": lambda s: _link_offsets(s, ANKLES),
    "key_points": lambda s: link_positions(s.robot, KEY_POINTS) - link_positions(s.reference, KEY_POINTS),
    "world_upper_body": lambda s: _flat(_world_offsets(s)[:, _ARMS]),
    "world_lower_body": lambda s: _flat(_world_offsets(s)[:, _BELOW_ARMS]),
    "world_head_and_hands": lambda s: head_and_hands(s.robot, _world_offsets(s)),
    "link_distance": lambda s: link_distances(s.robot, s.reference),
    "torso_tilt": torso_tilt,
    "body_rotation": body_rotation,
    "body_linear_velocity": lambda s: _flat(s.robot.link_velocities[0] - s.reference.link_velocities[0]),
    "body_angular_velocity": lambda s: _flat(s.robot.link_velocities[1] - s.reference.link_velocities[1]),
    "joint_position": lambda s: s.robot.joint_pos - s.reference.joint_pos,
    "joint_velocity": lambda s: s.robot.joint_vel - s.reference.joint_vel,
    "root_linear_velocity": lambda s: s.robot.lin_vel - s.reference.lin_vel,
    "velocity_direction": velocity_direction,
    "root_angular_velocity": lambda s: s.robot.ang_vel - s.reference.ang_vel,
    "root_height": lambda s: s.robot.height - s.reference.height,
    "root_tilt": lambda s: s.robot.gravity - s.reference.gravity,
    "root_heading": lambda s: heading_error(s.robot, s.reference) - s.robot.constant(_ALIGNED),
    "feet_height": lambda s: s.robot.feet_height - s.reference.feet_height,
    "action_rate": lambda s: s.action - s.last_action,
    "fidgeting": fidgeting,
    "target_rate": lambda s: s.target - s.last_target,
    "joint_velocity_rate": lambda s: (s.robot.joint_vel - s.last_joint_vel) * CONTROL_HZ,
    "torque": lambda s: s.torque,
    "joint_position_limit": joint_position_limit,
    "joint_velocity_limit": joint_velocity_limit,
    "self_collision": lambda s: s.self_collisions,
    "termination": lambda s: s.terminated,
}
REWARDS = Registry("reward term", "any2track.rewards", _TERMS)
register_reward = REWARDS.register

_L2_SOFTNESS = 0.1  # as a share of the term's scale; rounds the norm's kink at zero


class Scorer:
    """Weighs the configured terms. Their sum is the step's reward."""

    def __init__(self, rewards: Mapping[str, Reward]) -> None:
        if not rewards:
            raise ValueError("rewards: give at least one term")
        self.names = tuple(rewards)
        terms = rewards.values()
        self._residuals, self._is_l1 = (
            [REWARDS[name] for name in rewards],
            np.array([term.norm == "l1" for term in terms]),
        )
        self._is_l2 = np.array([term.norm == "l2" for term in terms])
        self._softness = np.array([_L2_SOFTNESS * (term.scale or 0.1) for term in terms], np.float32)
        self._is_scaled = np.array([term.scale is not None for term in terms])
        self._decay = np.array([-1 / term.scale if term.scale else 0 for term in terms], np.float32)
        self._weights = np.array([term.weight * CONTROL_DT for term in terms], np.float32)
        self._starts: list[int] = []

    def __call__(self, step: Step) -> Array:
        """Each term's share of the reward, (N, terms). They are sized together: one robot pays for each operation."""
        xp, constant = step.robot.xp, step.robot.constant
        residuals = [residual(step) for residual in self._residuals]
        if not self._starts:
            for name, residual in zip(self.names, residuals, strict=True):
                check_columns(f"the reward {name!r} must return an array", residual, len(step.action))
            widths = [residual.shape[1] for residual in residuals]
            self._starts = [0, *accumulate(widths[:-1])]
        joined = xp.concatenate(residuals, axis=1)
        l1, squares = (step.robot.sum_groups(values, self._starts) for values in (abs(joined), joined * joined))
        sizes = xp.where(constant(self._is_l1), l1, squares)
        softness = constant(self._softness)
        sizes = xp.where(constant(self._is_l2), xp.sqrt(sizes + softness * softness) - softness, sizes)
        return constant(self._weights) * xp.where(
            constant(self._is_scaled), xp.exp(constant(self._decay) * sizes), sizes
        )
