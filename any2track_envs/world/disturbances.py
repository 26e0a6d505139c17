"""What differs from one episode to the next: friction, the body, pushes and the sensors."""

import numpy as np
from mujoco.batch import Batch

from any2track_envs.config import Config
from any2track_envs.robot import CONTROL_HZ, NUM_JOINTS, mirror_joints
from any2track_envs.state import COLUMNS, FIELDS, SENSED_SIZE
from any2track_envs.world.randomness import EpisodeRandom

# Half-widths of the uniform noise in the paper's code, which has no heading; that takes gravity's.
_NOISE = {"gravity": 0.05, "heading": 0.05, "ang_vel": 0.2, "joint_pos": 0.03, "joint_vel": 1.5}
NOISE_WIDTH = np.repeat(list(_NOISE.values()), [FIELDS[name] for name in _NOISE])


_NOMINAL = {"floor_friction": Config.model_fields["floor_friction"].default[0], "torso_mass": 0, "torso_com": 0}
_NOMINAL |= {"joint_friction": 1, "armature": 1}
DYNAMICS_SETTINGS = tuple(_NOMINAL)
NOMINAL_DYNAMICS = np.repeat(list(_NOMINAL.values()), [1, 1, 3, NUM_JOINTS, NUM_JOINTS])
DYNAMICS_SIZE = len(NOMINAL_DYNAMICS)


def mirror_dynamics(drawn: np.ndarray) -> np.ndarray:
    """`Dynamics.drawn` of the mirror image: the torso shifts the other way, and the joints swap their factors."""
    whole_body, *factors = np.split(drawn, [5, 5 + NUM_JOINTS], axis=1)
    return np.hstack([whole_body * np.array([1, 1, 1, -1, 1], "f"), *(abs(mirror_joints(part)) for part in factors)])


class Dynamics:
    """Per-episode changes to the model. Each starts from the nominal value, so none compounds."""

    def __init__(self, config: Config, batch: Batch, random: EpisodeRandom) -> None:
        self._batch, self._random, self._spared = batch, random, config.spared
        self._ranges = {
            "floor_friction": (*config.floor_friction, 1),
            "torso_mass": (*config.torso_mass, 1),
            "torso_com": (-config.torso_com, config.torso_com, 3),
            "joint_friction": (*config.joint_friction, NUM_JOINTS),
            "armature": (*config.armature, NUM_JOINTS),
        }
        # Per-simulation fields slow every step a little, so they are made only where something varies.
        self._floor_varies = config.floor_friction[0] != config.floor_friction[1] or config.spared > 0
        body = config.torso_mass, config.torso_com, config.joint_friction, config.armature
        self._body_varies = body != ((0, 0), 0, (1, 1), (1, 1))
        self.drawn = np.zeros((batch.nsim, DYNAMICS_SIZE), np.float32)
        self.drawn[:] = np.concatenate([np.full(size, low) for low, _, size in self._ranges.values()])

    def redraw(self, ids: np.ndarray) -> None:
        if not (self._floor_varies or self._body_varies):
            return
        on_floor, on_body = (self._random.hits(ids, self._spared) for _ in range(2))
        friction, *body = (
            np.where(
                on_floor if name == "floor_friction" else on_body, self._random.uniform(ids, *span), _NOMINAL[name]
            )
            for name, span in self._ranges.items()
        )
        self.drawn[ids] = np.hstack([friction, *body])
        if self._floor_varies:
            ground_pairs = np.flatnonzero(self._batch.model.pair_dim == 3)
            self._batch.expand("pair_friction")[ids[:, None], ground_pairs, :2] = friction[:, :, None]
        if self._body_varies:
            self._change_body(ids, *body)

    def _change_body(
        self, ids: np.ndarray, mass: np.ndarray, shift: np.ndarray, friction: np.ndarray, armature: np.ndarray
    ) -> None:
        model, field = self._batch.model, self._batch.expand
        torso = model.body("torso_link")
        heavier = 1 + mass / torso.mass
        field("body_mass")[ids, torso.id] = torso.mass * heavier[:, 0]
        field("body_inertia")[ids, torso.id] = torso.inertia * heavier
        field("body_ipos")[ids, torso.id] = torso.ipos + shift
        field("dof_frictionloss")[ids, 6:] = model.dof_frictionloss[6:] * friction
        field("dof_armature")[ids, 6:] = model.dof_armature[6:] * armature
        self._batch.set_const(ids)


class Pushes:
    """Sudden changes of the root's horizontal velocity."""

    def __init__(self, config: Config, batch: Batch, random: EpisodeRandom) -> None:
        self._config, self._qvel, self._random = config, batch.bind("qvel"), random
        self._steps_left = np.zeros(batch.nsim, np.int64)
        self.pushed = np.zeros(batch.nsim, bool)  # in the latest step

    def schedule(self, ids: np.ndarray) -> None:
        if self._config.push_speed[1]:
            self._steps_left[ids] = np.round(CONTROL_HZ * self._random.uniform(ids, *self._config.push_interval)[:, 0])

    def apply(self, ids: np.ndarray) -> None:
        if not self._config.push_speed[1]:
            return
        self._steps_left[ids] -= 1
        due = ids[self._steps_left[ids] <= 0]
        self.pushed[:] = False
        if len(due):
            angle, speed = self._random.uniform(due, 0, 2 * np.pi), self._random.uniform(due, *self._config.push_speed)
            self._qvel[due, :2] += speed * np.hstack([np.cos(angle), np.sin(angle)])
            self.pushed[due] = True
            self.schedule(due)


class Sensors:
    """Encoders with a wrong zero, and noise on every reading."""

    def __init__(self, config: Config, count: int, random: EpisodeRandom) -> None:
        self._config, self._random = config, random
        self.joint_offset = np.zeros((count, NUM_JOINTS), np.float32)
        self.noise = np.zeros((count, 1), np.float32)  # the factor on `NOISE_WIDTH`

    def redraw(self, ids: np.ndarray) -> None:
        hit = self._random.hits(ids, self._config.spared)
        self.noise[ids] = self._config.sensor_noise * hit
        if limit := self._config.joint_offset:
            self.joint_offset[ids] = hit * self._random.uniform(ids, -limit, limit, NUM_JOINTS)

    def read(self, ids: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Readings (len(ids), 67) of the true state vectors of simulations `ids`."""
        readings = states[:, :SENSED_SIZE].copy()
        if self._config.joint_offset:
            readings[:, COLUMNS["joint_pos"]] += self.joint_offset[ids]
        if self._config.sensor_noise:
            readings += NOISE_WIDTH * self.noise[ids] * self._random.uniform(ids, -1, 1, SENSED_SIZE)
        return readings
