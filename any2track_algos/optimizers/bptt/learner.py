"""The two halves of a round, each in its own process. They keep in lockstep, so a seed repeats exactly."""

import copy

import numpy as np
import torch

from any2track_algos.common.budget import Budget
from any2track_algos.common.networks import start_from
from any2track_algos.common.rounds import Learner
from any2track_algos.common.run_folder import Arrays
from any2track_algos.common.tensors import load_arrays, to_arrays
from any2track_algos.common.worker import Worker
from any2track_algos.optimizers.bptt.collector import FILL_STEPS, Collector, Report
from any2track_algos.optimizers.bptt.imagination import Imagination
from any2track_algos.optimizers.bptt.schedule import Round
from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_algos.planning import load_tracker
from any2track_envs.config import Config
from any2track_envs.core import registering_modules
from any2track_envs.motion.library import Library
from any2track_envs.world.simulator import usable_cores


class BpttLearner(Learner):
    def __init__(
        self, library: Library, config: Config, settings: BpttSettings, budget: Budget, seed: int, saved: Arrays | None
    ) -> None:
        self._settings, self._budget = settings, budget
        self._rounds = int(saved["rounds"]) if saved else 0
        seeds = np.random.SeedSequence([seed, budget.steps]).generate_state(2).tolist()
        threads = min(max(usable_cores() // 2, 1), 4)  # the batches are too small to gain from more
        torch.set_num_threads(threads)
        torch.manual_seed(seeds[0])
        self._imagination = Imagination(library, config, settings)
        self._actor = self._imagination.agent.actor
        self._average = copy.deepcopy(self._actor)
        self._collector = Worker(Collector, library, config, settings, seeds[1], threads, imports=registering_modules())
        try:
            self._report: Report = self._resume(saved) if saved else self._begin()
        except BaseException:
            self.close()
            raise

    def update(self) -> dict[str, float]:
        settings, imagination = self._settings, self._imagination
        self._rounds += 1
        plan = Round.numbered(self._rounds, self._budget.spent, settings)
        self._collector.ask("run_round", to_arrays(self._actor.state_dict()), plan)
        measures = {}
        if plan.policy_rate:
            load_arrays(imagination.model.state_dict(), self._report.model)
            measures = imagination.improve(self._report.starts, plan.policy_rate, plan.discount)
            for average, weight in zip(self._average.parameters(), self._actor.parameters(), strict=True):
                average.data.lerp_(weight.data, 1 - settings.policy_average)
        self._report = self._collector.answer()
        self._budget.steps += plan.collect_steps * settings.num_envs
        return self._report.measures | measures

    def policy(self) -> Arrays:
        return self._average.to_plain().to_arrays()

    def save(self) -> Arrays:
        return to_arrays(self._tensors()) | self._collector.call("save") | {"rounds": np.array(self._rounds)}

    def close(self) -> None:
        self._collector.close()

    def _begin(self) -> Report:
        report: Report = self._collector.call("begin")
        sample = self._imagination.fit_inputs(report.starts)
        if self._settings.init:
            start_from(self._actor, load_tracker(self._settings.init), sample)
        self._average.load_state_dict(self._actor.state_dict())
        self._budget.steps += FILL_STEPS * self._settings.num_envs
        return report

    def _resume(self, saved: Arrays) -> Report:
        load_arrays(self._tensors(), saved)
        return self._collector.call("resume", to_arrays(self._actor.state_dict()), saved)

    def _tensors(self) -> dict[str, torch.Tensor]:
        tensors = self._imagination.agent.state_dict() | self._average.state_dict(prefix="average.")
        for name, optimizer in self._imagination.optimizers.items():
            tensors |= {f"{name}_optimizer.{key}": value for key, value in optimizer.state.items()}
        return tensors
