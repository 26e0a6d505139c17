"""Observation terms. Each maps a `View` to a list of (N, k) arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from any2track_envs.kinematics import NUM_SOLE_POINTS
from any2track_envs.registry import Registry
from any2track_envs.robot import ANKLES, CONTROL_DT, DEFAULT_POSE, KEY_POINTS, LEG_JOINTS, LIMBS
from any2track_envs.state import Array, Reference, Sensed, State
from any2track_envs.task.errors import (
    ankle_velocities,
    ground_velocity,
    head_and_hands,
    heading_error,
    link_positions,
    world_link_offsets,
)
from any2track_envs.validation import check_columns

RobotT = TypeVar("RobotT", bound=Sensed)

SPEED_SCALE = 0.05  # brings rad/s near 1
SOON, LATER, FAR = 5, 12, 30  # how far the previews look, in frames
MAX_LOOKAHEAD = FAR
_MOVE_SCALE = 10.0  # brings a step's movement, in m, near the size of an error


@dataclass
class View(Generic[RobotT]):
    """What a term may read. A policy's terms get a `Sensed` robot, which has no height, position or linear velocity."""

    robot: RobotT
    last_action: Array
    last_target: Array  # the PD target that the last action gave
    reference: Callable[[int], Reference]  # so many frames ahead: 1 is the goal of the coming step
    dynamics: Array = None  # the episode's drawn parameters; given to privileged terms only
    drift: Any = None  # likewise; a call gives `Episodes.drift`


def _joint_position_error(view: View[RobotT]) -> Array:
    return view.reference(1).joint_pos - view.robot.joint_pos


def _joint_velocity_error(view: View[RobotT]) -> Array:
    return SPEED_SCALE * (view.reference(1).joint_vel - view.robot.joint_vel)


def goal_root(view: View[Sensed], ahead: int = 1) -> list[Array]:
    goal = view.reference(ahead)
    return [goal.height, goal.gravity, goal.lin_vel, SPEED_SCALE * goal.ang_vel, goal.feet_height]


def goal_preview(view: View[Sensed]) -> list[Array]:
    return [
        p for ahead in (SOON, LATER) for p in (*goal_root(view, ahead), view.reference(ahead).joint_pos[:, LEG_JOINTS])
    ]


def feet_motion(view: View[Sensed]) -> list[Array]:
    """The ankles' velocities and places. A planted foot's velocity is minus the robot's own, which no sensor gives."""
    return [ankle_velocities(view.robot).reshape(-1, 6), view.robot.pose.links[:, ANKLES].reshape(-1, 6)]


def root_error(view: View[State]) -> list[Array]:
    robot, now = view.robot, view.reference(0)
    return [robot.height - now.height, robot.lin_vel - now.lin_vel, robot.feet_height - now.feet_height]


def _world_goals(view: View[State]) -> tuple[Array, Array]:
    """From each link to where the reference now has it in the world, and how that place moves in the coming step."""
    now, goal, drift = view.reference(0), view.reference(1), view.drift()
    offsets = world_link_offsets(view.robot, now, drift)
    return offsets, (
        world_link_offsets(view.robot, goal, drift - CONTROL_DT * ground_velocity(now)) - offsets
    ) * _MOVE_SCALE


def _reading(robot: Sensed) -> list[Array]:
    return [robot.gravity, robot.joint_pos, SPEED_SCALE * robot.ang_vel, SPEED_SCALE * robot.joint_vel]


def true_state(view: View[State]) -> list[Array]:
    return [view.robot.height, view.robot.lin_vel, *_reading(view.robot)]


def history_frame(view: View[Sensed]) -> list[Array]:
    """What the robot now reads, laid out as the end of `true_state`, and the command that led to it."""
    return [*_reading(view.robot), view.last_target]


_TERMS: dict[str, Callable[[View[Sensed]], list[Array]]] = {
    "gyro": lambda v: [SPEED_SCALE * v.robot.ang_vel],
    "gravity": lambda v: [v.robot.gravity],
    "joint_position": lambda v: [v.robot.joint_pos - v.robot.constant(DEFAULT_POSE)],
    "joint_velocity": lambda v: [SPEED_SCALE * v.robot.joint_vel],
    "last_action": lambda v: [v.last_action],
    "feet_drop": lambda v: [v.robot.pose.rise[:, :NUM_SOLE_POINTS]],
    "joint_position_error": lambda v: [_joint_position_error(v)],
    "joint_velocity_error": lambda v: [_joint_velocity_error(v)],
    "heading_error": lambda v: [heading_error(v.robot, v.reference(1))],
    "feet_motion": feet_motion,
    "goal_root": goal_root,
    "goal_links": lambda v: [link_positions(v.reference(1), LIMBS)],
    "goal_key_points": lambda v: [link_positions(v.reference(1), KEY_POINTS)],
    "goal_velocity": lambda v: [v.reference(1).lin_vel, v.reference(1).gravity],
    "goal_preview": goal_preview,
    "goal_far": lambda v: goal_root(v, FAR),
    "history_frame": history_frame,
}
_PRIVILEGED_TERMS: dict[str, Callable[[View[State]], list[Array]]] = {
    "true_state": true_state,
    "root_error": root_error,
    "dynamics": lambda v: [v.dynamics],
    "world_links": lambda v: [part.reshape(len(part), -1) for part in _world_goals(v)],
    "world_head_and_hands": lambda v: [head_and_hands(v.robot, part) for part in _world_goals(v)],
    "joint_errors": lambda v: [_joint_position_error(v), _joint_velocity_error(v)],
}

OBSERVATIONS = Registry("observation term", "any2track.observations", _TERMS)
PRIVILEGED_OBSERVATIONS = Registry(
    "privileged observation term", "any2track.privileged_observations", _PRIVILEGED_TERMS
)
register_observation, register_privileged_observation = OBSERVATIONS.register, PRIVILEGED_OBSERVATIONS.register


class Observer(Generic[RobotT]):
    """Joins the named terms into one (N, size) observation."""

    def __init__(self, names: Iterable[str], terms: Registry[Callable[[View[RobotT]], list[Array]]]) -> None:
        self._terms, self._checked = [(name, terms[name]) for name in names], False

    def parts(self, view: View[RobotT]) -> list[Array]:
        if not self._checked:
            self._check(view)
        return [part for _, term in self._terms for part in term(view)]

    def __call__(self, view: View[RobotT]) -> Array:
        return view.robot.xp.concatenate(self.parts(view), axis=1)

    def _check(self, view: View[RobotT]) -> None:
        """On the first call only, so that later ones pay nothing."""

        def reference(ahead: int) -> Reference:
            if not 0 <= ahead <= MAX_LOOKAHEAD:
                raise ValueError(f"the observation {name!r} looks {ahead} frames ahead; the limit is {MAX_LOOKAHEAD}")
            return view.reference(ahead)

        for name, term in self._terms:
            if not isinstance(parts := term(replace(view, reference=reference)), list | tuple):
                raise ValueError(f"the observation {name!r} must return a list of arrays")
            for part in parts:
                check_columns(f"the observation {name!r} must return arrays", part, len(view.last_action))
        self._checked = True
