"""The policy's and the critic's networks, and what they see."""

import numpy as np
import torch
from torch import Tensor, nn

from any2track_algos.common.mirrored import MirroredMlp
from any2track_algos.common.symmetry import Halves
from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_algos.optimizers.bptt.world_model import random_states
from any2track_envs.config import Task
from any2track_envs.robot import NUM_JOINTS, mirror_joints
from any2track_envs.state import Array, Reference, State, mirror_states, with_feet_height
from any2track_envs.task.observations import MAX_LOOKAHEAD, OBSERVATIONS, PRIVILEGED_OBSERVATIONS, Observer, View

_OUTPUT_SCALE = 0.2  # at full scale, the first updates throw actions and values against their bounds


class ActorCritic(nn.Module):
    def __init__(self, task: Task, settings: BpttSettings) -> None:
        super().__init__()
        self.observe = Observer(task.observations, OBSERVATIONS)
        self._observe_privileged = Observer(task.privileged_observations, PRIVILEGED_OBSERVATIONS)
        views = _mirrored_views()
        seen = [self.observe.parts(view) for view in views]
        known = [parts + self._observe_privileged.parts(view) for parts, view in zip(seen, views, strict=True)]
        actions = Halves.between(*([view.last_action] for view in views))
        unchanged = Halves.between([np.ones((1, 1))], [np.ones((1, 1))])
        self.actor = MirroredMlp(Halves.between(*seen), settings.policy_widths, actions, _OUTPUT_SCALE)
        self.critic = MirroredMlp(Halves.between(*known), settings.critic_widths, unchanged, _OUTPUT_SCALE)

    def act(self, observations: Tensor) -> Tensor:
        return torch.tanh(self.actor(observations))

    def critic_inputs(self, observations: Tensor, view: View) -> Array:
        return torch.cat([observations, self._observe_privileged(view)], dim=1)

    def value_logit(self, critic_inputs: Tensor) -> Tensor:
        """Logit of the return to come, as a share of the best. Unbounded, a value could chase its own estimate away."""
        return self.critic(critic_inputs)[:, 0]


def _mirrored_views() -> tuple[View, View]:
    """A batch of random views and its mirror image."""
    rng = np.random.default_rng(0)
    robot, *frames = (random_states(rng) for _ in range(MAX_LOOKAHEAD + 2))
    action = rng.normal(size=(len(robot), NUM_JOINTS)).astype(np.float32)
    return (
        View(State(robot), action, lambda ahead: Reference(with_feet_height(frames[ahead]))),
        View(
            State(mirror_states(robot)),
            mirror_joints(action),
            lambda ahead: Reference(with_feet_height(mirror_states(frames[ahead]))),
        ),
    )
