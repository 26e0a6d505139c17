"""Algorithms that learn in rounds, and so can be stopped and resumed."""

from abc import ABC, abstractmethod
from contextlib import closing

import numpy as np

from any2track_algos.algorithm import Algorithm
from any2track_algos.common import team
from any2track_algos.common.budget import Budget
from any2track_algos.common.run_folder import CHECKPOINT, POLICY, Arrays, RunFolder
from any2track_algos.common.training_envs import TrainingEnvs

_CHECKPOINT_SECONDS = 20.0


class Learner(ABC):
    in_last_stage = True  # a run does not finish before this is true, however small its budget

    @abstractmethod
    def update(self) -> dict[str, float]:
        """Run one round. Returns values to log."""

    @abstractmethod
    def policy(self) -> Arrays:
        """What `Algorithm.load` needs."""

    @abstractmethod
    def save(self) -> Arrays:
        """What `start` needs to go on from here."""

    def close(self) -> None:  # noqa: B027
        """Free what it holds."""


class InRounds(Algorithm):
    resumes = True

    @abstractmethod
    def start(self, envs: TrainingEnvs, budget: Budget, seed: int, saved: Arrays | None) -> Learner: ...

    def train(self, envs: TrainingEnvs, budget: Budget, run_folder: RunFolder) -> None:
        saved = team.from_leader(lambda: run_folder.read_arrays(CHECKPOINT) if run_folder.has(CHECKPOINT) else None)
        with closing(self.start(envs, budget, team.from_leader(lambda: run_folder.seed), saved)) as learner:
            written, last = -np.inf, False
            while not last:
                measures = learner.update()
                budget.settle()  # so that the log counts every process's steps
                budget.log(measures)
                last = budget.settle() or (budget.spent == 1 and learner.in_last_stage)  # a listener may ask to stop
                seconds = budget.seconds
                if team.leads() and (last or seconds - written >= _CHECKPOINT_SECONDS):
                    # The policy goes first: a checkpoint that says the run is over then always has its policy.
                    run_folder.write_arrays(POLICY, learner.policy())
                    run_folder.write_checkpoint(learner.save(), budget.seconds, budget.steps)
                    written = seconds
