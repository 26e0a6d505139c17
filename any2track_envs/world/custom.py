"""Disturbances that users write: functions that change the simulations before each control step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from mujoco.batch import Batch

from any2track_envs.registry import Registry
from any2track_envs.robot import CONTROL_DT
from any2track_envs.world.randomness import EpisodeRandom

_EPISODE_DRAWS = 8


@dataclass
class World:
    """The simulations that are about to step. Every array has a row for each of `ids`."""

    batch: Batch  # of all simulations: index what it binds by `ids`
    ids: np.ndarray
    seconds: np.ndarray  # since each episode began; 0 on its first step
    draws: np.ndarray  # 8 uniform numbers in [0, 1) that hold for the whole episode
    _random: EpisodeRandom

    def uniform(self, low: float, high: float, size: int = 1) -> np.ndarray:
        """Fresh draws (len(ids), size) from each episode's own stream."""
        return self._random.uniform(self.ids, low, high, size)


DISTURBANCES = Registry[Callable[[World, float], None]]("disturbance", "any2track.disturbances", {})
register_disturbance = DISTURBANCES.register


class CustomDisturbances:
    def __init__(self, strengths: Mapping[str, float], batch: Batch) -> None:
        self._functions = [(DISTURBANCES[name], strength) for name, strength in strengths.items()]
        # Streams of their own, so that adding a disturbance leaves a trial's pushes and noise as they were.
        self._batch, self._random = batch, EpisodeRandom(batch.nsim)
        self._steps = np.zeros(batch.nsim, np.int64)
        self._draws = np.zeros((len(strengths), batch.nsim, _EPISODE_DRAWS))

    def restart(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        if self._functions:
            self._random.seed(ids, np.asarray(seeds, np.int64) ^ np.iinfo(np.int64).max)
            self._steps[ids] = 0
            for draws in self._draws:
                draws[ids] = self._random.uniform(ids, 0, 1, _EPISODE_DRAWS)

    def apply(self, ids: np.ndarray) -> None:
        if self._functions:
            for (function, strength), draws in zip(self._functions, self._draws, strict=True):
                function(World(self._batch, ids, CONTROL_DT * self._steps[ids], draws[ids], self._random), strength)
            self._steps[ids] += 1
