"""`exbody2`: ExBody2 (Ji et al., arXiv 2412.13196)."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from any2track_algos.common.settings import Share
from any2track_algos.common.task import ABSOLUTE_ACTIONS, ABSOLUTE_PACE, PROPRIOCEPTION, SMOOTH_TARGETS
from any2track_algos.distillation.student import RememberingStudent
from any2track_envs.config import Config, Reward
from any2track_envs.core import Episodes
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.library import Library
from any2track_envs.player import Player
from any2track_envs.robot import KEY_POINTS
from any2track_envs.task.errors import link_distances

# The weights are a fifth of its code's.
_REWARDS = {
    "joint_position": Reward(weight=1.2, scale=1 / 0.7, norm="l2"),
    "key_points": Reward(weight=2.0, scale=1.0, norm="l2"),
    "root_linear_velocity": Reward(weight=2.0, scale=1 / 4, norm="l2"),
    "velocity_direction": Reward(weight=1.2, scale=1 / 2, norm="squares"),
    "root_tilt": Reward(weight=0.2, scale=1.0, norm="l2"),
    "root_heading": Reward(weight=0.2, scale=1.0, norm="l2"),
}
_WINDOW_STEPS, _MOST_WINDOWS, _BATCH = 100, 16, 1024


class ExBody2(RememberingStudent):
    """A student with a raw history follows local key points and a velocity, on the clips that its teacher can do."""

    class Settings(RememberingStudent.Settings):
        common_share: Share = 0.5
        """Share of the budget that trains the teacher on all clips, before they are filtered."""
        filter_threshold: PositiveFloat = 0.15
        """A clip is kept if 0.1 times its key points' error in m, plus 0.9 times its joints' in rad, is below this."""

    task_defaults = ABSOLUTE_ACTIONS | {
        "observations": (*PROPRIOCEPTION, "heading_error", "joint_position_error", "goal_key_points", "goal_velocity"),
        "privileged_observations": ("true_state", "root_error"),
        "rewards": _REWARDS | SMOOTH_TARGETS,
    }
    optimizer_defaults = ABSOLUTE_PACE

    def groups(self, motions: Sequence[Motion], common: Any) -> dict[str, list[int]]:
        kept = np.flatnonzero(clip_errors(common, motions) < self.settings.filter_threshold).tolist()
        if not kept:
            warnings.warn("the teacher follows no clip within filter_threshold, so all are kept", stacklevel=1)
        return {"feasible": kept or list(range(len(motions)))}


def clip_errors(policy: Any, motions: Sequence[Motion]) -> np.ndarray:
    """The filter's score of each clip, over windows that are spread along it. A robot that falls plays on."""
    library, starts = Library(motions), []
    for first, length in zip(library.first_row, library.lengths, strict=True):
        windows = min(-(-length // _WINDOW_STEPS), _MOST_WINDOWS)
        starts.append(first + np.linspace(0, max(length - 1 - _WINDOW_STEPS, 0), windows).astype(int))
    rows, (sums, counts) = np.concatenate(starts), np.zeros((2, len(motions)))
    for batch in np.array_split(rows, -(-len(rows) // _BATCH)):
        episodes, act = Episodes(library, Config().with_task(policy.task), len(batch)), Player(policy)
        everyone, clips = episodes.everyone, library.clip_of_row[batch]
        episodes.reset(everyone, np.random.default_rng(0), batch)
        for _ in range(_WINDOW_STEPS):
            playing = episodes.steps_left(everyone) > 0
            step = episodes.step(everyone, act(episodes.observations(everyone, act.oracle))).step
            key_points = link_distances(step.robot, step.reference)[:, KEY_POINTS].mean(axis=1)
            joints = abs(step.robot.joint_pos - step.reference.joint_pos).mean(axis=1)
            np.add.at(sums, clips, playing * (0.1 * key_points + 0.9 * joints))
            np.add.at(counts, clips, playing)
    return sums / counts
