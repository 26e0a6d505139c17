"""Recent experience, as a ring of steps for every robot."""

from typing import NamedTuple

import numpy as np

from any2track_algos.optimizers.bptt.circumstances import Circumstances
from any2track_envs.robot import NUM_JOINTS
from any2track_envs.state import Array

RECENT_STEPS = 512
_LEAD_STEPS = 30  # how long before the chosen moment a start may lie
MEMORY_LAG = 32  # a history ends up to so many steps before a window, so that its age tells nothing
_STALE_SHARE = 0.3  # of all steps so far, the oldest show a policy too unlike the present one
_LEAST_TRIES = 256  # so that a small batch still finds unbroken windows in short episodes
_CANDIDATES = 32  # weighed for each moment that is drawn; weighing all steps would cost more
_ENOUGH_CANDIDATES = 16_384  # in all, for a large batch


class Starts(NamedTuple):
    """Real moments for imagination to go on from."""

    states: Array
    last_actions: Array
    rows: Array  # of the motion library
    circumstances: Circumstances


_ROWS = Starts._fields.index("rows")


class Places(NamedTuple):
    """Whose moments, and when. Steps are numbered from 0, as in an `Experience` that is filled alongside."""

    robots: Array
    steps: Array


class Stretches(NamedTuple):
    """Windows of real steps, for the world model to predict."""

    begin: Places
    remembered: Places  # where the history of each ends: at its beginning or a little earlier, as in imagination
    states: Array  # (window + 1, N, 71)
    targets: Array  # (window, N, 29)


class Replay:
    def __init__(self, capacity: int, num_envs: int, window: int) -> None:
        shape = capacity // num_envs, num_envs
        self._columns: list[np.ndarray] = []  # of `Starts`, flattened
        self._targets = np.zeros((*shape, NUM_JOINTS), np.float32)
        self._unbroken = np.zeros(shape, np.int64)  # how many plain steps in a row end with this one
        self._trouble = np.zeros(shape)
        self._window, self._count, self.length = window, 0, shape[0]

    def add(self, before: Starts, targets: np.ndarray, broken: np.ndarray, trouble: np.ndarray) -> None:
        """Store a step. `broken` marks robots whose next state does not follow from it: a reset or a push."""
        slot, values = self._count % self.length, [*before[:-1], *before.circumstances]
        self._columns = self._columns or [np.zeros((self.length, *value.shape), value.dtype) for value in values]
        for column, value in zip(self._columns, values, strict=True):
            column[slot] = value
        self._targets[slot], self._trouble[slot] = targets, trouble
        self._unbroken[slot] = np.where(broken, 0, self._unbroken[slot - 1] + 1)
        self._count += 1

    def at(self, places: Places) -> Starts:
        states, actions, rows, *rest = (self._take(column, *places) for column in self._columns)
        return Starts(states, actions, rows, Circumstances(*rest))

    def windows(self, rng: np.random.Generator, count: int, group: int = 1, hard_share: float = 0) -> Stretches:
        """Unbroken ones, if there are any, in `group`s that follow one moment, to share its history."""
        end, tries = self._count - self._window, max(2 * count, _LEAST_TRIES)
        begin = max(self._count - self.length, int(_STALE_SHARE * end))
        drawn = self._draw(rng, begin, end, -(-tries // group), hard_share)
        robots, moments = (column.repeat(group)[:tries] for column in drawn)
        later = rng.integers(MEMORY_LAG, size=tries) * (np.arange(tries) % group > 0)
        first, (states, _, rows, *_) = moments + later, self._columns
        whole = self._take(self._unbroken, robots, first + self._window - 1) >= self._window
        if group > 1:  # and in the episode of its group's moment
            whole &= self._take(rows, robots, first) - self._take(rows, robots, moments) == later
        kept = np.flatnonzero(whole & (first < end))
        kept = np.resize(kept, count if len(kept) else 0)
        robots, steps = robots[kept], first[kept] + np.arange(self._window + 1)[:, None]
        taken = self._take(states, robots, steps), self._take(self._targets, robots, steps[:-1])
        return Stretches(Places(robots, first[kept]), Places(robots, moments[kept]), *taken)

    def starts(self, rng: np.random.Generator, count: int, hard_share: float, roomy: np.ndarray) -> Places:
        """Recent moments, on rows of the library that are `roomy` if any are. A `hard_share` lead up to trouble."""
        return self.earlier(rng, self._draw(rng, self._oldest, self._count, count, hard_share, roomy), _LEAD_STEPS)

    def earlier(self, rng: np.random.Generator, places: Places, within: int) -> Places:
        """Recent moments of the same episodes, fewer than `within` steps before these."""
        robots, steps = places
        back = np.minimum(rng.integers(within, size=len(steps)), self._take(self._unbroken, robots, steps - 1))
        return Places(robots, np.maximum(steps - back, self._oldest))

    def _draw(
        self, rng: np.random.Generator, begin: int, end: int, count: int, hard_share: float, roomy: Array = None
    ) -> Places:
        """Moments between two steps. A `hard_share` are chosen by trouble, which is rare and decides success."""
        steps = rng.integers(begin, end, min(_CANDIDATES * count, max(_ENOUGH_CANDIDATES, 2 * count)))
        robots = rng.integers(self._trouble.shape[1], size=len(steps))
        weights = self._take(self._trouble, robots, steps) + 1e-6
        weights = (1 - hard_share) / len(steps) + hard_share * weights / weights.sum()
        if roomy is not None:
            weights *= roomy[self._take(self._columns[_ROWS], robots, steps)] + 1e-6
        chosen = rng.choice(len(steps), count, p=weights / weights.sum())
        return Places(robots[chosen], steps[chosen])

    def _take(self, column: np.ndarray, robots: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """`column[steps, robots]` around the ring, but several times as fast."""
        return column.reshape(-1, *column.shape[2:]).take(steps % self.length * column.shape[1] + robots, axis=0)

    @property
    def _oldest(self) -> int:
        return max(self._count - min(RECENT_STEPS, self.length - 1), 0)
