"""One moment of one robot, as any viewer draws it."""

from typing import NamedTuple, Self

import numpy as np

from any2track_envs.core import Episodes
from any2track_envs.world.terrain import CELL, PERIOD, Terrain

PATCH_POINTS = 129  # along each side of the ground that is drawn: 10 m
_PATCH_STEP = 16 * CELL


class Snapshot(NamedTuple):
    qpos: np.ndarray
    ghost: np.ndarray | None = None  # the reference's pose
    terrain: Terrain | None = None
    payload: bool = False

    @classmethod
    def of(cls, episodes: Episodes, index: int = 0) -> Self:
        """The ghost is kept at the robot's place on the ground, since the task does not ask for a position."""
        world, qpos = episodes.simulator, episodes.simulator.qpos[index].copy()
        ghost = episodes.library.simulator_state(episodes.rows[index, None])[0][0]
        ghost[:2] = qpos[:2]
        ghost[2] += world.terrain.height_at(qpos[None, :2])[0] if world.terrain else 0
        return cls(qpos, ghost, world.terrain, episodes.config.payload > 0)


class Patch(NamedTuple):
    """The terrain around a robot. It stays the same until the robot has gone some way."""

    terrain: Terrain
    x: float
    y: float

    @classmethod
    def under(cls, snapshot: Snapshot) -> Self | None:
        x, y = _PATCH_STEP * np.round(snapshot.qpos[:2] / _PATCH_STEP)
        return cls(snapshot.terrain, x, y) if snapshot.terrain else None

    def points(self) -> np.ndarray:
        """(PATCH_POINTS, PATCH_POINTS, 3), indexed [y, x]."""
        side = CELL * (np.arange(PATCH_POINTS) - PATCH_POINTS // 2)
        xy = np.dstack(np.meshgrid(self.x + side, self.y + side))
        wrapped = (xy.reshape(-1, 2) + PERIOD / 2) % PERIOD - PERIOD / 2
        return np.dstack([xy, self.terrain.height_at(wrapped).reshape(xy.shape[:2])])
