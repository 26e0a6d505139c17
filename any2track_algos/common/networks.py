"""Building blocks that several methods share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from any2track_algos.common.dense import DenseMlp
from any2track_algos.common.history import HISTORY_STEPS, History
from any2track_algos.common.layout import Features
from any2track_algos.common.mirrored import MirroredMlp
from any2track_algos.common.mlp_policy import Mlp

OUTPUT_SCALE = 0.2  # at full scale, the first updates throw actions and values against their bounds

Trunk = MirroredMlp | DenseMlp


def trunk(inputs: Features, widths: Sequence[int], outputs: Features, mirrored: bool) -> Trunk:
    """The body of a policy or a critic."""
    if mirrored:
        return MirroredMlp(inputs.halves, widths, outputs.halves, OUTPUT_SCALE)
    return DenseMlp(inputs.size, widths, outputs.size, OUTPUT_SCALE)


@torch.no_grad()
def start_from(network: Trunk, tracker: Mlp, sample: Tensor) -> None:
    """Make `network` compute what a trained `tracker` does."""
    network.load_plain(tracker)
    expected = torch.from_numpy(tracker(sample.numpy(force=True)))
    if not torch.allclose(network(sample).cpu(), expected, atol=1e-3, rtol=1e-3):
        raise ValueError("init: that tracker does not treat left and right alike")


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers through these sizes, with swish between them."""
    return nn.Sequential(*[part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.SiLU())][:-1])


class HistoryConvolutions(nn.Module):
    """Unpadded convolutions over time, with swish: from a `History` to (N, steps, channels).

    Each of `layers` is (channels, kernel, stride). Steps that the strides leave over are the oldest.
    """

    def __init__(self, frame: int, layers: Sequence[tuple[int, int, int]]) -> None:
        super().__init__()
        self._spans, self.linears = [layer[1:] for layer in layers], nn.ModuleList()
        self.steps, self.channels = HISTORY_STEPS, frame
        for channels, kernel, stride in layers:
            self.linears.append(nn.Linear(kernel * self.channels, channels))
            self.steps, self.channels = (self.steps - kernel) // stride + 1, channels

    def forward(self, history: History) -> Tensor:
        for linear, (kernel, stride) in zip(self.linears, self._spans, strict=True):
            patches = history.patches(kernel, stride)
            history = patches._replace(table=nn.functional.silu(linear(patches.table)))
        return history.frames()


def history_encoder(frame: int, layers: Sequence[tuple[int, int, int]], size: int) -> nn.Sequential:
    """Convolutions, then one linear layer to an embedding of `size` values."""
    convolutions = HistoryConvolutions(frame, layers)
    return nn.Sequential(convolutions, nn.Flatten(), nn.Linear(convolutions.steps * convolutions.channels, size))
