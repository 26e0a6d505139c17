"""The policy's and the critic's networks, and what they see."""

import torch
from torch import Tensor, nn

from any2track_algos.common.layout import VALUE, Layout
from any2track_algos.common.mirrored import MirroredMlp
from any2track_algos.common.networks import OUTPUT_SCALE
from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_envs.config import Task
from any2track_envs.state import Array
from any2track_envs.task.observations import OBSERVATIONS, PRIVILEGED_OBSERVATIONS, Observer, View


class ActorCritic(nn.Module):
    def __init__(self, task: Task, settings: BpttSettings) -> None:
        super().__init__()
        self.observe = Observer(task.observations, OBSERVATIONS)
        self._observe_privileged = Observer(task.privileged_observations, PRIVILEGED_OBSERVATIONS)
        layout = Layout.of(task)
        self.actor = MirroredMlp(
            layout.observations.halves, settings.policy_widths, layout.actions.halves, OUTPUT_SCALE
        )
        known = layout.observations + layout.privileged
        self.critic = MirroredMlp(known.halves, settings.critic_widths, VALUE.halves, OUTPUT_SCALE)

    def act(self, observations: Tensor) -> Tensor:
        return torch.tanh(self.actor(observations))

    def critic_inputs(self, observations: Tensor, view: View) -> Array:
        return torch.cat([observations, self._observe_privileged(view)], dim=1)

    def value_logit(self, critic_inputs: Tensor) -> Tensor:
        """Logit of the return to come, as a share of the best. Unbounded, a value could chase its own estimate away."""
        return self.critic(critic_inputs)[:, 0]
