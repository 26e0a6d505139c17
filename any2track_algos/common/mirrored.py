"""A multilayer perceptron that treats the robot's left and right alike, at half the cost of a plain one.

Its units come in left-right pairs that swap when the input is mirrored. In terms of each pair's even part
(the mean) and odd part (half the difference), a layer is two independent half-size matrices.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from any2track_algos.common.mlp_policy import Mlp
from any2track_algos.common.symmetry import Halves

_MIN_SPREAD = 0.02  # so that an input which barely moved in the sample is not blown up


class MirroredMlp(nn.Module):
    """Maps (N, inputs) to (N, outputs) through hard-swish layers, plus a linear path around them.

    `widths` count the units of both sides. The output starts near zero.
    """

    gain: Tensor
    shift: Tensor

    def __init__(self, inputs: Halves, widths: Sequence[int], outputs: Halves, output_scale: float = 1) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs.scaled(np.full((2, 1), 2 * output_scale, np.float32))
        self.register_buffer("gain", torch.ones(2, inputs.slots))
        self.register_buffer("shift", torch.zeros(inputs.slots))
        sizes = [inputs.slots, *(width // 2 for width in widths), outputs.slots]
        self.bypass = nn.Parameter(torch.zeros(2, inputs.slots, outputs.slots))
        self.weights = nn.ParameterList(torch.randn(2, n, out) * (2 / n) ** 0.5 for n, out in pairwise(sizes))
        self.biases = nn.ParameterList(torch.zeros(out) for out in sizes[1:])  # of the even half; the odd one has none
        self.weights[0].data *= 0.5
        self.weights[-1].data *= 0.01
        self._flat = [self.bypass, *self.weights, *self.biases]  # a ParameterList is slow to walk

    def fit_inputs(self, sample: Tensor) -> None:
        """Standardise inputs by a sample. With its mirror image added, the odd half would have no mean."""
        halves = torch.from_numpy(self.inputs.split(sample.numpy()))
        mean = halves[0].mean(0)
        halves[0] -= mean
        self.gain.copy_(1 / halves.square().mean(1).sqrt().clamp(min=_MIN_SPREAD))
        self.shift.copy_(-mean * self.gain[0])

    def forward(self, inputs: Tensor) -> Tensor:
        return _Layers.apply(
            inputs, self.inputs.scaled(self.gain.numpy()), self.shift.numpy(), self.outputs, *self._flat
        )

    def to_plain(self) -> Mlp:
        """The same function with ordinary matrices, and the standardisation folded in."""
        weights, biases = ([part.detach().numpy() for part in parts] for parts in (self.weights, self.biases))
        # The even and odd halves of each input, and in a last row those of the constant that the shift adds.
        halves = self.inputs.scaled(self.gain.numpy()).split(np.eye(self.inputs.size + 1, self.inputs.size, dtype="f"))
        halves[0, -1] = self.shift.numpy()
        bypass = self.outputs.join(halves @ self.bypass.detach().numpy())
        matrices: list[np.ndarray] = []
        for weight, bias in zip(weights, biases, strict=True):
            sums = halves @ weight
            sums[0, -1] += bias
            last = len(matrices) == len(weights) - 1
            matrices.append(self.outputs.join(sums) if last else np.hstack([sums[0] + sums[1], sums[0] - sums[1]]))
            half = np.eye(len(bias), dtype="f") / 2
            halves = np.stack([np.vstack([half, sign * half, 0 * bias]) for sign in (1, -1)])
        matrices[-1][-1] += bypass[-1]
        return Mlp([matrix[:-1] for matrix in matrices], [matrix[-1] for matrix in matrices], bypass[:-1])


class _Layers(torch.autograd.Function):
    """The whole network as one node of the graph: at these sizes, a node per operation costs more than the products."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, first: Halves, shift: np.ndarray, last: Halves, bypass: Tensor, *layers: Tensor
    ) -> Tensor:
        weights, biases = layers[: len(layers) // 2], [bias.detach().numpy() for bias in layers[len(layers) // 2 :]]
        standardised = first.split(inputs.detach().numpy())
        standardised[0] += shift
        units, sums = [torch.from_numpy(standardised)], []
        for weight, bias in zip(weights[:-1], biases, strict=False):
            sums.append(torch.bmm(units[-1], weight).numpy())
            units.append(torch.from_numpy(_activate(sums[-1], bias)))
        outputs = torch.bmm(units[-1], weights[-1]).baddbmm_(units[0], bypass).numpy()
        outputs[0] += biases[-1]
        ctx.first, ctx.last, ctx.bypass, ctx.weights, ctx.sums = first, last, bypass, weights, sums
        ctx.units = units if bypass.requires_grad else None
        return torch.from_numpy(last.join(outputs))

    @staticmethod
    def backward(ctx: Any, *output_grads: Tensor) -> tuple[Tensor | None, ...]:
        grads = [torch.from_numpy(ctx.last.split(output_grads[0].numpy()))]  # on each layer's output
        for weight, sums in zip(ctx.weights[:0:-1], ctx.sums[::-1], strict=True):
            grads.insert(0, torch.bmm(grads[0], weight.mT))
            _activate_backward(grads[0].numpy(), sums)
        input_grad = None
        if ctx.needs_input_grad[0]:
            halves = torch.bmm(grads[0], ctx.weights[0].mT).baddbmm_(grads[-1], ctx.bypass.mT)
            input_grad = torch.from_numpy(ctx.first.join(halves.numpy()))
        if ctx.units is None:
            return input_grad, *[None] * (len(ctx.needs_input_grad) - 1)
        weight_grads = [torch.bmm(units.mT, grad) for units, grad in zip(ctx.units, grads, strict=True)]
        bypass_grad = torch.bmm(ctx.units[0].mT, grads[-1])
        return input_grad, None, None, None, bypass_grad, *weight_grads, *(grad[0].sum(0) for grad in grads)


_ZERO, _HALF, _ONE, _THREE, _THIRD, _SIXTH = np.array(
    [0, 1 / 2, 1, 3, 1 / 3, 1 / 6], np.float32
)  # keep loops in float32


@njit(cache=True, fastmath=True)
def _activate(sums: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Hard-swish on the left and right units. Leaves their inputs in `sums`, for the backward pass."""
    units = np.empty_like(sums)
    for n in range(sums.shape[1]):
        even, odd, even_out, odd_out = sums[0, n], sums[1, n], units[0, n], units[1, n]
        for k in range(len(bias)):
            even[k], odd[k] = even[k] + bias[k] + odd[k], even[k] + bias[k] - odd[k]
        for k in range(len(bias)):
            left = even[k] * min(max(even[k] * _SIXTH + _HALF, _ZERO), _ONE)
            right = odd[k] * min(max(odd[k] * _SIXTH + _HALF, _ZERO), _ONE)
            even_out[k], odd_out[k] = _HALF * (left + right), _HALF * (left - right)
    return units


@njit(cache=True, fastmath=True)
def _activate_backward(grad: np.ndarray, sums: np.ndarray) -> None:
    for n in range(grad.shape[1]):
        even, odd, left_in, right_in = grad[0, n], grad[1, n], sums[0, n], sums[1, n]
        for k in range(len(even)):
            left, right = (even[k] + odd[k]) * _slope(left_in[k]), (even[k] - odd[k]) * _slope(right_in[k])
            even[k], odd[k] = _HALF * (left + right), _HALF * (left - right)


@njit(cache=True, fastmath=True)
def _slope(x: float) -> Any:
    return x * _THIRD + _HALF if abs(x) < _THREE else _ONE if x > 0 else _ZERO
