"""Where episodes start: anywhere, or shortly before a recent failure."""

import numpy as np

from any2track_envs.motion.library import Library
from any2track_envs.robot import CONTROL_HZ

_BIN_FRAMES = CONTROL_HZ
_LEAD_FRAMES = CONTROL_HZ  # a failure is charged to the start that lies this far before it
_MAX_BOOST = 10.0  # failures favour a second at most this many times over an even spread
_LEAST_MEMORY = 100  # old failures fade so that one per bin is remembered, or this many


class StartSampler:
    """Draws rows of the library in one-second bins. A clip's last frame is never a start."""

    def __init__(self, library: Library, uniform_share: float, among: np.ndarray | slice = slice(None)) -> None:
        """`among` are the sorted indices of the clips to start in."""
        self._library, self._uniform_share = library, uniform_share
        clips = zip(library.first_row[among], library.lengths[among], strict=True)
        self._first_rows = np.concatenate([first + np.arange(0, length - 1, _BIN_FRAMES) for first, length in clips])
        self._sizes = np.minimum(library.frames_left(self._first_rows), _BIN_FRAMES)
        self.failure_weight = 1
        self.forget()

    def forget(self) -> None:
        self.restore(np.zeros(len(self._sizes)))

    def restore(self, failures: np.ndarray) -> None:
        """Go on from these failure counts, one per bin."""
        remembered = max(len(failures), _LEAST_MEMORY)
        self.failures = failures.astype(np.float64) * (remembered / max(failures.sum(), remembered))
        self._unseen = 0
        self._cumulative = np.cumsum(self.probabilities())

    def probabilities(self) -> np.ndarray:
        even = self._sizes / self._sizes.sum()
        failed = np.minimum(self.failures / max(self.failures.sum(), 1e-9), _MAX_BOOST * even)
        favoured = (1 - self._uniform_share) * failed
        return favoured + (1 - favoured.sum()) * even

    def record_failures(self, rows: np.ndarray) -> None:
        clip_start = self._library.first_row[self._library.clip_of_row[rows]]
        bins = np.searchsorted(self._first_rows, np.maximum(rows - _LEAD_FRAMES, clip_start), side="right") - 1
        np.add.at(self.failures, bins, self.failure_weight)
        self._unseen += len(rows)
        # Refreshing costs a pass over all bins, so a large library waits for more news.
        if self._unseen * 100 >= len(self.failures):
            self.restore(self.failures)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        bins = np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
        return self._first_rows[bins] + rng.integers(self._sizes[bins])
