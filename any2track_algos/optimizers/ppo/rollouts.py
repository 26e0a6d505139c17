"""Gathering experience with Stable-Baselines3's own loop, which bootstraps time limits and estimates advantages."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from any2track_algos.common import team
from any2track_algos.common.device import torch_device
from any2track_algos.common.sb3 import SB3Env
from any2track_algos.common.shared_run import pool_failures
from any2track_algos.common.threads import torch_threads
from any2track_algos.optimizers.ppo.settings import RolloutSettings

_SAMPLE_STEPS, _SAMPLE_SIZE = 32, 16384


def sb3_arguments(envs: VectorEnv, settings: RolloutSettings) -> dict[str, Any]:
    return {
        "n_steps": settings.rollout_steps,
        "batch_size": settings.rollout_steps * -(-envs.num_envs // settings.minibatches),
        "n_epochs": settings.epochs,
        "gamma": settings.discount,
        "gae_lambda": settings.gae_lambda,
        "clip_range": settings.clip_range,
        "ent_coef": settings.entropy_weight,
        "device": torch_device(settings.device),
    }


def run_round(model: OnPolicyAlgorithm) -> dict[str, float]:
    """One rollout and the model's `train`. Returns what that logged."""
    model.set_logger(logger := Logger(None, []))
    with torch_threads(1):
        model.learn(model.n_steps * model.n_envs, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
    return {name.removeprefix("train/"): value for name, value in logger.name_to_value.items()}


def end_round(envs: Any, kl: float) -> float:
    """Agree with the team on where episodes start, and return how far the policy moved in everyone's eyes."""
    pool_failures(envs.unwrapped.episodes.sampler)
    return float(team.total(kl)) / team.size()


def sample_observations(envs: VectorEnv, noise: float, act: Callable[[Any], Any] = lambda _: 0) -> list[Any]:
    """A few steps of every robot under noisy actions, to standardise inputs by."""
    steps = [envs.reset()[0]]
    for _ in range(_SAMPLE_STEPS):
        actions = torch.randn(envs.action_space.shape or ()).numpy() * noise + act(steps[-1])
        steps.append(envs.step(np.tanh(actions))[0])
    return steps[:: -max(_SAMPLE_STEPS * envs.num_envs // _SAMPLE_SIZE, 1)]


class RecordingEnv(SB3Env):
    """Tells `record` each observation, and which robots start an episode with it."""

    def __init__(self, envs: VectorEnv, record: Callable[[Any, np.ndarray], None]) -> None:
        super().__init__(envs, squash=True)
        self._record = record

    def reset(self) -> Any:
        self._record(observations := super().reset(), np.ones(self.num_envs, bool))
        return observations

    def step_wait(self) -> Any:
        result = observations, _, ended, _ = super().step_wait()
        self._record(observations, ended)
        return result
