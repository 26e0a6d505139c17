"""Improving the policy inside the world model."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus, softshrink

from any2track_algos.common.soap import Soap
from any2track_algos.optimizers.bptt.actor import ActorCritic
from any2track_algos.optimizers.bptt.replay import Starts
from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_algos.optimizers.bptt.tensor_state import TensorReference, TensorState
from any2track_algos.optimizers.bptt.world_model import STATE_UNITS, WorldModel
from any2track_envs.config import Config
from any2track_envs.motion.library import Library
from any2track_envs.robot import CONTROL_DT
from any2track_envs.task.actions import ActionMap
from any2track_envs.task.errors import height_error
from any2track_envs.task.observations import MAX_LOOKAHEAD, View
from any2track_envs.task.rewards import Scorer, Step

_TRAINED_ACTION_SPREAD = 0.3
_SURVIVAL_SHARPNESS = 50  # per m
_FREE_OUTPUT, _SATURATION_COST = 1.5, 0.03
_GRADIENT_CAP = 3.0  # times the batch's median
_CRITIC_STRIDE = 4  # neighbouring steps teach the critic little more than one of them does


class Rollout(NamedTuple):
    rewards: Tensor  # (horizon, N), 1 for a perfect step
    survival: Tensor  # (horizon, N), a soft 0 where the episode would end
    saturation: Tensor  # (horizon, N), how far the actions are pressed into their bounds
    critic_inputs: list[Tensor]  # of every fourth step
    final_value: Tensor  # as a share of the best return


class Imagination:
    def __init__(self, library: Library, config: Config, settings: BpttSettings) -> None:
        self.agent = ActorCritic(config, settings)
        self.model = WorldModel(settings.model_widths).requires_grad_(False)
        self.optimizers = {
            "actor": Soap(self.agent.actor.parameters(), 0.9),
            "critic": Soap(self.agent.critic.parameters(), 0.9),
        }
        self._library, self._config, self._settings = library, config, settings
        self._to_targets, self._score = ActionMap(config), Scorer(config.rewards)
        self._best_reward = CONTROL_DT * sum(term.weight for term in config.rewards.values() if term.scale)

    def fit_inputs(self, starts: Starts) -> Tensor:
        """Standardise the networks' inputs by a sample of real moments, and return its observations."""
        # An untrained policy barely acts. Scaled by that, the last action would be a loop that is easy to set ringing.
        last_actions = _TRAINED_ACTION_SPREAD * torch.randn(starts.last_actions.shape)
        view = self._view(TensorState(torch.from_numpy(starts.states)), last_actions, self._references(starts, 0))
        observations = self.agent.observe(view)
        self.agent.actor.fit_inputs(observations)
        self.agent.critic.fit_inputs(self.agent.critic_inputs(observations, view))
        return observations

    def improve(self, starts: Starts, rate: float, discount: float) -> dict[str, float]:
        """Take one step for the policy, up the imagined return, and one for the critic, towards it."""
        rollout = self.roll_out(starts)
        returns = [rollout.final_value / (1 - discount)]
        for reward, survival in zip(rollout.rewards.unbind()[::-1], rollout.survival.unbind()[::-1], strict=True):
            returns.insert(0, survival * reward.add(returns[0], alpha=discount))
        # Past a fall, imagination is nonsense, so those steps do not count.
        survival = rollout.survival.detach()
        alive = torch.cat([torch.ones_like(survival[:1]), survival[:-1].cumprod(0)])
        # A saturated tanh passes no gradient, so without this an action that an early, poor model threw there stays.
        saturation = _SATURATION_COST * (alive * rollout.saturation).mean()
        self.optimizers["actor"].minimise(saturation - returns[0].mean() / self._settings.horizon, rate)

        targets = ((1 - discount) * torch.cat(returns[:-1:_CRITIC_STRIDE]).detach()).clamp(0, 1)
        logits, weights = self.agent.value_logit(torch.cat(rollout.critic_inputs)), alive[::_CRITIC_STRIDE].flatten()
        # Cross-entropy, written out: its gradient does not vanish when the critic is confidently wrong.
        self.optimizers["critic"].minimise((weights * (softplus(logits) - targets * logits)).mean(), rate)
        return {
            "imagined_reward": ((alive * rollout.rewards).sum() / alive.sum()).item(),
            "critic_loss": (weights * (logits.sigmoid() - targets).square()).mean().item(),
        }

    def roll_out(self, starts: Starts) -> Rollout:
        horizon, agent = self._settings.horizon, self.agent
        references = self._references(starts, horizon)
        noise = self._settings.imagination_noise * torch.randn(horizon, *starts.last_actions.shape)
        robots, actions = [TensorState(torch.from_numpy(starts.states))], [torch.from_numpy(starts.last_actions)]
        targets, outputs, critic_inputs = [self._to_targets(actions[0], references[0])], [], []
        for t in range(horizon):
            view = self._view(robots[-1], actions[-1], references[t:])
            observations = agent.observe(view)
            if t % _CRITIC_STRIDE == 0:
                with torch.no_grad():
                    critic_inputs.append(agent.critic_inputs(observations, view))
            outputs.append(agent.actor(observations))
            actions.append(torch.tanh(outputs[-1]) + noise[t])
            targets.append(self._to_targets(actions[-1], references[t + 1]))
            robots.append(TensorState(self.model(robots[-1], targets[-1])))
            robots[-1].vector.register_hook(_cap_outliers)
        # Detached, or the policy would learn to please the critic through its last-action input.
        view = self._view(robots[-1], actions[-1].detach(), references[horizon:])
        final_value = agent.value_logit(agent.critic_inputs(agent.observe(view), view)).sigmoid()

        # Every step is scored in one call.
        step = Step(
            robot=TensorState.join(robots[1:]),
            reference=TensorReference(torch.cat([frame.vector for frame in references[1 : horizon + 1]])),
            action=torch.cat(actions[1:]),
            last_action=torch.cat(actions[:-1]),
            target=torch.cat(targets[1:]),
            last_target=torch.cat(targets[:-1]),
            last_joint_vel=torch.cat([robot.joint_vel for robot in robots[:-1]]),
        )
        rewards = self._score(step).sum(1) / self._best_reward
        saturation = softshrink(torch.stack(outputs), _FREE_OUTPUT).abs().sum(2)
        survival = self._survival(step).view(horizon, -1)
        return Rollout(rewards.view(horizon, -1), survival, saturation, critic_inputs, final_value)

    def _survival(self, step: Step) -> Tensor:
        """The height rule made smooth. A falling robot breaks it long before the rule on link errors."""
        margin = self._config.max_height_error - height_error(step.robot, step.reference)
        return torch.sigmoid(_SURVIVAL_SHARPNESS * margin)

    def _references(self, starts: Starts, steps: int) -> list[TensorReference]:
        rows = self._library.ahead(starts.rows, np.arange(steps + MAX_LOOKAHEAD + 1)[:, None])
        return [TensorReference(frame) for frame in torch.from_numpy(self._library.table[rows])]

    def _view(self, robot: TensorState, last_action: Tensor, references: list[TensorReference]) -> View:
        return View(robot, last_action, self._to_targets(last_action, references[0]), references.__getitem__)


def _cap_outliers(gradient: Tensor) -> Tensor:
    """Near a fall a few windows have huge gradients, which would drown the rest of the batch."""
    norms = torch.linalg.vector_norm(gradient * STATE_UNITS, dim=1, keepdim=True) + 1e-20
    return gradient * (_GRADIENT_CAP * norms.median() / norms).clamp(max=1)
