"""Ordinary layers, in plain torch."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import hardswish

from any2track_algos.common.mlp_policy import Mlp

MIN_SPREAD = 0.02  # so that an input which barely moved in the sample is not blown up


class Standardiser(nn.Module):
    """Brings each of `size` values near mean 0 and spread 1. It changes nothing until `fit` gives it a sample."""

    mean: Tensor
    spread: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def fit(self, sample: Tensor) -> None:
        self.mean.copy_(sample.mean(0))
        self.spread.copy_(sample.std(0, correction=0).clamp(min=MIN_SPREAD))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.spread


def through_layers(layers: Mlp, inputs: Tensor, nudge: Tensor | None) -> Tensor:
    """What an `Mlp` computes, where it holds tensors."""
    matrices, biases, bypass = layers
    sums = torch.addmm(biases[0] if nudge is None else biases[0] + nudge, inputs, matrices[0])
    for matrix, bias in zip(matrices[1:], biases[1:], strict=True):
        sums = torch.addmm(bias, hardswish(sums), matrix)
    return sums.addmm(inputs, bypass)


@torch.no_grad()
def overwrite(layers: Sequence[Tensor], values: Sequence[np.ndarray]) -> None:
    for layer, value in zip(layers, values, strict=True):
        layer.copy_(torch.tensor(value))


class DenseMlp(nn.Module):
    """`MirroredMlp` without the symmetry: hard-swish layers, a linear path around them, and an output near zero."""

    def __init__(self, inputs: int, widths: Sequence[int], outputs: int, output_scale: float = 1) -> None:
        super().__init__()
        self.standardise, self._output_scale = Standardiser(inputs), output_scale
        sizes = [inputs, *widths, outputs]
        self.bypass = nn.Parameter(torch.zeros(inputs, outputs))
        self.weights = nn.ParameterList(torch.randn(n, out) * (2 / n) ** 0.5 for n, out in pairwise(sizes))
        self.biases = nn.ParameterList(torch.zeros(out) for out in sizes[1:])
        self.weights[0].data *= 0.5**0.5
        self.weights[-1].data *= 0.01
        self.layers = [self.bypass, *self.weights, *self.biases]

    def fit_inputs(self, sample: Tensor) -> None:
        self.standardise.fit(sample)

    def forward(self, inputs: Tensor, nudge: Tensor | None = None, layers: Sequence[Tensor] | None = None) -> Tensor:
        """`nudge` (N, widths[0]) adds to the first layer's sums. `layers` stand in for `self.layers`."""
        bypass, *rest = layers or self.layers
        weights, biases = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        return self._output_scale * through_layers(Mlp(weights, biases, bypass), self.standardise(inputs), nudge)

    def to_plain(self) -> Mlp:
        """The same function with the standardisation and the output's scale folded in."""
        mean, spread = self.standardise.mean.numpy(force=True), self.standardise.spread.numpy(force=True)[:, None]
        matrices, biases = ([part.numpy(force=True).copy() for part in parts] for parts in (self.weights, self.biases))
        matrices[0], bypass = matrices[0] / spread, self.bypass.numpy(force=True) / spread
        biases[0] -= mean @ matrices[0]
        biases[-1] -= mean @ bypass
        for outermost in (matrices[-1], biases[-1], bypass):
            outermost *= self._output_scale
        return Mlp(matrices, biases, bypass)

    def load_plain(self, plain: Mlp) -> None:
        """The inverse of `to_plain`. Inputs stay standardised as they are."""
        mean, spread = self.standardise.mean.numpy(force=True), self.standardise.spread.numpy(force=True)[:, None]
        matrices, biases = list(plain.matrices), list(plain.biases)
        biases[0] = biases[0] + mean @ matrices[0]
        biases[-1] = (biases[-1] + mean @ plain.bypass) / self._output_scale
        matrices[0], matrices[-1] = matrices[0] * spread, matrices[-1] / self._output_scale
        bypass = plain.bypass * spread / self._output_scale
        overwrite(self.layers, [bypass, *matrices, *biases])
