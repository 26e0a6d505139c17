"""Where a controller's reference comes from: a whole motion, or frames that arrive as it runs."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from any2track_envs.motion.clip import POSE_SIZE, Motion, check_poses
from any2track_envs.motion.library import Library
from any2track_envs.state import Reference

Lookahead = Callable[[int], Reference]

_MOST_BACKLOG, _BACKLOG_STEPS = 5, 25  # frames that may wait as jitter, and the steps for which any may
_EASING = 0.92  # of a skipped distance that is left after each step


class Playback:
    def __init__(self, motion: Motion) -> None:
        self._library, self._row = Library([motion]), np.zeros(1, np.int64)

    def lookahead(self) -> Lookahead:
        return self._library.lookahead(self._row)

    def advance(self) -> None:
        self._row = self._library.ahead(self._row, 1)


class Stream:
    """Each step takes one pose. If none has come it repeats the last, and it glides past those that pile up."""

    def __init__(self, pose: ArrayLike, frames_ahead: int) -> None:
        self._waiting: deque[np.ndarray] = deque(maxlen=_MOST_BACKLOG + 1)
        self._latest, self._behind, self._lagging = _checked(pose), np.zeros(POSE_SIZE), 0
        self._poses = deque([self._latest] * 3, maxlen=3)  # a frame's velocity needs the poses on both sides of it
        self._frames = deque([self._middle()] * (frames_ahead + 1), maxlen=frames_ahead + 1)

    def add(self, pose: ArrayLike) -> None:
        pose = _checked(pose)
        pose[3:7] *= np.copysign(1, pose[3:7] @ (self._waiting[-1] if self._waiting else self._latest)[3:7])
        self._waiting.append(pose)

    def lookahead(self) -> Lookahead:
        return list(self._frames).__getitem__

    def advance(self) -> None:
        waiting, self._lagging = self._waiting, self._lagging + 1 if len(self._waiting) > 1 else 0
        if len(waiting) > _MOST_BACKLOG or self._lagging > _BACKLOG_STEPS:
            self._behind += self._latest - waiting[-2]
            while len(waiting) > 1:
                waiting.popleft()
        self._latest, self._behind = waiting.popleft() if waiting else self._latest, _EASING * self._behind
        pose = self._latest + self._behind
        pose[3:7] /= np.linalg.norm(pose[3:7])
        self._poses.append(pose)
        self._frames.append(self._middle())

    def _middle(self) -> Reference:
        return Reference(Motion(self._poses).rows()[0][1:2])


def _checked(pose: ArrayLike) -> np.ndarray:
    if (pose := np.array(pose, float)).shape != (POSE_SIZE,):
        raise ValueError(f"a pose is 36 values: position, wxyz quaternion and 29 joints; got shape {pose.shape}")
    check_poses(np.stack([pose, pose]))
    return pose
