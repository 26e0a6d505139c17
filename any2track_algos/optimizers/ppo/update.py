"""Stable-Baselines3's PPO, with an update that has room for a method's own losses."""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import ceil
from operator import add
from typing import NamedTuple

import torch
from gymnasium.vector import VectorEnv
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import DictRolloutBuffer
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from any2track_algos.common import team
from any2track_algos.common.course import parameters_of
from any2track_algos.common.device import to_device
from any2track_algos.common.experience import Experience
from any2track_algos.common.sb3 import SB3Env
from any2track_algos.common.soap import Soap
from any2track_algos.method import Method
from any2track_algos.optimizers.ppo.policy import AsymmetricPolicy, Observations
from any2track_algos.optimizers.ppo.rollouts import RecordingEnv, sb3_arguments
from any2track_algos.optimizers.ppo.settings import PpoSettings

_LARGEST_LOG_RATIO = 10.0  # beyond this, exp would swamp the batch
_PIECE_SIZE = 800  # samples


class Rollout(NamedTuple):
    """(steps, robots, ...) each, under the names of Stable-Baselines3's buffer."""

    observations: Observations
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class Minibatch(NamedTuple):
    observations: Observations
    robots: Tensor
    steps: Tensor  # in the policy's `experience`
    embeddings: Tensor | None  # as they were in the rollout, where the policy's loss does not train them
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class SharedPpo(PPO):
    """The learner sets `rates` before each round. What has a rate of 0 does not learn."""

    policy: AsymmetricPolicy  # type: ignore[assignment]
    rollout_buffer: DictRolloutBuffer

    def __init__(self, envs: VectorEnv, method: Method, settings: PpoSettings) -> None:
        arguments = sb3_arguments(envs, settings) | {"batch_size": settings.rollout_steps}  # unused here
        kwargs = {"method": method, "settings": settings}
        super().__init__(AsymmetricPolicy, SB3Env(envs, squash=True), policy_kwargs=kwargs, **arguments)  # type: ignore[arg-type]
        self._settings, self.rates = settings, {"policy": 0.0, "critic": 0.0}
        self.optimizers: dict[str, Soap] = {}

    def begin_stage(self, envs: VectorEnv, seed: int, experience: Experience, trained: Sequence[nn.Module]) -> None:
        self.policy.experience = experience
        self.set_env(env := RecordingEnv(envs, self.policy.remember))
        env.seed(seed)
        groups = {
            "policy": [*parameters_of(trained), self.policy.log_std],
            "critic": parameters_of([self.policy.critic]),
        }
        self.optimizers = {
            name: Soap(group, 0.9, self._settings.soap, capped=True) for name, group in groups.items() if trained
        }
        self._embedding_learns = self.policy.embedding_learns()

    def train(self) -> None:
        self.policy.set_training_mode(True)
        losses = {"policy": self.policy_loss, "critic": self.value_loss}
        learning = [name for name in self.optimizers if self.rates[name]]
        rollout = self.rollout()

        def descend(job: tuple[str, Minibatch, float]) -> tuple[Sequence[Tensor], dict[str, Tensor]]:
            name, piece, share = job
            loss, measures = losses[name](piece)
            return self.optimizers[name].gradients(share * loss), measures

        def step(name: str, pieces: list[Sequence[Tensor]]) -> None:
            self.optimizers[name].step([reduce(add, parts) for parts in zip(*pieces, strict=True)], self.rates[name])

        for epoch in range(self.n_epochs if learning else 0):
            for batch in self.minibatches(rollout):
                total = sum(len(piece.actions) for piece in batch)
                jobs = [(name, piece, len(piece.actions) / total) for name in learning for piece in batch]
                gradients: dict[str, list[Sequence[Tensor]]] = {name: [] for name in learning}
                for (name, *_), (gradient, measures) in zip(jobs, self.policy.pool.map(descend, jobs), strict=True):
                    gradients[name].append(gradient)
                    for key, value in measures.items() if epoch == self.n_epochs - 1 else ():
                        self.logger.record_mean(key, value.item())
                # A team exchanges gradients in a fixed order.
                list((map if team.size() > 1 else self.policy.pool.map)(step, learning, gradients.values()))
        self.logger.record("policy_rate", self.rates["policy"])
        self.logger.record("action_noise", self.policy.log_std.exp().mean().item())
        self.policy.embeddings.clear()

    def minibatches(self, rollout: Rollout) -> Iterator[list[Minibatch]]:
        """Each is a list of pieces that fit the cache, and can be worked on side by side.

        A piece holds the whole rollouts of some robots, so that their histories overlap and are encoded once.
        """
        for robots in (
            torch.randperm(self.n_envs).to(self.device).tensor_split(min(self._settings.minibatches, self.n_envs))
        ):
            advantages = (rollout.advantages - rollout.advantages[:, robots].mean()) / (
                rollout.advantages[:, robots].std() + 1e-8
            )
            count = min(ceil(len(robots) * self.n_steps / _PIECE_SIZE), len(robots)) if robots.is_cpu else 1
            yield [self._piece(some, rollout._replace(advantages=advantages)) for some in robots.tensor_split(count)]

    def policy_loss(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        """The clipped surrogate with the method's own terms, and values to log."""
        policy, clip = self.policy, self._settings.clip_range
        moments = policy.moments(batch.observations, batch.robots, batch.steps)
        embedding = policy.method.embed_fairly(moments) if self._embedding_learns else batch.embeddings
        log_probs = policy.distribution(policy.method(moments.observations, embedding)).log_prob(batch.actions).sum(1)
        log_ratio = (log_probs - batch.log_probs).clamp(max=_LARGEST_LOG_RATIO)
        ratio = log_ratio.exp()
        surrogate = torch.min(ratio * batch.advantages, ratio.clamp(1 - clip, 1 + clip) * batch.advantages).mean()
        own = policy.method.losses(moments, embedding)
        loss = sum(own.values(), -surrogate - self.ent_coef * policy.log_std.sum())
        return loss, own | {"kl": (ratio - 1 - log_ratio).mean()}

    def value_loss(self, batch: Minibatch) -> tuple[Tensor, dict[str, Tensor]]:
        loss = nn.functional.mse_loss(self.policy.predict_values(batch.observations)[:, 0], batch.returns)
        return loss, {"value_loss": loss}

    def rollout(self) -> Rollout:
        return to_device(Rollout(*(getattr(self.rollout_buffer, name) for name in Rollout._fields)), self.device)

    def _piece(self, robots: Tensor, rollout: Rollout) -> Minibatch:
        observations, *outcomes = tree_map(lambda values: values.index_select(1, robots).flatten(0, 1), rollout)
        embeddings = [] if self._embedding_learns else self.policy.embeddings
        steps = self.policy.experience.steps - 1 - torch.arange(self.n_steps, 0, -1, device=self.device)
        return Minibatch(
            observations,
            robots.repeat(len(steps)),
            steps.repeat_interleave(len(robots)),
            torch.cat([step[robots] for step in embeddings]) if embeddings else None,
            *outcomes,
        )
