"""Splitting features into the part that mirroring leaves alone and the part that it negates."""

from collections.abc import Iterator, Sequence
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

        The features are the `parts`, joined. One that does not mirror into itself goes whole into both halves.
        """
        size = sum(part.shape[1] for part in parts)
        columns, weights = np.zeros((2, size, 2), np.uint16), np.zeros((2, size, 2), np.float32)
        used, offset = [0, 0], 0
        for part, image in zip(parts, images, strict=True):
            for half, i, j, sign in _slots(part, image):
                columns[half, used[half]], weights[half, used[half]] = (offset + i, offset + j), (0.5, 0.5 * sign)
                used[half] += 1
            offset += part.shape[1]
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


def _slots(part: np.ndarray, image: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """Each slot's half, its two columns, and the sign of the second."""
    gaps = abs(image[:, :, None] - np.hstack([part, -part])[:, None, :]).max(axis=0)
    negated, partner = np.divmod(gaps.argmin(axis=1), part.shape[1])
    mirrors = (gaps.min(axis=1) <= 0.01).all() and (partner[partner] == np.arange(len(partner))).all()
    for i, j in enumerate(partner.tolist()):
        if not mirrors:
            yield from ((half, i, i, 1) for half in (0, 1))
        elif i <= j:
            yield from ((half, i, j, 1 if half == negated[i] else -1) for half in ((0, 1) if i < j else (negated[i],)))


@njit(cache=True, fastmath=True, nogil=True)
def _split(features: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    halves = np.empty((2, len(features), columns.shape[1]), np.float32)
    for n in range(len(features)):
        for half in range(2):
            row, out, pairs, gains = features[n], halves[half, n], columns[half], weights[half]
            for slot in range(len(out)):
                out[slot] = gains[slot, 0] * row[pairs[slot, 0]] + gains[slot, 1] * row[pairs[slot, 1]]
    return halves


@njit(cache=True, fastmath=True, nogil=True)
def _join(halves: np.ndarray, columns: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    features = np.zeros((halves.shape[1], size), np.float32)
    for half in range(2):
        for slot in range(columns.shape[1]):
            i, j, a, b = columns[half, slot, 0], columns[half, slot, 1], weights[half, slot, 0], weights[half, slot, 1]
            for n in range(halves.shape[1]):
                features[n, i] += a * halves[half, n, slot]
                features[n, j] += b * halves[half, n, slot]
    return features
