"""One robot going through a clip for someone to watch: under a policy, or just as the clip has it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from any2track_envs.config import Config
from any2track_envs.core import Episodes
from any2track_envs.motion.library import Library
from any2track_envs.player import Player
from any2track_envs.robot import CONTROL_HZ
from any2track_envs.view.snapshot import Snapshot

_FALL_STEPS = CONTROL_HZ  # for which a failure is shown, before the robot is put back on its reference


class Performance:
    def __init__(self, library: Library, policy: Any, config: Config, clip: int = 0, seed: int = 0) -> None:
        self.library, self.policy, self._rng = library, policy, np.random.default_rng(seed)
        self.clip, self.frame, self.failures = clip, 0, 0
        self.change_world(config)

    @property
    def config(self) -> Config:
        return self._episodes.config

    @property
    def last_frame(self) -> int:
        return int(self.library.lengths[self.clip]) - 1

    def change_world(self, config: Config) -> None:
        self._episodes = Episodes(self.library, config, 1)
        self.seek(self.frame)

    def seek(self, frame: int, clip: int | None = None) -> None:
        """Put the robot on the reference, with no memory."""
        self.clip = self.clip if clip is None else clip
        self.frame, self.link_error, self._fallen_steps = min(frame, self.last_frame), 0.0, 0
        self._episodes.reset(self._episodes.everyone, self._rng, self._row)
        self._act = None if self.policy is None else Player(self.policy)

    def push(self, speed: float) -> None:
        angle = self._rng.uniform(0, 2 * np.pi)
        self._episodes.simulator.qvel[0, :2] += speed * np.array([np.cos(angle), np.sin(angle)])

    def step(self) -> None:
        """After the clip's end it starts again."""
        episodes = self._episodes
        if self.frame == self.last_frame or self._fallen_steps == _FALL_STEPS:
            self.seek(self.frame % self.last_frame)
            return
        self.frame += 1
        if self._act:
            actions = self._act(episodes.observations(episodes.everyone, self._act.oracle))
            outcome = episodes.step(episodes.everyone, np.nan_to_num(actions))
            self.link_error = float(outcome.link_error[0])
            self._fallen_steps += bool(self._fallen_steps or outcome.terminated[0])
            self.failures += self._fallen_steps == 1

    def snapshot(self) -> Snapshot:
        return Snapshot.of(self._episodes) if self._act else Snapshot(self.library.simulator_state(self._row)[0][0])

    def snapshots(self, stride: int) -> Iterator[Snapshot]:
        """From the present frame to the clip's end."""
        first = self.frame
        yield self.snapshot()
        while (before := self.frame) < self.last_frame:
            self.step()
            if self.frame > before and (self.frame - first) % stride == 0:
                yield self.snapshot()

    @property
    def _row(self) -> np.ndarray:
        return self.library.first_row[self.clip, None] + self.frame
