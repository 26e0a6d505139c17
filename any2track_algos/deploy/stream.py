"""Where a controller's reference comes from: a whole motion, or frames that arrive as it runs."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from any2track_envs.motion.clip import POSE_SIZE, Motion, check_poses
from any2track_envs.motion.library import Library
from any2track_envs.state import Reference

Lookahead = Callable[[int], Reference]

_MOST_BACKLOG = 5  # frames; a network's jitter stays under this, and beyond it the robot would lag ever more


class Playback:
    def __init__(self, motion: Motion) -> None:
        self._library, self._row = Library([motion]), np.zeros(1, np.int64)

    def lookahead(self) -> Lookahead:
        return self._library.lookahead(self._row)

    def advance(self) -> None:
        self._row = self._library.ahead(self._row, 1)


class Stream:
    """Each step takes one pose. If none has come it repeats the last, and it drops those that pile up."""

    def __init__(self, pose: ArrayLike, frames_ahead: int) -> None:
        self._waiting: deque[np.ndarray] = deque(maxlen=_MOST_BACKLOG)
        self._poses = deque([_checked(pose)] * 3, maxlen=3)  # a frame's velocity needs the poses on both sides of it
        self._frames = deque([self._middle()] * (frames_ahead + 1), maxlen=frames_ahead + 1)

    def add(self, pose: ArrayLike) -> None:
        self._waiting.append(_checked(pose))

    def lookahead(self) -> Lookahead:
        return list(self._frames).__getitem__

    def advance(self) -> None:
        self._poses.append(self._waiting.popleft() if self._waiting else self._poses[-1])
        self._frames.append(self._middle())

    def _middle(self) -> Reference:
        return Reference(Motion(self._poses).rows()[0][1:2])


def _checked(pose: ArrayLike) -> np.ndarray:
    if (pose := np.array(pose, float)).shape != (POSE_SIZE,):
        raise ValueError(f"a pose is 36 values: position, wxyz quaternion and 29 joints; got shape {pose.shape}")
    check_poses(np.stack([pose, pose]))
    return pose
