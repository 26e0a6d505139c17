"""A random stream per episode, so that what an episode meets depends on its seed and not on its batch."""

import numpy as np


class EpisodeRandom:
    def __init__(self, count: int) -> None:
        self._seeds = np.zeros(count, np.int64)
        self._streams: dict[int, np.random.Generator] = {}

    def seed(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        self._seeds[ids] = seeds
        for i in ids.tolist():
            self._streams.pop(i, None)

    def uniform(self, ids: np.ndarray, low: float, high: float, size: int = 1) -> np.ndarray:
        """Draws (len(ids), size). A range of no width takes nothing from the streams."""
        draws = np.zeros((len(ids), size))
        if low != high:
            for i, row in zip(ids.tolist(), draws, strict=True):
                if i not in self._streams:  # made late: an undisturbed episode never pays for one
                    self._streams[i] = np.random.default_rng(self._seeds[i])
                self._streams[i].random(out=row)
        return low + (high - low) * draws

    def hits(self, ids: np.ndarray, spared: float) -> np.ndarray:
        """Whether each episode meets a disturbance, (len(ids), 1). If none is spared, nothing is drawn."""
        return self.uniform(ids, 0, 1) >= spared if spared else np.ones((len(ids), 1), bool)
