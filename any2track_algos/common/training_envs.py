"""The environments that an algorithm is handed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorWrapper

from any2track_algos.common.budget import Budget
from any2track_envs.config import Config
from any2track_envs.env import TrackingVectorEnv
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.library import Library
from any2track_envs.robot import CONTROL_HZ

CURVES = {"failures_per_minute": "Falls per simulated minute", "mpjpe": "Mean link error (mm)"}  # every run logs these


class TrainingEnvs(VectorWrapper):
    """A vector environment with same-step resets. It charges its steps to the budget, and logs how the robots do."""

    env: TrackingVectorEnv
    motions: Sequence[Motion] = ()  # the run's own; in the library, any variations of them follow

    def __init__(self, library: Library, config: Config, count: int, privileged: bool, budget: Budget) -> None:
        super().__init__(TrackingVectorEnv(count, "SameStep", motions=library, privileged=privileged, **dict(config)))
        self.library, self.config, self._privileged, self._budget = library, config, privileged, budget

    def undisturbed(self) -> "TrainingEnvs":
        """As many robots on the same task and budget, with no disturbance."""
        calm = self.config.undisturbed()
        if calm == self.config:
            return self
        return TrainingEnvs(self.library, calm, self.num_envs, self._privileged, self._budget)

    def step(self, actions: Any) -> Any:
        clip_ends = self.library.frames_left(self.env.episodes.rows) == 1
        result = _, rewards, terminated, _, info = self.env.step(actions)
        if not np.isfinite(rewards).all():
            raise ValueError(f"a reward is not finite; the terms are {', '.join(self.config.rewards)}")
        info["clip_ended"] = clip_ends
        self._budget.steps += self.num_envs
        link_error = info["link_error"] + info.get("final_info", {}).get("link_error", 0)  # a new episode has none
        self._budget.log(measures_of(terminated.mean(), link_error.mean()) | {"reward": rewards.mean()})
        return result


def measures_of(failure_share: float, link_error: float) -> dict[str, float]:
    """From the means of a step."""
    return {"failures_per_minute": 60 * CONTROL_HZ * failure_share, "mpjpe": 1000 * link_error}
