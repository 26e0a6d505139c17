"""Recent experience, as a ring of steps for every robot."""

from typing import NamedTuple

import numpy as np

from any2track_envs.robot import NUM_JOINTS
from any2track_envs.state import STATE_SIZE

_RECENT_STEPS = 512
_LEAD_STEPS = 30  # how long before the chosen moment a start may lie
_CANDIDATES = 32  # weighed for each start; weighing all recent steps would cost more


class Starts(NamedTuple):
    """Real moments for imagination to go on from."""

    states: np.ndarray
    last_actions: np.ndarray
    rows: np.ndarray  # of the motion library


class Replay:
    def __init__(self, capacity: int, num_envs: int, window: int) -> None:
        shape = capacity // num_envs, num_envs
        self._states = np.zeros((*shape, STATE_SIZE), np.float32)
        self._targets = np.zeros((*shape, NUM_JOINTS), np.float32)
        self._last_actions = np.zeros((*shape, NUM_JOINTS), np.float32)
        self._rows = np.zeros(shape, np.int64)
        self._unbroken = np.zeros(shape, np.int64)  # how many plain steps in a row end with this one
        self._trouble = np.zeros(shape)
        self._window, self._count = window, 0

    def add(self, before: Starts, targets: np.ndarray, broken: np.ndarray, trouble: np.ndarray) -> None:
        """Store a step. `broken` marks robots whose next state does not follow from it: a reset or a push."""
        slot = self._count % len(self._states)
        self._states[slot], self._last_actions[slot], self._rows[slot] = before
        self._targets[slot], self._trouble[slot] = targets, trouble
        self._unbroken[slot] = np.where(broken, 0, self._unbroken[slot - 1] + 1)
        self._count += 1

    def windows(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` unbroken windows: states (window + 1, n, 71) and the targets (window, n, 29) between them."""
        length, num_envs = self._rows.shape
        first = rng.integers(max(self._count - length, 0), self._count - self._window, 4 * count)
        robots = rng.integers(num_envs, size=len(first))
        whole = np.flatnonzero(self._unbroken[(first + self._window - 1) % length, robots] >= self._window)[:count]
        slots, robots = (first[whole] + np.arange(self._window + 1)[:, None]) % length, robots[whole]
        return self._states[slots, robots], self._targets[slots[:-1], robots]

    def starts(self, rng: np.random.Generator, count: int, hard_share: float) -> Starts:
        """Recent moments. A `hard_share` of them lead up to trouble, which is rare and decides success."""
        length, num_envs = self._rows.shape
        oldest = max(self._count - min(_RECENT_STEPS, length - 1), 0)
        steps = rng.integers(oldest, self._count, _CANDIDATES * count)
        robots = rng.integers(num_envs, size=len(steps))
        weights = self._trouble[steps % length, robots] + 1e-6
        chosen = rng.choice(len(steps), count, p=(1 - hard_share) / len(steps) + hard_share * weights / weights.sum())
        steps, robots = steps[chosen], robots[chosen]
        earlier = np.minimum(rng.integers(_LEAD_STEPS, size=count), self._unbroken[(steps - 1) % length, robots])
        where = np.maximum(steps - earlier, oldest) % length, robots
        return Starts(self._states[where], self._last_actions[where], self._rows[where])
