"""What a robot's step depends on besides its state and target, and a world model's steps under it."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from any2track_algos.optimizers.bptt.tensor_state import TensorState
from any2track_algos.optimizers.bptt.world_model import WorldModel
from any2track_envs.core import Episodes
from any2track_envs.robot import CONTROL_DT
from any2track_envs.state import COLUMNS, STATE_SIZE, Array
from any2track_envs.world.terrain import Terrain

_HEIGHT = np.eye(STATE_SIZE, dtype=np.float32)[COLUMNS["height"]]


class Circumstances(NamedTuple):
    """A row for each robot. They are kept as arrays, and a model reads them as tensors."""

    xy: Array  # of the root, on the map
    drift: Array
    dynamics: Array
    joint_offset: Array
    delay: Array  # as a share of a control step
    last_target: Array
    noise: Array  # the factor on the sensors' noise

    @classmethod
    def of(cls, episodes: Episodes) -> Self:
        world = episodes.simulator
        place, sensors = (world.qpos[:, :2], episodes.drift(episodes.everyone)), world.sensors
        parts = *place, world.dynamics.drawn, sensors.joint_offset, world.delay, episodes.last_target, sensors.noise
        return cls(*(part.astype(np.float32) for part in parts))


class Ground:
    """A terrain's heights, for tensors."""

    def __init__(self, terrain: Terrain, device: torch.device) -> None:
        self._heights, self._half_width = torch.tensor(terrain.heights).float().to(device), terrain.half_width

    def height_at(self, xy: Tensor) -> Tensor:
        """From (N, k, 2) to (N, k)."""
        places = xy[None] / self._half_width
        return grid_sample(self._heights[None, None], places, padding_mode="border", align_corners=True)[0, 0]


class Journey:
    """Takes a batch of robots through the model, a step for each call."""

    def __init__(
        self, model: WorldModel, start: Circumstances, ground: Ground | None, embedding: Tensor | None = None
    ) -> None:
        """A model that is not told the dynamics reads `embedding`."""
        self._model, self._start, self._ground = model, start, ground
        self._xy, self._last_target = start.xy[:, None], start.last_target
        nothing = start.xy.new_zeros(len(start.xy), model.extra_inputs.embedding)
        self._embedding = nothing if embedding is None else embedding

    def __call__(self, state: TensorState, target: Tensor) -> Tensor:
        """The next state's vector."""
        inputs, start, ground, lateness = self._model.extra_inputs, self._start, self._ground, None
        if inputs.delay:  # the motors get the last target for a share of the step
            lateness, self._last_target = start.delay * (self._last_target - target), target
            target = target + lateness
        extras = inputs.arrange(start.dynamics, self._embedding, start.delay, lateness)
        target = target - start.joint_offset
        if ground is None:
            return self._model(state, target, extras)
        # The ground is looked up, not differentiated: its slopes are the bumps' noise, which no policy can see.
        points = state.pose.points.detach()
        with torch.no_grad():
            across, root = torch.stack([state.heading, state.leftward], dim=2), ground.height_at(self._xy)
            under = ground.height_at(self._xy + points @ across) - root
        following = self._model(state, target, extras, under)
        with torch.no_grad():
            velocity = (state.lin_vel + following[:, COLUMNS["lin_vel"]]) / 2
            self._xy = self._xy + CONTROL_DT * (velocity[:, None] @ across).nan_to_num()
            climb = ground.height_at(self._xy) - root  # heights are from the ground under the root
        return following - climb * state.constant(_HEIGHT)
