"""What lies beyond an imagined window: the return to come, and how the state at the window's end changes it.

A network that is fitted to returns has the wrong slopes. It sees hard motions end badly, and would draw the robot to
the poses of easy ones. So a second network learns the slopes themselves, from the gradients that flow back through
the windows (dual heuristic programming: Werbos, 1992).
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.linalg import cross
from torch.nn.functional import smooth_l1_loss, softplus

from any2track_algos.common.layout import VALUE, Features
from any2track_algos.common.networks import OUTPUT_SCALE, trunk
from any2track_algos.common.soap import Soap
from any2track_algos.optimizers.bptt.tensor_state import TensorState
from any2track_algos.optimizers.bptt.world_model import FREEDOMS, by_freedom, freedom_features

# Typical slopes of the return, in perfect steps for a unit of each freedom.
_UNITS = by_freedom(ang_vel=0.7, joint_vel=0.12, lin_vel=2, turn=8, joint_pos=2.5, height=25)
_OUTLYING = 2.0  # in those units


class Critic:
    def __init__(self, known: Features, settings: Any, device: torch.device) -> None:
        self._value = trunk(known, settings.critic_widths, VALUE, settings.mirrored).to(device)
        self._slope = trunk(known, settings.critic_widths, freedom_features(), settings.mirrored).to(device)
        self.networks = {"critic": self._value, "slope": self._slope}
        self.optimizers = {name: Soap(network.parameters(), 0.9) for name, network in self.networks.items()}

    def tensors(self) -> dict[str, Tensor]:
        return {f"{name}.{key}": t for name, net in self.networks.items() for key, t in net.state_dict().items()}

    def fit_inputs(self, sample: Tensor) -> None:
        for network in self.networks.values():
            network.fit_inputs(sample)

    def value(self, inputs: Tensor) -> Tensor:
        """The return to come, as a share of the best. Unbounded, it could chase its own estimate away."""
        return self._value(inputs)[:, 0].sigmoid()

    @torch.no_grad()
    def slope(self, inputs: Tensor, robot: TensorState) -> Tensor:
        """The gradient on the state's vector, of the reward for reaching it and all that follows."""
        return to_state(self._slope(inputs) * robot.constant(_UNITS / OUTPUT_SCALE), robot)

    def learn(
        self, inputs: Tensor, robot: TensorState, values: Tensor, slopes: Tensor, alive: Tensor
    ) -> tuple[dict[str, Sequence[Tensor]], Tensor]:
        """The gradients that fit both networks to what followed from `robot`, and the values' squared error.

        `values` and `slopes` are as `value` and `slope` give them. `alive` (2, N) is before and after reaching `robot`.
        """
        logits, goal = self._value(inputs)[:, 0], to_freedoms(slopes, robot) / robot.constant(_UNITS)
        misses = smooth_l1_loss(
            self._slope(inputs) / OUTPUT_SCALE, goal.nan_to_num(0, 0, 0), reduction="none", beta=_OUTLYING
        )
        # Cross-entropy, written out: its gradient does not vanish when the critic is confidently wrong.
        losses = {"critic": alive[1] * (softplus(logits) - values * logits), "slope": alive[0] * misses.mean(1)}
        gradients = {name: self.optimizers[name].gradients(loss.mean()) for name, loss in losses.items()}
        return gradients, (alive[1] * (logits.sigmoid() - values).square()).mean()


def to_freedoms(gradient: Tensor, robot: TensorState) -> Tensor:
    """A state's gradient by `FREEDOMS`. That on a turn of the pelvis is the same whichever way the robot faces."""
    on = TensorState(gradient)
    turn = cross(on.heading, robot.heading) + cross(on.gravity, robot.gravity)
    return torch.cat([on.ang_vel, on.joint_vel, on.lin_vel, turn, on.joint_pos, on.height], dim=1)


def to_state(gradient: Tensor, robot: TensorState) -> Tensor:
    """An inverse of `to_freedoms`: heading takes the turn about the vertical, and gravity the rest."""
    ang_vel, joint_vel, lin_vel, turn, joint_pos, height = gradient.split_with_sizes([*FREEDOMS.values()], dim=1)
    heading = cross(robot.heading, robot.gravity) * (turn * robot.gravity).sum(1, keepdim=True)
    return torch.cat([cross(robot.gravity, turn), heading, ang_vel, joint_pos, joint_vel, lin_vel, height], dim=1)
