"""A `MirroredMlp`'s forward and backward pass on a CPU, in its even and odd halves."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from any2track_algos.common.symmetry import Halves


class Frame(NamedTuple):
    """What a pass needs besides tensors."""

    first: Halves  # from the inputs
    shift: np.ndarray
    last: Halves  # to the outputs
    kind: torch.dtype  # of the hidden layers' products


class Layers(torch.autograd.Function):
    """The whole network as one node of the graph: at these sizes, a node per operation costs more than the products."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, nudge: Tensor | None, frame: Frame, *every: Tensor) -> Tensor:
        (bypass, *layers), (first, shift, last, kind) = every, frame
        weights, biases = layers[: len(layers) // 2], [bias.detach().numpy() for bias in layers[len(layers) // 2 :]]
        standardised = first.split(inputs.detach().numpy())
        standardised[0] += shift
        exact = torch.from_numpy(standardised)
        units, sums, weights = [exact.to(kind)], [], [weight.to(kind) for weight in weights]
        for weight, bias in zip(weights[:-1], biases, strict=False):
            sums.append(torch.bmm(units[-1], weight).float().numpy())
            if nudge is not None and len(sums) == 1:
                sums[0] += nudge.detach().numpy().reshape(len(nudge), 2, -1).swapaxes(0, 1)
            units.append(torch.from_numpy(_activate(sums[-1], bias)).to(kind))
        outputs = torch.bmm(units[-1], weights[-1]).float().baddbmm_(exact, bypass).numpy()
        outputs[0] += biases[-1]
        ctx.first, ctx.last, ctx.bypass, ctx.weights, ctx.sums = first, last, bypass, weights, sums
        ctx.units = units if any(ctx.needs_input_grad[3:]) else None
        return torch.from_numpy(last.join(outputs))

    @staticmethod
    def backward(ctx: Any, *output_grads: Tensor) -> tuple[Tensor | None, ...]:
        grads = [torch.from_numpy(ctx.last.split(output_grads[0].numpy()))]  # on each layer's output
        kind = ctx.weights[0].dtype
        factors = [grads[0].to(kind)]  # the same, ready for products
        for weight, sums in zip(ctx.weights[:0:-1], ctx.sums[::-1], strict=True):
            grads.insert(0, torch.bmm(factors[0], weight.mT).float())
            _activate_backward(grads[0].numpy(), sums)
            factors.insert(0, grads[0].to(kind))
        input_grad = None
        if ctx.needs_input_grad[0]:
            halves = torch.bmm(factors[0], ctx.weights[0].mT).float().baddbmm_(grads[-1], ctx.bypass.mT)
            input_grad = torch.from_numpy(ctx.first.join(halves.numpy()))
        nudge_grad = grads[0].transpose(0, 1).flatten(1) if ctx.needs_input_grad[1] else None
        if ctx.units is None:
            return input_grad, nudge_grad, *[None] * (len(ctx.needs_input_grad) - 2)
        weight_grads = [torch.bmm(units.mT, grad).float() for units, grad in zip(ctx.units, factors, strict=True)]
        bypass_grad = torch.bmm(ctx.units[0].mT, factors[-1]).float()
        bias_grads = [grad[0].sum(0) for grad in grads]
        return input_grad, nudge_grad, None, bypass_grad, *weight_grads, *bias_grads


# These keep the loops in float32.
_ZERO, _HALF, _ONE, _THREE, _THIRD, _SIXTH = np.array([0, 1 / 2, 1, 3, 1 / 3, 1 / 6], np.float32)


@njit(cache=True, fastmath=True, nogil=True)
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


@njit(cache=True, fastmath=True, nogil=True)
def _activate_backward(grad: np.ndarray, sums: np.ndarray) -> None:
    for n in range(grad.shape[1]):
        even, odd, left_in, right_in = grad[0, n], grad[1, n], sums[0, n], sums[1, n]
        for k in range(len(even)):
            left, right = (even[k] + odd[k]) * _slope(left_in[k]), (even[k] - odd[k]) * _slope(right_in[k])
            even[k], odd[k] = _HALF * (left + right), _HALF * (left - right)


@njit(cache=True, fastmath=True, nogil=True)
def _slope(x: float) -> Any:
    return x * _THIRD + _HALF if abs(x) < _THREE else _ONE if x > 0 else _ZERO
