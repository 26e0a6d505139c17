"""The robot's recent past, as windows that share their frames."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

HISTORY_STEPS = 79


class History(NamedTuple):
    """N windows of frames, oldest first. Before an episode's start, its first frame repeats.

    Neighbouring moments have nearly the same past, so a window is only a list of `rows` of one `table`.
    """

    table: Tensor  # (rows, size)
    rows: Tensor  # (N, steps)

    @classmethod
    def of(cls, frames: Tensor) -> Self:
        """From separate windows (N, steps, size)."""
        return cls(
            frames.flatten(0, 1), torch.arange(frames.shape[:2].numel(), device=frames.device).view(frames.shape[:2])
        )

    def frames(self, last: int = HISTORY_STEPS) -> Tensor:
        """The `last` frames of each window, (N, last, size)."""
        return _take(self.table, self.rows[:, -last:])

    def patches(self, size: int, stride: int) -> "History":
        """Runs of `size` frames, each joined into one row. A run that several windows hold is stored once."""
        runs = self.rows[:, (self.rows.shape[1] - size) % stride :].unfold(1, size, stride)
        if len(runs) == 1 or not runs.is_cpu:  # there, looking for repeats would cost more than the encoder
            return History.of(_take(self.table, runs).flatten(2))
        # A run's newest frame decides the rest of it.
        newest, index = runs[:, :, -1].unique(return_inverse=True)
        example = index.new_empty(len(newest)).scatter_(0, index.flatten(), torch.arange(index.numel()))
        return History(_take(self.table, runs[example // runs.shape[1], example % runs.shape[1]]).flatten(1), index)


NO_HISTORY = History.of(torch.zeros(0, 0, 0))


def _take(table: Tensor, index: Tensor) -> Tensor:
    return table.index_select(0, index.flatten()).view(*index.shape, -1)  # several times faster than table[index]
