"""The two halves of a round, side by side. They keep in lockstep, so a seed repeats exactly."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from any2track_algos.common import team
from any2track_algos.common.budget import Budget
from any2track_algos.common.course import Course
from any2track_algos.common.device import CPU, torch_device
from any2track_algos.common.method_policy import deployed_tensors
from any2track_algos.common.networks import start_from
from any2track_algos.common.rounds import Learner
from any2track_algos.common.run_folder import Arrays
from any2track_algos.common.side_worker import SideWorker
from any2track_algos.common.tensors import load_arrays, portable, to_arrays
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.common.worker import Worker
from any2track_algos.method import Method
from any2track_algos.optimizers.bptt.collector import FILL_STEPS, Collector, Report
from any2track_algos.optimizers.bptt.imagination import Imagination
from any2track_algos.optimizers.bptt.inheritance import Inheritance
from any2track_algos.optimizers.bptt.schedule import Round
from any2track_algos.planning import load_tracker
from any2track_envs.config import Config
from any2track_envs.core import registering_modules
from any2track_envs.world.simulator import usable_cores

_MOST_THREADS = 4  # the batches are too small to gain from more


class BpttLearner(Learner):
    _report: Report  # the latest from the collector

    def __init__(
        self, method: type[Method], envs: TrainingEnvs, settings: Any, budget: Budget, seed: int, saved: Arrays | None
    ) -> None:
        self._settings, self._budget = settings, budget
        seeds = np.random.SeedSequence([seed, budget.steps, team.rank()]).generate_state(2).tolist()
        device, cores = torch_device(settings.device), usable_cores()
        apart = device == CPU and team.size() == 1 and cores > 1  # only then does a second process gain anything
        self._threads = min(max(cores // (1 + apart), 1), _MOST_THREADS) if device == CPU else 1
        torch.manual_seed(seeds[0])
        self.method = method.for_task(envs.config, settings).to(device)
        self.average, self._course = copy.deepcopy(self.method), Course(self.method, soap=True, has_world_model=True)
        self._imagination = Imagination(self.method, envs.library, envs.config, device)
        self._rounds = self._stage_rounds = 0
        collector = Collector, method, settings.model_dump(), envs.library, envs.config, seeds[1]
        self._collector: Worker | SideWorker
        if apart:
            self._collector = Worker(*collector, self._threads, self._threads, imports=registering_modules())
        else:
            self._collector = SideWorker(device, *collector, self._threads, cores)
        try:
            self._resume(saved) if saved else self._begin(envs.config)
        except BaseException:
            self.close()
            raise

    @property
    def in_last_stage(self) -> bool:  # type: ignore[override]
        return self._course.in_last_stage

    def update(self) -> dict[str, float]:
        settings, imagination, course = self._settings, self._imagination, self._course
        if self._stage_rounds and course.progress(self._budget) >= 1 and not course.in_last_stage:
            self.method.load_state_dict(self.average.state_dict())  # what is frozen now is what will be deployed
            self._stage_rounds = 0
            self._enter(self.method.stage + 1)
        self._rounds, self._stage_rounds = self._rounds + 1, self._stage_rounds + 1
        plan = Round.numbered(self._rounds, self._stage_rounds, course.progress(self._budget), settings)
        measures, report = {}, self._report
        _follow(imagination.model.state_dict().values(), report.model.values(), settings.model_average)
        self._collector.ask("run_round", portable(course.weights_of(course.stage.policy)), plan)
        if plan.policy_rate and course.stage.policy:
            measures = imagination.improve(report.starts, report.past, plan.policy_rate, plan.discount)
        self._report = self._collector.answer()
        load_arrays(course.weights_of(course.stage.replay), self._report.replayed)
        _follow(self.average.parameters(), self.method.parameters(), settings.policy_average)
        self._budget.steps += plan.collect_steps * settings.num_envs
        measures = self._report.measures | measures | {"stage": self.method.stage + 1}
        return {name: float(value) for name, value in measures.items()}  # only now does this wait for a GPU

    def policy(self) -> Arrays:
        return to_arrays(deployed_tensors(self.average))

    def save(self) -> Arrays:
        rounds = {"rounds": np.array(self._rounds), "stage_rounds": np.array(self._stage_rounds)}
        return to_arrays(self._tensors()) | self._collector.call("save") | rounds

    def close(self) -> None:
        self._collector.close()

    def _begin(self, config: Config) -> None:
        sample = self._imagination.fit_inputs(self._collector.call("begin").starts)
        if self._settings.init:
            start_from(self.method.tracker, load_tracker(self._settings.init), sample)
            if (inheritance := Inheritance(self._settings)).exists:
                inheritance.give_critic(self._imagination.critic, self.method.layout, config)
            self._rounds = team.from_leader(lambda: inheritance.rounds)
        team.copy_leader([*self.method.state_dict().values(), *self._imagination.critic.tensors().values()])
        self.average.load_state_dict(self.method.state_dict())
        self._budget.steps += FILL_STEPS * self._settings.num_envs
        self._enter(0)

    def _resume(self, saved: Arrays) -> None:
        if "stage_rounds" not in saved:
            saved = self._upgraded(saved)
        load_arrays(self.method.state_dict(prefix="actor."), saved)
        self._enter(self.method.stage, saved)
        saved = saved if "slope.bypass" in saved else self._with_slopes(saved)
        load_arrays(self._tensors(), saved)
        self._rounds, self._stage_rounds = int(saved["rounds"]), int(saved["stage_rounds"])

    def _upgraded(self, old: Arrays) -> Arrays:
        """From a checkpoint of release 0.1, which held the tracker alone and a model blind to disturbances."""
        self._collector.call("begin")
        self._enter(0)
        saved = {name: array for name, array in self.save().items() if not name.startswith("slope")}
        blind = any(self._imagination.model.extra_inputs)  # such a model is learned again, with a new warm-up
        for name, array in old.items():
            owner, _, rest = name.partition(".")
            if not (blind and owner.startswith("model")):
                saved[f"{owner}.tracker.{rest}" if owner in ("actor", "average") else name] = array
        return saved | {"stage_rounds": old["rounds"] * (not blind)}

    def _with_slopes(self, saved: Arrays) -> Arrays:
        """A checkpoint whose critic has only values gets new slopes, with inputs that are standardised alike."""
        team.copy_leader(self._imagination.critic.tensors().values())
        new = {name: array for name, array in to_arrays(self._tensors()).items() if name.startswith("slope")}
        buffers = dict(self._imagination.critic.networks["critic"].named_buffers())
        new["stage_rounds"] = saved["stage_rounds"].clip(max=self._settings.warmup_rounds)  # the policy ramps up anew
        return saved | new | {f"slope.{name}": saved[f"critic.{name}"] for name in buffers}

    def _enter(self, index: int, saved: Arrays | None = None) -> None:
        self._course.enter(index)
        self.average.stage = index
        self._imagination.begin_stage(self._course.stage)
        torch.set_num_threads(self._threads)  # only now: Numba, which makes the terrain, resets OpenMP's count
        self._report, steps = self._collector.call("enter", to_arrays(self.method.state_dict()), saved)
        load_arrays(self._imagination.model.state_dict(), self._report.model)
        self._budget.steps += 0 if saved and self._budget.steps else steps  # only a resumption is spared its refill

    def _tensors(self) -> dict[str, torch.Tensor]:
        tensors = self.method.state_dict(prefix="actor.") | self.average.state_dict(prefix="average.")
        tensors |= self._imagination.critic.tensors()
        for name, optimizer in self._imagination.optimizers.items():
            tensors |= optimizer.named_state(f"{name}_optimizer")
        return tensors


@torch.no_grad()
def _follow(averages: Iterable[torch.Tensor], weights: Iterable[Any], decay: float) -> None:
    for average, weight in zip(averages, weights, strict=True):
        average.lerp_(torch.as_tensor(weight), 1 - decay)
