"""A multilayer perceptron that treats the robot's left and right alike, at half the cost of a plain one.

Its units come in left-right pairs that swap when the input is mirrored. In terms of each pair's even part
(the mean) and odd part (half the difference), a layer is two independent half-size matrices.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from any2track_algos.common.at_rest import once_at_rest
from any2track_algos.common.dense import MIN_SPREAD, overwrite, through_layers
from any2track_algos.common.device import constant
from any2track_algos.common.mirrored_pass import Frame, Layers
from any2track_algos.common.mlp_policy import Mlp
from any2track_algos.common.symmetry import Halves
from any2track_algos.common.tensors import suits_bfloat16

_EVEN_ODD = np.array([1, -1], np.float32)[:, None, None]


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
        self.layers = [self.bypass, *self.weights, *self.biases]  # a ParameterList is slow to walk
        self._maps = [side.split(np.eye(side.size, dtype=np.float32)) for side in (self.inputs, self.outputs)]
        self._multiplications = sum(weight.numel() for weight in self.weights)

    def fit_inputs(self, sample: Tensor) -> None:
        """Standardise inputs by a sample. With its mirror image added, the odd half would have no mean."""
        halves = torch.from_numpy(self.inputs.split(sample.numpy(force=True)))
        mean = halves[0].mean(0)
        halves[0] -= mean
        self.gain.copy_(gain := 1 / halves.square().mean(1).sqrt().clamp(min=MIN_SPREAD))
        self.shift.copy_(-mean * gain[0])

    def forward(self, inputs: Tensor, nudge: Tensor | None = None, layers: Sequence[Tensor] | None = None) -> Tensor:
        """`nudge` (N, widths[0]) adds to the first layer's sums. `layers` stand in for `self.layers`."""
        if not inputs.is_cpu or torch.compiler.is_exporting():
            return self._unfolded_pass(inputs, nudge, layers or self.layers)
        kind = torch.bfloat16 if suits_bfloat16(len(inputs) * self._multiplications) else torch.float32
        first = self.inputs.scaled(self.gain.numpy())
        frame = Frame(first, self.shift.numpy(), self.outputs, kind)
        return Layers.apply(inputs, nudge, frame, *(layers or self.layers))

    def _unfolded_pass(self, inputs: Tensor, nudge: Tensor | None, layers: Sequence[Tensor]) -> Tensor:
        """For a GPU or an exporter, where the number of operations counts for more than their size."""
        plain = once_at_rest(self._unfold, *layers)
        return through_layers(plain, inputs, None if nudge is None else _left_and_right(*nudge.chunk(2, 1)))

    def _unfold(self, bypass: Tensor, *layers: Tensor) -> Mlp:
        """Ordinary matrices, with the standardisation folded in."""
        weights, biases = layers[: len(layers) // 2], layers[len(layers) // 2 :]
        to_slots, to_outputs = (constant(matrix, bypass) for matrix in self._maps)
        to_slots, to_outputs = to_slots * self.gain[:, None], to_outputs.mT
        halves = [to_slots @ weights[0], *(torch.cat([w, w * constant(_EVEN_ODD, w)], dim=1) / 2 for w in weights[1:])]
        matrices = [*(_left_and_right(*pair) for pair in halves[:-1]), (halves[-1] @ to_outputs).sum(0)]
        hidden = [biases[0] + self.shift @ weights[0][0], *biases[1:-1]]
        last = (biases[-1] + self.shift @ bypass[0]) @ to_outputs[0]
        return Mlp(matrices, [*(bias.repeat(2) for bias in hidden), last], (to_slots @ bypass @ to_outputs).sum(0))

    def load_plain(self, plain: Mlp) -> None:
        """The inverse of `to_plain`. Inputs stay standardised as they are."""
        gain, shift = self.gain.numpy(force=True), self.shift.numpy(force=True)
        to_slots = np.linalg.pinv(self._maps[0].astype(float) * gain[:, None])
        to_outputs = np.linalg.pinv(self._maps[1].astype(float)).mT
        hidden = [_even_and_odd(matrix) for matrix in plain.matrices[:-1]]
        sums = [*hidden, plain.matrices[-1] @ to_outputs]
        weights = [to_slots @ sums[0], *(2 * _even_and_odd(pair.mT)[[0, 1], [0, 1]].mT for pair in sums[1:])]
        biases = [*(_even_and_odd(bias)[0] for bias in plain.biases[:-1]), plain.biases[-1] @ to_outputs[0]]
        bypass = to_slots @ plain.bypass @ to_outputs
        biases[0] = biases[0] - shift @ weights[0][0]
        biases[-1] = biases[-1] - shift @ bypass[0]
        overwrite(self.layers, [bypass, *weights, *biases])

    @torch.no_grad()
    def to_plain(self) -> Mlp:
        """The same function with ordinary matrices, in NumPy."""
        return tree_map(lambda tensor: tensor.numpy(force=True), self._unfold(*self.layers))


def _left_and_right(even: Tensor, odd: Tensor) -> Tensor:
    return torch.cat([even + odd, even - odd], dim=-1)


def _even_and_odd(units: np.ndarray) -> np.ndarray:
    """From left and right units (..., width) to halves (2, ..., width / 2)."""
    left, right = np.split(units, 2, axis=-1)
    return np.stack([left + right, left - right]) / 2
