"""Robots that are shared out evenly among teachers, each on its teacher's clips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from any2track_algos.common.budget import Budget
from any2track_algos.common.layout import Layout
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.distillation.teachers import Teacher
from any2track_algos.trained import load_policy
from any2track_envs.core import Episodes, Outcome
from any2track_envs.motion.sampling import StartSampler
from any2track_envs.motion.variations import original_name
from any2track_envs.player import Player


class _Class(NamedTuple):
    robots: np.ndarray
    teach: Player
    sampler: StartSampler


class Classroom:
    def __init__(
        self, teachers: Sequence[Teacher], envs: TrainingEnvs, budget: Budget, rng: np.random.Generator
    ) -> None:
        self.count, self._budget, self._rng = max(envs.num_envs, len(teachers)), budget, rng
        self._episodes = Episodes(envs.library, envs.config, self.count)
        policies = [load_policy(teacher.run) for teacher in teachers]
        self._seen = Layout.of(policies[0].task).size  # the student's observation may go on, with a frame
        shares = np.array_split(self._episodes.everyone, len(teachers))
        self._classes = [
            _Class(
                robots, Player(policy), StartSampler(envs.library, envs.config.uniform_starts, _taught(teacher, envs))
            )
            for teacher, policy, robots in zip(teachers, policies, shares, strict=True)
        ]
        self._restart(np.ones(self.count, bool), np.zeros(self.count, bool))

    def look(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each robot's observation, its privileged values, and what its teacher would do."""
        everyone = self._episodes.everyone
        observations, privileged = self._episodes.observe(everyone), self._episodes.observe_privileged(everyone)
        taught = []
        for robots, teach, _ in self._classes:
            seen = observations[robots, : self._seen]
            taught.append(teach({"policy": seen, "privileged": privileged[robots]} if teach.oracle else seen))
        return observations, privileged, np.vstack(taught)

    def step(self, actions: np.ndarray) -> Outcome:
        outcome = self._episodes.step(self._episodes.everyone, actions)
        self._budget.steps += self.count
        self._restart(outcome.terminated | outcome.truncated, outcome.terminated)
        return outcome

    def _restart(self, ended: np.ndarray, failed: np.ndarray) -> None:
        episodes, rows, self.starting = self._episodes, [], ended
        if ended.any():
            for robots, _, sampler in self._classes:
                if failed[robots].any():
                    sampler.record_failures(episodes.rows[robots[failed[robots]]])
                rows.append(sampler.draw(self._rng, int(ended[robots].sum())))
            episodes.reset(np.flatnonzero(ended), self._rng, np.concatenate(rows))


def _taught(teacher: Teacher, envs: TrainingEnvs) -> np.ndarray:
    """The library's clips that are the teacher's, or variations of those."""
    names, originals = {envs.motions[clip].name for clip in teacher.clips}, len(envs.motions)
    varied = [i for i, name in enumerate(envs.library.names[originals:], originals) if original_name(name) in names]
    return np.array([*sorted(teacher.clips), *varied])
