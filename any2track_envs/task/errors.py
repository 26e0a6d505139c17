"""Differences between the robot and its reference, shared by observations, rewards and metrics."""

from any2track_envs.robot import ANKLES
from any2track_envs.state import Array, Sensed, State

_NUDGE_SECONDS = 0.01


def heading_error(robot: Sensed, reference: Sensed) -> Array:
    """Cosine and sine (N, 2) of the turn about the vertical from reference to robot. It holds for lying poses too."""
    x, y, goal_x, goal_y = robot.heading, robot.leftward, reference.heading, reference.leftward
    return 0.5 * robot.xp.stack([x * goal_x + y * goal_y, y * goal_x - x * goal_y], axis=1).sum(-1)


def link_distances(robot: Sensed, reference: Sensed) -> Array:
    """Distance (N, 30) between matching links, each robot in its own pelvis frame."""
    offset = robot.pose.links - reference.pose.links
    x, y, z = (offset * offset).reshape(-1, 3).T  # many times faster than summing a short axis
    return robot.xp.sqrt(x + y + z + 1e-14).reshape(offset.shape[:2])  # the constant keeps the gradient finite at zero


def height_error(robot: State, reference: State) -> Array:
    return abs(robot.height - reference.height)[:, 0]


def tracking_errors(robot: State, reference: State) -> tuple[Array, Array]:
    """The two errors (N,) that decide a failure, in m: mean link error and root height error."""
    links = link_distances(robot, reference)
    return links.sum(-1) / links.shape[-1], height_error(robot, reference)


def ankle_velocities(robot: Sensed) -> Array:
    """(N, 2, 3) in the pelvis frame, less the root's linear velocity. By a finite difference, which has a gradient."""
    now = robot.pose.links[:, ANKLES]
    soon = robot.posed(robot.joint_pos + _NUDGE_SECONDS * robot.joint_vel).links[:, ANKLES]
    return (soon - now) / _NUDGE_SECONDS + robot.cross(robot.ang_vel[:, None], now)
