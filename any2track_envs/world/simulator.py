"""Many robots in MuJoCo, stepped together. It knows nothing of the task."""

import os

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from any2track_envs.config import Config
from any2track_envs.robot import CONTROL_DT
from any2track_envs.state import COLUMNS, state_vectors
from any2track_envs.validation import check_count
from any2track_envs.world.custom import CustomDisturbances
from any2track_envs.world.disturbances import Dynamics, Pushes, Sensors
from any2track_envs.world.randomness import EpisodeRandom
from any2track_envs.world.scene import GROUND_DISTANCE, SELF_COLLISIONS, build_model
from any2track_envs.world.terrain import PERIOD, Terrain

_MAX_START_DEPTH = 0.005  # m
_NO_STAGE = mujoco.mjtStage.mjSTAGE_NONE.value


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Simulator:
    """Methods take `ids`, the sorted indices of the simulations to work on."""

    def __init__(self, config: Config, count: int, threads: int | None = None) -> None:
        if threads is not None:
            check_count("threads", threads)
        self.config = config
        self.terrain = Terrain(config) if config.terrain_height else None
        self.model = build_model(config, self.terrain)
        self.batch = Batch(self.model, count, min(threads or usable_cores(), count))
        self.qpos, self.qvel, self._ctrl = (self.batch.bind(name) for name in ("qpos", "qvel", "ctrl"))
        self.torque = self.batch.bind("actuator_force")
        self._sensordata = self.batch.bind("sensordata")
        self.self_collisions = self._sensordata[:, SELF_COLLISIONS, None]
        self.origin = np.zeros((count, 2))  # where the motion's own origin lies in each world
        self.delay = np.zeros((count, 1))  # as a share of a control step
        self._random = EpisodeRandom(count)
        self.dynamics = Dynamics(config, self.batch, self._random)
        self.pushes = Pushes(config, self.batch, self._random)
        self.sensors = Sensors(config, count, self._random)
        self._custom = CustomDisturbances(config.disturbances, self.batch)

    def reset(self, ids: np.ndarray, qpos: np.ndarray, qvel: np.ndarray, seeds: np.ndarray) -> None:
        """Start new episodes from poses that are given over a floor at height 0."""
        self._random.seed(ids, seeds)
        self.dynamics.redraw(ids)
        self.sensors.redraw(ids)
        self.pushes.schedule(ids)
        self._custom.restart(ids, seeds)
        late = self._random.hits(ids, self.config.spared)
        self.delay[ids] = late * self._random.uniform(ids, *self.config.action_delay) / CONTROL_DT
        self.batch.reset(ids, stage=_NO_STAGE)
        self.qpos[ids], self.qvel[ids], self._ctrl[ids] = qpos, qvel, qpos[:, 7:]
        if self.terrain:
            place = self._random.uniform(ids, -PERIOD / 2, PERIOD / 2, 2)
            self.origin[ids] = place - qpos[:, :2]
            self.qpos[ids, :2] = place
            self.qpos[ids, 2] += self.terrain.height_at(place)
        self._raise_clear(ids)
        if self.config.rope_length:
            self._hang_rope(ids)

    def step(self, ids: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Hold PD targets (len(ids), 29) for one control step. Returns, for each, whether MuJoCo gave up on it."""
        everyone = len(ids) == self.batch.nsim
        chosen, rows = (None, slice(None)) if everyone else (ids, ids)
        self.pushes.apply(ids)
        self._custom.apply(ids)
        if self.config.joint_offset:
            targets = targets - self.sensors.joint_offset[rows]  # the motors believe their encoders
        try:
            if self.config.action_delay[1]:
                self._step_delayed(ids, targets)
            else:
                self._ctrl[rows] = targets
                self.batch.step(chosen, self.config.substeps)
        except SimulationError:
            pass  # `status` marks those that failed; the others have stepped
        if self.terrain:
            self._wrap_around()
        if not (np.count_nonzero(self.batch.warning) or np.count_nonzero(self.batch.status)):
            return np.zeros(len(ids), bool)
        # MuJoCo resets a diverged state in silence, leaving only a warning.
        return self.batch.warning[rows, :, 1].any(axis=1) | (self.batch.status[rows] != 0)

    def states(self, ids: np.ndarray) -> np.ndarray:
        """State vectors, with the height measured from the ground under the root."""
        qpos = self.qpos.take(ids, axis=0)
        states = state_vectors(qpos, self.qvel.take(ids, axis=0))
        if self.terrain:
            states[:, COLUMNS["height"].start] -= self.terrain.height_at(qpos[:, :2])
        return states

    def _step_delayed(self, ids: np.ndarray, targets: np.ndarray) -> None:
        """The substep in which the new target arrives gets a blend, so that a delay need not be a whole number."""
        substeps = self.config.substeps
        arrived = np.clip(np.arange(1, substeps + 1) - self.delay[ids] * substeps, 0, 1)[:, :, None]
        old = self._ctrl[ids, None]
        self.batch.rollout(substeps, old + arrived * (targets[:, None] - old), record=(), ids=ids)
        self._ctrl[ids] = targets

    def _raise_clear(self, ids: np.ndarray) -> None:
        while len(ids):
            self.batch.forward(ids)
            depth = -self._sensordata[ids, GROUND_DISTANCE]
            buried = depth > _MAX_START_DEPTH
            ids = ids[buried]
            self.qpos[ids, 2] += depth[buried] - _MAX_START_DEPTH / 2

    def _hang_rope(self, ids: np.ndarray) -> None:
        sites = self.batch.bind("site_xpos")
        self.batch.forward(ids)
        reach = max(self.config.rope_length - self.config.rope_slack, 0)
        self.batch.bind("mocap_pos")[ids, 0] = sites[ids, self.model.site("back").id] + [0, 0, reach]

    def _wrap_around(self) -> None:
        """The map repeats, so moving a robot by one period changes nothing under its feet."""
        shift = PERIOD * np.round(self.qpos[:, :2] / PERIOD)
        if shift.any():
            self.qpos[:, :2] -= shift
            self.origin -= shift
            self.batch.bind("mocap_pos")[:, :, :2] -= shift[:, None]
