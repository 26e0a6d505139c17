"""Improving the policy inside the world model."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding as take_rows
from torch.nn.functional import softshrink

from any2track_algos.common.at_rest import weights_at_rest
from any2track_algos.common.course import parameters_of
from any2track_algos.common.device import constant, rough_products, to_device
from any2track_algos.common.graphs import Graphed
from any2track_algos.common.soap import Soap
from any2track_algos.method import Method, Stage
from any2track_algos.optimizers.bptt.circumstances import Ground, Journey
from any2track_algos.optimizers.bptt.critic import Critic
from any2track_algos.optimizers.bptt.drift import Drift
from any2track_algos.optimizers.bptt.replay import Starts
from any2track_algos.optimizers.bptt.senses import Past, Recall, Senses
from any2track_algos.optimizers.bptt.tensor_state import TensorReference, TensorState
from any2track_algos.optimizers.bptt.world_model import STATE_UNITS, ExtraInputs, WorldModel
from any2track_envs.config import Config
from any2track_envs.motion.library import Library
from any2track_envs.robot import CONTROL_DT
from any2track_envs.task.actions import ActionMap
from any2track_envs.task.errors import height_error
from any2track_envs.task.observations import MAX_LOOKAHEAD
from any2track_envs.task.rewards import Scorer, Step
from any2track_envs.world.terrain import Terrain

_TRAINED_ACTION_SPREAD = 0.3
_SURVIVAL_SHARPNESS = 50  # per m
_FREE_OUTPUT, _SATURATION_COST = 1.5, 0.03
_GRADIENT_CAP = 3.0  # times the batch's median
_CRITIC_STRIDE = 4  # neighbouring steps teach the critic little more than one of them does
_LEAST_SHARE = 1e-12  # a step long after a fall has none


class Rollout(NamedTuple):
    rewards: Tensor  # (horizon, N), 1 for a perfect step
    survival: Tensor  # (horizon, N), a soft 0 where the episode would end
    saturation: Tensor  # (horizon, N), how far the actions are pressed into their bounds
    robots: list[TensorState]  # horizon + 1
    critic_inputs: list[Tensor]  # of the steps that teach it, then of the last
    losses: dict[str, Tensor]  # the method's own


class Imagination:
    def __init__(self, method: Method, library: Library, config: Config, device: torch.device) -> None:
        self._method, self._library, self._config, self._settings = method, library, config, method.settings
        self._horizon = max(self._settings.horizon, 2)
        # The steps that teach the critic. No gradient reaches step 0.
        self._taught = range(1, self._horizon, _CRITIC_STRIDE)
        self.critic = Critic(method.layout.observations + method.layout.privileged, self._settings, device)
        self.model = WorldModel(self._settings.model_widths, ExtraInputs.of(config, method)).requires_grad_(False)
        self.model.to(device)
        with warnings.catch_warnings(action="ignore"):  # that a mapped table is read-only
            self._device, self._table = device, torch.from_numpy(library.table).to(device)
        self.optimizers = dict(self.critic.optimizers)
        self._to_targets, self._score = ActionMap(config), Scorer(config.rewards)
        self._best_reward = CONTROL_DT * sum(term.weight for term in config.rewards.values() if term.scale)

    def begin_stage(self, stage: Stage) -> None:
        self._world = self._config if stage.disturbed else self._config.undisturbed()
        self._ground = Ground(Terrain(self._world), self._device) if self._world.terrain_height else None
        self._embedding_tells_model = stage.encoder is not None
        self.optimizers["actor"] = Soap(parameters_of(stage.policy), 0.9)
        self._gradients = Graphed(self._differentiate, self._device)

    def fit_inputs(self, starts: Starts) -> Tensor:
        """Standardise the networks' inputs by a sample of real moments, and return what the tracker sees of it."""
        # An untrained policy barely acts. Scaled by that, the last action would be a loop that is easy to set ringing.
        starts = to_device(self._looking_ahead(starts, 0), self._device)
        last_actions = _TRAINED_ACTION_SPREAD * torch.randn_like(starts.last_actions)
        senses, drift = Senses(self._config, starts), starts.circumstances.drift
        view = senses.view(TensorState(starts.states), last_actions, self._references(starts), lambda: drift)
        observations, privileged = senses.observe(view), senses.observe_privileged(view)
        seen, _ = self._method.layout.split(observations)
        self._method.fit_inputs(observations, privileged)
        self.critic.fit_inputs(torch.cat([seen, privileged], dim=1))
        return seen

    def improve(self, starts: Starts, past: Past, rate: float, discount: float) -> dict[str, Tensor]:
        """Take one step for the policy, up the imagined return, and one for the critic, towards it."""
        gradients, measures = self._gradients(self._looking_ahead(starts, self._horizon), past, discount)
        for name, gradient in gradients.items():
            self.optimizers[name].step(gradient, rate)
        return measures

    @rough_products()
    def _differentiate(
        self, starts: Starts, past: Past, discount: Tensor
    ) -> tuple[dict[str, Sequence[Tensor]], dict[str, Tensor]]:
        rollout, horizon = self._roll_out(starts, past), self._horizon
        returns = [self.critic.value(rollout.critic_inputs[-1]) / (1 - discount)]
        for reward, survival in zip(rollout.rewards.unbind()[::-1], rollout.survival.unbind()[::-1], strict=True):
            returns.insert(0, survival * reward.addcmul(returns[0], discount))
        # Past a fall, imagination is nonsense, so those steps do not count.
        survival = rollout.survival.detach()
        alive = torch.cat([torch.ones_like(survival[:1]), survival[:-1].cumprod(0)])
        # A saturated tanh passes no gradient, so without this an action that an early, poor model threw there stays.
        saturation = _SATURATION_COST * (alive * rollout.saturation).mean()
        loss = saturation - returns[0].mean() / horizon
        # That loss's derivative by the return from each step on, which is negative.
        shares = (alive * discount ** torch.arange(horizon, device=self._device)[:, None] / -alive.numel())[..., None]
        beyond = shares[-1] * self.critic.slope(rollout.critic_inputs[-1], rollout.robots[-1])
        with _steered(rollout.robots[1:], beyond) as on_states:
            gradients = {"actor": self.optimizers["actor"].gradients(sum(rollout.losses.values(), loss))}

        taught = self._taught
        critics, critic_loss = self.critic.learn(
            torch.cat(rollout.critic_inputs[:-1]).detach(),
            TensorState(torch.cat([rollout.robots[t].vector for t in taught]).detach()),
            values=((1 - discount) * torch.cat([returns[t] for t in taught]).detach()).clamp(0, 1),
            slopes=torch.cat([on_states[t - 1] / (shares[t - 1] - _LEAST_SHARE) for t in taught]),
            alive=torch.cat([alive[t - 1 : t + 1] for t in taught], dim=1),
        )
        measures = {"imagined_reward": (alive * rollout.rewards).sum() / alive.sum(), "critic_loss": critic_loss}
        return gradients | critics, {name: value.detach() for name, value in (rollout.losses | measures).items()}

    @weights_at_rest()
    def _roll_out(self, starts: Starts, past: Past) -> Rollout:
        horizon, method, senses = self._horizon, self._method, Senses(self._world, starts)
        references, recall = self._references(starts), Recall(method, senses, past)
        noise = self._settings.imagination_noise * torch.randn(horizon, *starts.last_actions.shape, device=self._device)
        robots, actions = [TensorState(starts.states)], [starts.last_actions]
        targets, outputs, critic_inputs = [self._to_targets(actions[0], references[0])], [], []
        drift = Drift(starts, robots, references)
        for t in range(horizon):
            view = senses.view(robots[-1], actions[-1], references[t:], partial(drift.at, t))
            seen, _ = method.layout.split(senses.observe(view))
            embedding = recall(seen, view)
            if t == 0:
                told = embedding if self._embedding_tells_model else None
                journey = Journey(self.model, starts.circumstances, self._ground, told)
            if t in self._taught:  # not under no_grad, which would leave the cached pose and drift without gradients
                critic_inputs.append(torch.cat([seen, senses.observe_privileged(view)], dim=1))
            outputs.append(method(seen, embedding))
            actions.append(torch.tanh(outputs[-1]) + noise[t])
            targets.append(self._to_targets(actions[-1], references[t + 1]))
            robots.append(TensorState(journey(robots[-1], targets[-1])))
        # The critic gives the state's slope apart. Only the drift, which is no part of the state, takes the value's.
        last = TensorState(robots[-1].vector.detach())
        view = senses.view(last, actions[-1].detach(), references[horizon:], partial(drift.at, horizon))
        seen, _ = method.layout.split(senses.observe(view))
        critic_inputs.append(torch.cat([seen, senses.observe_privileged(view)], dim=1))

        # Every step is scored in one call.
        step = Step(
            robot=TensorState.join(robots[1:]),
            reference=TensorReference(torch.cat([frame.vector for frame in references[1 : horizon + 1]])),
            action=torch.cat(actions[1:]),
            last_action=torch.cat(actions[:-1]),
            target=torch.cat(targets[1:]),
            last_target=torch.cat(targets[:-1]),
            last_joint_vel=torch.cat([robot.joint_vel for robot in robots[:-1]]),
            drift=drift.after_each_step,
        )
        rewards = self._score(step).sum(1) / self._best_reward
        saturation = softshrink(torch.stack(outputs), _FREE_OUTPUT).abs().sum(2)
        survival = self._survival(step).view(horizon, -1)
        return Rollout(rewards.view(horizon, -1), survival, saturation, robots, critic_inputs, recall.losses)

    def _survival(self, step: Step) -> Tensor:
        """The height rule made smooth. A falling robot breaks it long before the rule on link errors."""
        margin = self._config.max_height_error - height_error(step.robot, step.reference)
        return torch.sigmoid(_SURVIVAL_SHARPNESS * margin)

    def _looking_ahead(self, starts: Starts, steps: int) -> Starts:
        """With the rows (frames, N) of all references that so many steps can see."""
        return starts._replace(rows=self._library.ahead(starts.rows, np.arange(steps + MAX_LOOKAHEAD + 1)[:, None]))

    def _references(self, starts: Starts) -> list[TensorReference]:
        return [TensorReference(frame) for frame in take_rows(starts.rows, self._table)]


@contextmanager
def _steered(robots: Sequence[TensorState], last: Tensor) -> Iterator[dict[int, Tensor]]:
    """During a backward pass, the last state's gradient is `last`, and each is capped. Yields them, by index."""
    gradients: dict[int, Tensor] = {}

    def steer(index: int, gradient: Tensor) -> Tensor:
        gradients[index] = _cap_outliers(last if index == len(robots) - 1 else gradient)
        return gradients[index]

    with ExitStack() as hooks:
        for index, robot in enumerate(robots):
            hooks.enter_context(robot.vector.register_hook(partial(steer, index)))
        yield gradients


def _cap_outliers(gradient: Tensor) -> Tensor:
    """Near a fall a few windows have huge gradients, which would drown the rest of the batch."""
    norms = torch.linalg.vector_norm(gradient * constant(STATE_UNITS, gradient), dim=1, keepdim=True) + 1e-20
    median = norms.median(0).values  # without an axis, a GPU would sort
    return gradient * (_GRADIENT_CAP * median / norms).clamp(max=1)
