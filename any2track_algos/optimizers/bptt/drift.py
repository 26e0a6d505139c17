"""How far imagined robots are from their references' places. States hold no position, so velocities are summed."""

import torch
from torch import Tensor

from any2track_algos.optimizers.bptt.replay import Starts
from any2track_algos.optimizers.bptt.tensor_state import TensorReference, TensorState
from any2track_envs.robot import CONTROL_DT
from any2track_envs.task.errors import ground_velocity


class Drift:
    """`Episodes.drift` at each step of `robots`, a list that may still grow. A task that never asks pays nothing."""

    def __init__(self, starts: Starts, robots: list[TensorState], references: list[TensorReference]) -> None:
        self._robots, self._references = robots, references
        self._drifts = [starts.circumstances.drift]
        self._gains: list[Tensor] = []

    def at(self, step: int) -> Tensor:
        for t in range(len(self._gains), step + 1):
            self._gains.append(ground_velocity(self._robots[t]) - ground_velocity(self._references[t]))
            if t:
                self._drifts.append(self._drifts[-1] + CONTROL_DT / 2 * (self._gains[-2] + self._gains[-1]))
        return self._drifts[step]

    def after_each_step(self) -> Tensor:
        return torch.cat([self.at(step) for step in range(1, len(self._robots))])
