"""Splitting features into the part that mirroring leaves alone and the part that it negates."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import njit


class Halves(NamedTuple):
    """A linear map from features (N, size) to their even and odd halves (2, N, slots).

    Each slot is a weighted sum of two features. The shorter half is padded with slots of weight 0.
    """

    columns: np.ndarray  # (2, slots, 2)
    weights: np.ndarray  # (2, slots, 2)
    size: int

    @classmethod
    def between(cls, parts: Sequence[np.ndarray], images: Sequence[np.ndarray]) -> Self:
        """Find which features swap and which change sign, from samples (N, k) and their mirror images.

        The features are the `parts`, joined. Each part must mirror into itself.
        """
        matches = [_match(part, image) for part, image in zip(parts, images, strict=True)]
        offsets = np.cumsum([0] + [part.shape[1] for part in parts])
        negated, size = np.concatenate([signs for signs, _ in matches]), int(offsets[-1])
        partner = np.concatenate([sources + offset for (_, sources), offset in zip(matches, offsets, strict=False)])
        columns, weights = np.zeros((2, size, 2), np.uint16), np.zeros((2, size, 2), np.float32)
        used = [0, 0]
        for i in np.flatnonzero(np.arange(size) <= partner):
            for half in (0, 1) if i < partner[i] else (negated[i],):
                columns[half, used[half]] = i, partner[i]
                weights[half, used[half]] = 0.5, 0.5 if half == negated[i] else -0.5
                used[half] += 1
        return cls(columns[:, : max(used)].copy(), weights[:, : max(used)].copy(), size)

    @property
    def slots(self) -> int:
        return self.columns.shape[1]

    def scaled(self, gain: np.ndarray) -> Self:
        return self._replace(weights=self.weights * gain[:, :, None])

    def split(self, features: np.ndarray) -> np.ndarray:
        return _split(np.ascontiguousarray(features), self.columns, self.weights)

    def join(self, halves: np.ndarray) -> np.ndarray:
        """The transpose of `split`."""
        return _join(halves, self.columns, self.weights, self.size)


def _match(part: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of the image: whether it is negated, and which column of the part it is."""
    gaps = abs(image[:, :, None] - np.hstack([part, -part])[:, None, :]).max(axis=0)
    negated, source = np.divmod(gaps.argmin(axis=1), part.shape[1])
    if (gaps.min(axis=1) > 0.01).any() or (source[source] != np.arange(len(source))).any():
        raise ValueError("mirroring the robot must only swap and negate the values of each observation term")
    return negated, source


@njit(cache=True, fastmath=True)
def _split(features: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    halves = np.empty((2, len(features), columns.shape[1]), np.float32)
    for half in range(2):
        for slot in range(columns.shape[1]):
            i, j, a, b = columns[half, slot, 0], columns[half, slot, 1], weights[half, slot, 0], weights[half, slot, 1]
            for n in range(len(features)):
                halves[half, n, slot] = a * features[n, i] + b * features[n, j]
    return halves


@njit(cache=True, fastmath=True)
def _join(halves: np.ndarray, columns: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    features = np.zeros((halves.shape[1], size), np.float32)
    for half in range(2):
        for slot in range(columns.shape[1]):
            i, j, a, b = columns[half, slot, 0], columns[half, slot, 1], weights[half, slot, 0], weights[half, slot, 1]
            for n in range(halves.shape[1]):
                features[n, i] += a * halves[half, n, slot]
                features[n, j] += b * halves[half, n, slot]
    return features
