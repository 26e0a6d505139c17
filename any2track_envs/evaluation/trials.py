"""The windows that a policy is scored on."""

from typing import NamedTuple

import numpy as np

from any2track_envs.motion.library import Library
from any2track_envs.robot import CONTROL_HZ

TRIAL_SECONDS = 20
TRIAL_STEPS = TRIAL_SECONDS * CONTROL_HZ


class Trials(NamedTuple):
    clips: np.ndarray
    frames: np.ndarray  # the first of each window, within its clip
    seeds: np.ndarray  # of each trial's disturbances


def draw_trials(library: Library, count: int, seed: int) -> Trials:
    """Windows of 20 s, or whole shorter clips, with clips chosen by length. Trial i depends on (seed, i) alone."""
    ends, drawn = np.cumsum(library.lengths), []
    for trial in range(count):
        rng = np.random.default_rng([seed, trial])
        clip = np.searchsorted(ends, rng.integers(ends[-1]), side="right")
        drawn.append((clip, rng.integers(max(library.lengths[clip] - TRIAL_STEPS, 1)), rng.integers(2**63)))
    return Trials(*np.array(drawn, np.int64).T)
