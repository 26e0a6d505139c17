"""Differences between the robot and its reference, shared by observations, rewards and metrics."""

import numpy as np

from any2track_envs.robot import ANKLES, HANDS, SHOULDERS
from any2track_envs.state import Array, Sensed, State, world_axes

_NUDGE_SECONDS = 0.01


def heading_error(robot: Sensed, reference: Sensed) -> Array:
    """Cosine and sine (N, 2) of the turn about the vertical from reference to robot. It holds for lying poses too."""
    x, y, goal_x, goal_y = robot.heading, robot.leftward, reference.heading, reference.leftward
    return 0.5 * robot.xp.stack([x * goal_x + y * goal_y, y * goal_x - x * goal_y], axis=1).sum(-1)


def link_positions(body: Sensed, links: np.ndarray) -> Array:
    """Of those links, (N, 3 * len(links))."""
    return body.pose.links[:, body.constant(links)].reshape(-1, 3 * len(links))


def link_distances(robot: Sensed, reference: Sensed) -> Array:
    """Distance (N, 30) between matching links, each robot in its own pelvis frame."""
    offset = robot.pose.links - reference.pose.links
    x, y, z = (offset * offset).reshape(-1, 3).T  # many times faster than summing a short axis
    return robot.xp.sqrt(x + y + z + 1e-14).reshape(offset.shape[:2])  # the constant keeps the gradient finite at zero


def ground_velocity(body: State) -> Array:
    """The root's velocity (N, 2) along the world's x and y."""
    return body.xp.stack([(axis * body.lin_vel).sum(1) for axis in (body.heading, body.leftward)], axis=1)


def world_link_offsets(robot: State, reference: State, drift: Array) -> Array:
    """From each link to the reference's, (N, 30, 3), where they are in the world. The axes are the robot's pelvis's."""
    root = robot.xp.concatenate([-drift, reference.height - robot.height], axis=1)
    return (reference.pose.links @ world_axes(reference).mT + root[:, None]) @ world_axes(robot) - robot.pose.links


def head_and_hands(robot: Sensed, links: Array) -> Array:
    """(N, 9) of the links' values (N, 30, 3). The head has no joint, so the shoulders' middle stands for it."""
    shoulders, hands = (links[:, robot.constant(pair)] for pair in (SHOULDERS, HANDS))
    return robot.xp.concatenate([shoulders.mean(1), hands.reshape(-1, 6)], axis=1)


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
