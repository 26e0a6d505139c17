"""Tracking errors, summed over each trial's steps."""

import numpy as np

from any2track_envs.kinematics import NUM_LINKS
from any2track_envs.robot import CONTROL_HZ
from any2track_envs.state import State, world_axes

ERRORS = ("mpjpe", "mpjve", "mpjpe_root", "mpjpe_global", "drift")


class ErrorMeter:
    """`sums[name]` holds each trial's summed error in m, and `counts[name]` the number of steps in that sum."""

    def __init__(self, trials: int) -> None:
        self.sums = {name: np.zeros(trials) for name in ERRORS}
        self.counts = {name: np.zeros(trials, np.int64) for name in ERRORS}
        self._last_local = np.zeros((trials, NUM_LINKS, 3), np.float32)
        self._last_second = np.zeros((trials, CONTROL_HZ, 2))  # a ring of the root's horizontal offsets

    def add(self, ids: np.ndarray, robot: State, reference: State, xy_offset: np.ndarray) -> None:
        """Count one more step of trials `ids`. `xy_offset` is the robot's root less the reference's."""
        local = robot.pose.links - reference.pose.links
        rooted = robot.pose.links @ world_axes(robot).mT - reference.pose.links @ world_axes(reference).mT
        root_offset = np.hstack([xy_offset, robot.height - reference.height], dtype=np.float32)
        steps = self.counts["mpjpe"][ids]
        slot, after_a_second = steps % CONTROL_HZ, steps >= CONTROL_HZ
        slid = xy_offset - self._last_second[ids, slot]
        self._count("mpjpe", ids, local)
        self._count("mpjve", ids, local - self._last_local[ids])
        self._count("mpjpe_root", ids, rooted)
        self._count("mpjpe_global", ids, rooted + root_offset[:, None])
        self._count("drift", ids[after_a_second], slid[after_a_second, None])
        self._last_local[ids], self._last_second[ids, slot] = local, xy_offset

    def _count(self, name: str, ids: np.ndarray, offsets: np.ndarray) -> None:
        self.sums[name][ids] += np.sqrt(np.einsum("nij,nij->ni", offsets, offsets)).mean(axis=1)
        self.counts[name][ids] += 1
