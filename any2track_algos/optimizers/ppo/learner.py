"""Taking a `Method` through its stages with PPO."""

from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from any2track_algos.common.budget import Budget
from any2track_algos.common.experience import Experience
from any2track_algos.common.history import HISTORY_STEPS
from any2track_algos.common.method_policy import deployed_tensors
from any2track_algos.common.networks import start_from
from any2track_algos.common.rounds import Learner
from any2track_algos.common.run_folder import Arrays
from any2track_algos.common.soap import Soap
from any2track_algos.common.tensors import load_arrays, seed_everything, to_arrays
from any2track_algos.common.threads import thread_count, torch_threads
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.method import Method, Stage
from any2track_algos.optimizers.ppo.pace import adapted_rate, decay
from any2track_algos.optimizers.ppo.rollouts import run_round, sample_observations
from any2track_algos.optimizers.ppo.update import SharedPpo, parameters_of
from any2track_algos.planning import load_tracker


class PpoLearner(Learner):
    def __init__(
        self,
        build: Callable[[], Method],
        envs: TrainingEnvs,
        settings: Any,
        budget: Budget,
        seed: int,
        saved: Arrays | None,
    ) -> None:
        self._envs, self._settings, self._budget = envs, settings, budget
        self._rng = seed_everything(seed, budget.steps)
        self.method = method = build()
        self._stages = method.stages()
        self._ends = [0, *accumulate(stage.share / sum(s.share for s in self._stages) for stage in self._stages)]
        self.model = SharedPpo(envs, method, settings)
        if saved:
            load_arrays(self.model.policy.state_dict(), saved)
            self._enter(method.stage)
            load_arrays(self._tensors(), saved)
            self._rounds, self._rate = int(saved["rounds"]), float(saved["rate"])
        else:
            self._calibrate()
            self._enter(0)

    @property
    def in_last_stage(self) -> bool:  # type: ignore[override]
        return self.method.stage == len(self._stages) - 1

    def update(self) -> dict[str, float]:
        method, model, settings = self.method, self.model, self._settings
        if not self.in_last_stage and self._rounds and self._budget.spent >= self._ends[method.stage + 1]:
            self._enter(method.stage + 1)
        stage, (start, end) = self._stages[method.stage], self._ends[method.stage : method.stage + 2]
        progress = (self._budget.spent - start) / (end - start)
        self._rounds += 1
        model.rates["policy"] = decay(progress) * self._rate * (self._rounds > settings.critic_rounds)
        model.rates["critic"] = decay(progress) * settings.critic_rate
        measures = run_round(model)
        if "kl" in measures:
            self._rate = adapted_rate(self._rate, measures["kl"], settings, progress)
        # After the policy's update, so that the policy is judged on the embeddings that it acted on.
        if stage.replay and settings.replay_updates:
            measures["replay_loss"] = self._learn_from_replay(stage, decay(progress) * settings.replay_rate)
        return measures | {"stage": method.stage + 1}

    def policy(self) -> Arrays:
        return to_arrays(deployed_tensors(self.method))

    def save(self) -> Arrays:
        return to_arrays(self._tensors()) | {"rounds": np.array(self._rounds), "rate": np.array(self._rate)}

    def close(self) -> None:
        self.model.policy.pool.shutdown()

    def _learn_from_replay(self, stage: Stage, rate: float) -> float:
        self._train_only(stage.replay)
        with torch_threads(thread_count()):
            for _ in range(self._settings.replay_updates):
                loss = self.method.replay_loss(self.model.policy.experience)
                self._replay_optimizer.minimise(loss, rate)
        self._train_only(stage.policy)
        return loss.item()

    def _calibrate(self) -> None:
        """Standardise inputs once, under all disturbances. Later changes would move the policy behind PPO's back."""
        method, policy, seen = self.method, self.model.policy, self.method.layout.observations.size
        tracker = load_tracker(self._settings.init).network if self._settings.init else None
        steps = sample_observations(
            self._envs, self._settings.action_noise, lambda now: tracker(now["policy"][:, :seen]) if tracker else 0
        )
        sample = {key: torch.from_numpy(np.vstack([step[key] for step in steps])) for key in steps[0]}
        method.tracker.fit_inputs(sample["policy"][:, :seen])
        if method.has_history:
            method.standardise_frames.fit(sample["policy"][:, seen:])
        method.standardise_privileged.fit(sample["privileged"])
        policy.critic.fit_inputs(policy.critic_inputs(sample))
        if tracker:
            start_from(method.tracker, tracker, sample["policy"][:, :seen])

    def _enter(self, index: int) -> None:
        method, settings, stage = self.method, self._settings, self._stages[index]
        method.stage, self._rounds, self._rate = index, 0, settings.policy_rate
        kept = max(settings.rollout_steps + 1, settings.replay_size // settings.num_envs if stage.replay else 0)
        length = kept + (HISTORY_STEPS if method.has_history or stage.replay else 0)
        experience = Experience(settings.num_envs, length, method.layout.frame, method.layout.privileged.size)
        envs = self._envs if stage.disturbed else self._envs.undisturbed()
        self._train_only(stage.policy)
        self.model.begin_stage(envs, int(self._rng.integers(2**31)), experience, stage.policy)
        self._replay_optimizer = Soap(parameters_of(stage.replay), 0.9, settings.soap)

    def _train_only(self, modules: Iterable[nn.Module]) -> None:
        self.method.requires_grad_(False)
        for module in modules:
            module.requires_grad_(True)

    def _tensors(self) -> dict[str, Tensor]:
        tensors = self.model.policy.state_dict()
        for name, optimizer in (self.model.optimizers | {"replay": self._replay_optimizer}).items():
            tensors |= {f"{name}_optimizer.{key}": value for key, value in optimizer.state.items()}
        return tensors
