"""Stable-Baselines3's PPO, with an update that has room for a method's own losses."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from gymnasium.vector import VectorEnv
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import DictRolloutBuffer
from torch import Tensor, nn

from any2track_algos.common.experience import Experience
from any2track_algos.common.soap import Soap
from any2track_algos.method import Method
from any2track_algos.optimizers.ppo.policy import AsymmetricPolicy, Observations
from any2track_algos.optimizers.ppo.rollouts import RolloutEnv, sb3_arguments
from any2track_algos.optimizers.ppo.settings import PpoSettings

_LARGEST_LOG_RATIO = 10.0  # beyond this, exp would swamp the batch


class Minibatch(NamedTuple):
    observations: Observations
    robots: Tensor
    steps: Tensor  # in the policy's `experience`
    embeddings: Tensor | None  # as they were in the rollout
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


def parameters_of(modules: Iterable[nn.Module]) -> list[Tensor]:
    return list(nn.ModuleList(modules).parameters())


class SharedPpo(PPO):
    """The learner sets both rates before each round. At a `policy_rate` of 0, only the critic learns."""

    policy: AsymmetricPolicy  # type: ignore[assignment]
    rollout_buffer: DictRolloutBuffer

    def __init__(self, envs: VectorEnv, method: Method, settings: PpoSettings) -> None:
        arguments = sb3_arguments(envs, settings) | {"batch_size": settings.rollout_steps}  # unused here
        kwargs = {"method": method, "settings": settings}
        super().__init__(AsymmetricPolicy, RolloutEnv(envs), policy_kwargs=kwargs, **arguments)  # type: ignore[arg-type]
        self._settings, self.policy_rate, self.critic_rate = settings, 0.0, 0.0
        self.optimizers: dict[str, Soap] = {}

    def begin_stage(self, envs: VectorEnv, seed: int, experience: Experience, trained: Sequence[nn.Module]) -> None:
        self.policy.experience = experience
        self.set_env(env := RolloutEnv(envs, self.policy.remember))
        env.seed(seed)
        groups = {
            "policy": [*parameters_of(trained), self.policy.log_std],
            "critic": parameters_of([self.policy.critic]),
        }
        self.optimizers = {name: Soap(group, 0.9, self._settings.soap) for name, group in groups.items() if trained}
        self._embedding_learns = True  # until the first update shows otherwise

    def train(self) -> None:
        self.policy.set_training_mode(True)
        for epoch in range(self.n_epochs if self.optimizers else 0):
            for batch in self.minibatches():
                self.optimizers["critic"].minimise(loss := self.value_loss(batch), self.critic_rate)
                measures = {"value_loss": loss}
                if self.policy_rate:
                    loss, terms = self.policy_loss(batch)
                    self.optimizers["policy"].minimise(loss, self.policy_rate)
                    measures |= terms
                if epoch == self.n_epochs - 1:
                    for name, value in measures.items():
                        self.logger.record_mean(name, value.item())
        self.logger.record("policy_rate", self.policy_rate)
        self.logger.record("action_noise", self.policy.log_std.exp().mean().item())
        self.policy.embeddings.clear()

    def minibatches(self) -> Iterator[Minibatch]:
        """Each holds the whole rollouts of some robots, so that their histories overlap and are encoded once."""
        buffer, embeddings = self.rollout_buffer, self.policy.embeddings
        steps = self.policy.experience.steps - 1 - torch.arange(self.n_steps, 0, -1)
        for robots in torch.randperm(self.n_envs).tensor_split(min(self._settings.minibatches, self.n_envs)):

            def rows(values: Any, robots: Tensor = robots) -> Tensor:
                return torch.as_tensor(values).index_select(1, robots).flatten(0, 1)

            yield Minibatch(
                {key: rows(values) for key, values in buffer.observations.items()},
                robots.repeat(len(steps)),
                steps.repeat_interleave(len(robots)),
                torch.cat([step[robots] for step in embeddings]) if embeddings else None,
                *map(rows, (buffer.actions, buffer.log_probs, buffer.advantages, buffer.returns)),
            )

    def policy_loss(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        """The clipped surrogate with the method's own terms, and values to log."""
        policy, clip = self.policy, self._settings.clip_range
        moments, embedding = policy.moments(batch.observations, batch.robots, batch.steps), batch.embeddings
        if self._embedding_learns:
            embedding = policy.method.embed(moments)
            self._embedding_learns = embedding is not None and embedding.requires_grad
        log_probs = policy.distribution(batch.observations, embedding).log_prob(batch.actions).sum(1)
        log_ratio = (log_probs - batch.log_probs).clamp(max=_LARGEST_LOG_RATIO)
        ratio = log_ratio.exp()
        advantages = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std() + 1e-8)
        surrogate = torch.min(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()
        own = policy.method.losses(moments, embedding)
        loss = sum(own.values(), -surrogate - self.ent_coef * policy.log_std.sum())
        return loss, own | {"kl": (ratio - 1 - log_ratio).mean()}

    def value_loss(self, batch: Minibatch) -> Tensor:
        return nn.functional.mse_loss(self.policy.predict_values(batch.observations)[:, 0], batch.returns)
