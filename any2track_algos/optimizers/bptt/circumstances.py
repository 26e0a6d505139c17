"""What a robot's step depends on besides its state and target, and a world model's steps under it."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from any2track_algos.optimizers.bptt.tensor_state import TensorState
from any2track_algos.optimizers.bptt.world_model import WorldModel
from any2track_envs.core import Episodes
from any2track_envs.robot import CONTROL_DT
from any2track_envs.state import COLUMNS, STATE_SIZE, State, world_axes
from any2track_envs.world.terrain import Terrain

_HEIGHT = torch.eye(STATE_SIZE)[COLUMNS["height"]]


class Circumstances(NamedTuple):
    """A row for each robot."""

    xy: np.ndarray  # of the root, on the map
    drift: np.ndarray
    dynamics: np.ndarray
    joint_offset: np.ndarray
    delay: np.ndarray  # as a share of a control step
    last_target: np.ndarray
    noise: np.ndarray  # the factor on the sensors' noise

    @classmethod
    def of(cls, episodes: Episodes) -> Self:
        world = episodes.simulator
        place, sensors = (world.qpos[:, :2], episodes.drift(episodes.everyone)), world.sensors
        parts = *place, world.dynamics.drawn, sensors.joint_offset, world.delay, episodes.last_target, sensors.noise
        return cls(*(part.astype(np.float32) for part in parts))


class Journey:
    """Takes a batch of robots through the model, a step for each call."""

    def __init__(
        self, model: WorldModel, start: Circumstances, terrain: Terrain | None, embedding: Tensor | None = None
    ) -> None:
        """A model that is not told the dynamics reads `embedding`."""
        self._model, self._terrain, self._embedding, self._xy = model, terrain, embedding, start.xy
        self._dynamics, self._joint_offset, self._delay, self._last_target = map(torch.from_numpy, start[2:-1])

    def __call__(self, state: TensorState, target: Tensor) -> Tensor:
        """The next state's vector."""
        inputs = self._model.extra_inputs
        embedding = torch.zeros(len(target), inputs.embedding) if self._embedding is None else self._embedding
        lateness = torch.zeros(0)
        if inputs.delay:  # the motors get the last target for a share of the step
            lateness, self._last_target = self._delay * (self._last_target - target), target
            target = target + lateness
        extras = inputs.arrange(self._dynamics, embedding, self._delay, lateness)
        target = target - self._joint_offset
        if self._terrain is None:
            return self._model(state, target, extras)
        # The ground is looked up, not differentiated: its slopes are the bumps' noise, which no policy can see.
        now = State(state.vector.detach().numpy())
        across = world_axes(now)[:, :2]
        root = self._terrain.height_at(self._xy)[:, None]
        places = self._xy[:, None] + now.pose.points @ across.mT
        ground = self._terrain.height_at(places.reshape(-1, 2)).reshape(len(root), -1) - root
        following = self._model(state, target, extras, torch.from_numpy(ground).float())
        velocity = (now.lin_vel + State(following.detach().numpy()).lin_vel) / 2
        self._xy = self._xy + CONTROL_DT * np.nan_to_num(across @ velocity[:, :, None])[:, :, 0]
        climb = self._terrain.height_at(self._xy)[:, None] - root  # heights are from the ground under the root
        return following - torch.from_numpy(climb).float() * _HEIGHT
