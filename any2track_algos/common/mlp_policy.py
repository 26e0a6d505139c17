"""A trained feed-forward policy, in NumPy alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np


class Mlp(NamedTuple):
    """Layers `x @ matrix + bias` with hard-swish between them, plus a linear path from input to output."""

    matrices: list[Any]
    biases: list[Any]
    bypass: Any

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        units = inputs
        for matrix, bias in zip(self.matrices[:-1], self.biases, strict=False):
            units = units @ matrix + bias
            units *= np.minimum(np.maximum(units / 6 + 0.5, 0), 1)
        return units @ self.matrices[-1] + self.biases[-1] + inputs @ self.bypass

    def hold(self, inputs: slice, values: np.ndarray) -> None:
        """From now on it acts as if those inputs had these values."""
        for matrix, bias in (self.matrices[0], self.biases[0]), (self.bypass, self.biases[-1]):
            bias += values @ matrix[inputs]
            matrix[inputs] = 0

    def widened(self, size: int) -> Self:
        """For inputs of `size` values, of which it ignores the new, last ones."""
        first, bypass = (np.pad(part, [(0, size - len(part)), (0, 0)]) for part in (self.matrices[0], self.bypass))
        return self._replace(matrices=[first, *self.matrices[1:]], bypass=bypass)

    def to_arrays(self) -> dict[str, np.ndarray]:
        matrices = {f"matrix.{i}": matrix for i, matrix in enumerate(self.matrices)}
        return matrices | {f"bias.{i}": bias for i, bias in enumerate(self.biases)} | {"bypass": self.bypass}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        layers = range(len(arrays) // 2)
        try:
            return cls([arrays[f"matrix.{i}"] for i in layers], [arrays[f"bias.{i}"] for i in layers], arrays["bypass"])
        except KeyError as missing:
            raise ValueError(f"the policy's weights lack {missing}") from None


class MlpPolicy:
    """From observations (..., size) to actions (..., 29)."""

    def __init__(self, network: Mlp) -> None:
        self.network = network

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return np.tanh(self.network(as_observations(observations, len(self.network.bypass))))


def as_observations(observations: np.ndarray, size: int) -> np.ndarray:
    inputs = np.asarray(observations, np.float32)
    if inputs.shape[-1:] != (size,):
        raise ValueError(f"this policy takes {size} observations, got shape {inputs.shape}; pass task=policy.task")
    return inputs
