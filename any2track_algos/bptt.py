"""`bptt`: the plain feed-forward policy, improved by gradients through a world model."""

from typing import Any

from any2track_algos.common.mlp_policy import Mlp, MlpPolicy
from any2track_algos.methods import Arrays, Learner
from any2track_algos.optimizers.bptt.settings import TASK, BpttSettings
from any2track_envs.config import Config, Task


class Bptt:
    settings = BpttSettings
    config = TASK

    def start(self, library: Any, config: Config, settings: BpttSettings, seed: int, saved: Arrays | None) -> Learner:
        from any2track_algos.optimizers.bptt.learner import BpttLearner  # torch, which only training needs

        return BpttLearner(library, config, settings, seed, saved)

    def load(self, arrays: Arrays, task: Task) -> MlpPolicy:
        return MlpPolicy(Mlp.from_arrays(arrays), task)
