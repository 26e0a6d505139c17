"""Taking a `Method` through its stages with PPO."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from any2track_algos.common import team
from any2track_algos.common.budget import Budget
from any2track_algos.common.course import Course
from any2track_algos.common.device import to_device
from any2track_algos.common.method_policy import deployed_tensors
from any2track_algos.common.networks import start_from
from any2track_algos.common.rounds import Learner
from any2track_algos.common.run_folder import Arrays
from any2track_algos.common.tensors import load_arrays, seed_everything, to_arrays
from any2track_algos.common.threads import thread_count, torch_threads
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.method import Method
from any2track_algos.optimizers.ppo.pace import adapted_rate, decay
from any2track_algos.optimizers.ppo.rollouts import end_round, run_round, sample_observations
from any2track_algos.optimizers.ppo.update import SharedPpo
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
        self.method = build()
        self._course = Course(self.method, settings.soap)
        self.model = SharedPpo(envs, self.method, settings)
        if saved:
            load_arrays(self.model.policy.state_dict(), saved)
            self._enter(self.method.stage)
            load_arrays(self._tensors(), saved)
            self._rounds, self._rate = int(saved["rounds"]), float(saved["rate"])
        else:
            self._calibrate()
            team.copy_leader(self.model.policy.state_dict().values())
            self._enter(0)

    @property
    def in_last_stage(self) -> bool:  # type: ignore[override]
        return self._course.in_last_stage

    def update(self) -> dict[str, float]:
        course, settings = self._course, self._settings
        if self._rounds and course.progress(self._budget) >= 1 and not course.in_last_stage:
            self._enter(self.method.stage + 1)
        self._rounds, progress = self._rounds + 1, course.progress(self._budget)
        self.model.rates["policy"] = decay(progress) * self._rate * (self._rounds > settings.critic_rounds)
        self.model.rates["critic"] = decay(progress) * settings.critic_rate
        measures = run_round(self.model)
        kl = end_round(self._stage_envs, measures.get("kl", 0))
        if "kl" in measures:
            self._rate = adapted_rate(self._rate, kl, settings, progress)
        # After the policy's update, so that the policy is judged on the embeddings that it acted on.
        with torch_threads(thread_count()):
            measures |= course.learn_from_replay(self.model.policy.experience, decay(progress))
        return measures | {"stage": self.method.stage + 1}

    def policy(self) -> Arrays:
        return to_arrays(deployed_tensors(self.method))

    def save(self) -> Arrays:
        return to_arrays(self._tensors()) | {"rounds": np.array(self._rounds), "rate": np.array(self._rate)}

    def close(self) -> None:
        self.model.policy.pool.shutdown()

    def _calibrate(self) -> None:
        """Standardise inputs once, under all disturbances. Later changes would move the policy behind PPO's back."""
        method, policy, seen = self.method, self.model.policy, self.method.layout.observations.size
        tracker = load_tracker(self._settings.init) if self._settings.init else None
        steps = sample_observations(
            self._envs, self._settings.action_noise, lambda now: tracker(now["policy"][:, :seen]) if tracker else 0
        )
        sample = {key: to_device(np.vstack([step[key] for step in steps]), method.device) for key in steps[0]}
        method.fit_inputs(sample["policy"], sample["privileged"])
        policy.critic.fit_inputs(policy.critic_inputs(sample))
        if tracker:
            start_from(method.tracker, tracker, sample["policy"][:, :seen])

    def _enter(self, index: int) -> None:
        course, self._rounds, self._rate = self._course, 0, self._settings.policy_rate
        course.enter(index)
        self._stage_envs = envs = self._envs if course.stage.disturbed else self._envs.undisturbed()
        experience = course.new_experience(self._settings.rollout_steps + 1)
        self.model.begin_stage(envs, int(self._rng.integers(2**31)), experience, course.stage.policy)

    def _tensors(self) -> dict[str, Tensor]:
        tensors = self.model.policy.state_dict()
        for name, optimizer in (self.model.optimizers | {"replay": self._course.replay_optimizer}).items():
            tensors |= optimizer.named_state(f"{name}_optimizer")
        return tensors
