"""The sizes of what a network reads and writes, and how each changes in a mirror."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from any2track_algos.common.symmetry import Halves
from any2track_envs.config import Task
from any2track_envs.registry import Registry
from any2track_envs.robot import NUM_JOINTS, mirror_joints
from any2track_envs.state import STATE_SIZE, Array, Reference, State, mirror_states, with_feet_height
from any2track_envs.task.observations import MAX_LOOKAHEAD, OBSERVATIONS, PRIVILEGED_OBSERVATIONS, Observer, View
from any2track_envs.world.disturbances import DYNAMICS_SIZE, mirror_dynamics

FRAME_TERM = "history_frame"


@dataclass(frozen=True)
class Features:
    """Columns of values, known by random samples (N, k) of their parts and by those samples' mirror images."""

    parts: list[np.ndarray]
    images: list[np.ndarray]

    @cached_property
    def size(self) -> int:
        return sum(part.shape[1] for part in self.parts)

    @property
    def halves(self) -> Halves:
        return Halves.between(self.parts, self.images)

    def __add__(self, other: "Features") -> "Features":
        return Features(self.parts + other.parts, self.images + other.images)


NOTHING = Features([], [])
VALUE = Features([np.ones((1, 1))], [np.ones((1, 1))])  # one number, the same in a mirror


class Layout(NamedTuple):
    """An observation is `observations`, then `frame` values of history where a method keeps one."""

    observations: Features
    frame: int
    privileged_terms: Mapping[str, Features]
    actions: Features

    @classmethod
    def of(cls, task: Task, history: bool = False) -> Self:
        views = _mirrored_views()

        def features(terms: Registry, name: str) -> Features:
            return Features(*map(Observer([name], terms).parts, views))

        seen = [features(OBSERVATIONS, name) for name in task.observations]
        frame = seen.pop().size if history else 0
        known = {name: features(PRIVILEGED_OBSERVATIONS, name) for name in task.privileged_observations}
        return cls(sum(seen, NOTHING), frame, known, Features(*([view.last_action] for view in views)))

    @property
    def size(self) -> int:
        return self.observations.size + self.frame

    @property
    def privileged(self) -> Features:
        return sum(self.privileged_terms.values(), NOTHING)

    def split(self, whole: Array) -> tuple[Array, Array]:
        """Whole observations (N, size) as the tracker's part and the frame."""
        return whole[:, : self.observations.size], whole[:, self.observations.size :]

    def columns(self, term: str) -> slice:
        """Where a term lies among the privileged values."""
        ends = pairwise(accumulate((features.size for features in self.privileged_terms.values()), initial=0))
        return slice(*dict(zip(self.privileged_terms, ends, strict=True))[term])


def random_states(rng: np.random.Generator, count: int = 32) -> np.ndarray:
    """State vectors with no two entries alike, near the ground, for finding how features mirror."""
    return rng.normal(scale=0.3, size=(count, STATE_SIZE)).astype(np.float32)


def _mirrored_views() -> tuple[View, View]:
    """A batch of random views and its mirror image."""
    rng = np.random.default_rng(0)
    robot, *frames = (random_states(rng) for _ in range(MAX_LOOKAHEAD + 2))
    action, target = rng.normal(size=(2, len(robot), NUM_JOINTS)).astype(np.float32)
    dynamics = rng.random((len(robot), DYNAMICS_SIZE), np.float32)
    drift = rng.normal(scale=0.3, size=(len(robot), 2)).astype(np.float32)
    return (
        View(
            State(robot),
            action,
            target,
            lambda ahead: Reference(with_feet_height(frames[ahead])),
            dynamics,
            lambda: drift,
        ),
        View(
            State(mirror_states(robot)),
            mirror_joints(action),
            mirror_joints(target),
            lambda ahead: Reference(with_feet_height(mirror_states(frames[ahead]))),
            mirror_dynamics(dynamics),
            lambda: drift * np.array([1, -1], np.float32),
        ),
    )
