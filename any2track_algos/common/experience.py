"""What the robots have lived through, as a ring in which each frame is stored once."""

from functools import partial
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from any2track_algos.common.device import CPU
from any2track_algos.common.history import HISTORY_STEPS, History

MOST_AHEAD = 48  # steps that a sample can be sure to have after its moment


class Windows(NamedTuple):
    """Moments of the past, with what came before and after each."""

    history: History  # up to the moment
    privileged: Tensor  # (N, 1 + ahead, size), from the moment on
    frames: Tensor  # (N, ahead, size), after the moment
    valid: Tensor  # (N, ahead), false once the moment's episode has ended


class Experience:
    """Steps are numbered from 0. The latest `length` are kept for each of `count` robots."""

    def __init__(self, count: int, length: int, frame: int, privileged: int, device: torch.device = CPU) -> None:
        zeros = partial(torch.zeros, count, length, device=device)
        self._frames, self._privileged = zeros(frame), zeros(privileged)
        self._began = zeros(dtype=torch.int64)  # the step at which each episode began
        self._length, self._device, self.steps = length, device, 0
        self._lags = torch.arange(HISTORY_STEPS - 1, -1, -1, device=device)

    def add(self, frames: Tensor, privileged: Tensor, starting: ArrayLike) -> None:
        slot = self.steps % self._length
        self._frames[:, slot], self._privileged[:, slot] = frames, privileged
        self._began[:, slot] = torch.where(
            torch.as_tensor(starting).to(self._device), self.steps, self._began[:, slot - 1]
        )
        self.steps += 1

    def history(self, robots: Tensor, steps: Tensor) -> History:
        """Of each robot, up to and including its step."""
        past = (steps[:, None] - self._lags).clamp_(min=self._began[robots, steps % self._length][:, None])
        return History(self._frames.flatten(0, 1), past.remainder_(self._length).add_(self._length * robots[:, None]))

    def privileged(self, robots: Tensor, steps: Tensor) -> Tensor:
        return self._privileged[robots, steps % self._length]

    def sample(self, count: int, ahead: int = 0) -> Windows:
        """Moments drawn evenly from all whose history is still kept, each with the `ahead` steps after it."""
        oldest = self.steps - self._length + HISTORY_STEPS - 1 if self.steps > self._length else 0
        robots = torch.randint(len(self._began), (count,), device=self._device)
        steps = torch.randint(oldest, max(self.steps - ahead, oldest + 1), (count,), device=self._device)
        future = steps[:, None] + torch.arange(ahead + 1, device=self._device)
        where = robots[:, None], future % self._length
        began = self._began[where]
        valid = (began == began[:, :1]) & (future < self.steps)
        return Windows(self.history(robots, steps), self._privileged[where], self._frames[where][:, 1:], valid[:, 1:])
