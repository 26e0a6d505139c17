"""A `Method` and a privileged critic, as one Stable-Baselines3 policy."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor, nn
from torch.distributions import Normal

from any2track_algos.common.device import to_device
from any2track_algos.common.experience import Experience
from any2track_algos.common.history import NO_HISTORY
from any2track_algos.common.layout import VALUE
from any2track_algos.common.networks import trunk
from any2track_algos.common.threads import thread_count, thread_pool
from any2track_algos.method import Method, Moments
from any2track_algos.optimizers.ppo.settings import PpoSettings

Observations = dict[str, Tensor]

_PIECE_SIZE = 128  # robots that one thread acts for at a time; the histories of more would not fit the cache
_VALUE_SCALE = 10.0  # returns are of this order


class AsymmetricPolicy(BasePolicy):
    """The critic is the same for every method: it sees the observation and the privileged values, and no history."""

    experience: Experience

    def __init__(self, *spaces_and_schedule: Any, use_sde: bool, method: Method, settings: PpoSettings) -> None:
        super().__init__(*spaces_and_schedule[:2])
        self.method, layout = method, method.layout
        known = layout.observations + layout.privileged
        self.critic = trunk(known, settings.critic_widths, VALUE, method.settings.mirrored)
        self.log_std = nn.Parameter(torch.full((layout.actions.size,), settings.action_noise).log())
        self.embeddings: list[Tensor] = []  # of each step of the rollout
        self.pool = thread_pool(thread_count() if method.stateless and settings.device == "cpu" else 1)

    def remember(self, observations: dict[str, np.ndarray], starting: np.ndarray) -> None:
        _, frames = self.method.layout.split(observations["policy"])
        frames, privileged = to_device((frames, observations["privileged"]), self.method.device)
        privileged = self.method.standardise_privileged(privileged)
        self.experience.add(self.method.standardise_frames(frames), privileged, starting)

    def forward(self, observations: Observations) -> tuple[Tensor, Tensor, Tensor]:
        """Sample actions for the step that was last remembered."""

        everyone = torch.arange(len(observations["policy"]), device=self.method.device)
        size = _PIECE_SIZE if everyone.is_cpu else len(everyone)

        @torch.no_grad()
        def judge(first: int) -> tuple[Tensor, Tensor, Tensor | None]:
            piece = {key: values[first : first + size] for key, values in observations.items()}
            robots = everyone[first : first + size]
            moments = self.moments(piece, robots, torch.full_like(robots, self.experience.steps - 1))
            embedding = self.method.embed_fairly(moments)
            return self.method(moments.observations, embedding), self.predict_values(piece), embedding

        pieces = range(0, len(everyone), size)
        means, values, embeddings = zip(*(self.pool.map if len(pieces) > 1 else map)(judge, pieces), strict=True)
        self.embeddings += [] if embeddings[0] is None else [torch.cat(embeddings)]
        distribution = self.distribution(torch.cat(means))
        actions = distribution.sample()
        return actions, torch.cat(values), distribution.log_prob(actions).sum(1)

    def embedding_learns(self) -> bool:
        """Whether a module that is not frozen shapes the embedding. If not, the rollout's can be used again."""
        layout, first = self.method.layout, torch.zeros(1, dtype=torch.int64)
        blank = {"policy": torch.zeros(1, layout.size), "privileged": torch.zeros(1, layout.privileged.size)}
        embedding = self.method.embed_fairly(self.moments(*to_device((blank, first, first), self.method.device)))
        return embedding is not None and embedding.requires_grad

    def moments(self, observations: Observations, robots: Tensor, steps: Tensor) -> Moments:
        history = self.experience.history(robots, steps) if self.method.has_history else NO_HISTORY
        privileged = self.method.standardise_privileged(observations["privileged"])
        seen, _ = self.method.layout.split(observations["policy"])
        return Moments(seen, history, privileged)

    def distribution(self, mean: Tensor) -> Normal:
        return Normal(mean, self.log_std.exp(), validate_args=False)

    def critic_inputs(self, observations: Observations) -> Tensor:
        seen, _ = self.method.layout.split(observations["policy"])
        return torch.cat([seen, observations["privileged"]], dim=1)

    def predict_values(self, observations: Observations) -> Tensor:
        return _VALUE_SCALE * self.critic(self.critic_inputs(observations))

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        raise NotImplementedError("this policy's history lives in the learner; use load_policy on the run")
