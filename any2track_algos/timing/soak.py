"""Stepping the All environment for a long time, under actions that no policy should take."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from any2track_algos.timing.figures import Figure, peak_gigabytes
from any2track_envs.motion.library import Library
from any2track_envs.presets import env_id

_NUM_ENVS, _REPORTS = 512, 5


def soak(library: Library, steps: int) -> Iterator[Figure]:
    """A robot's actions are random, or jump between the bounds, or are held at them, or are far past them."""
    envs: Any = gymnasium.make_vec(
        env_id("All"), _NUM_ENVS, motions=library, privileged=True, autoreset_mode="SameStep"
    )
    envs.reset(seed=0)
    rng, shape, kind = np.random.default_rng(0), envs.action_space.shape, np.arange(_NUM_ENVS)[:, None] % 4
    held, taken, diverged = np.sign(rng.normal(size=shape)), 0, 0
    for due in np.unique(np.ceil(np.linspace(0, steps, _REPORTS + 1)[1:] / _NUM_ENVS)):
        while taken < due * _NUM_ENVS:
            drawn = rng.uniform(-1, 1, shape)
            seen, rewards, ended, _, info = envs.step(np.choose(kind, [drawn, np.sign(drawn), held, drawn * np.inf]))
            finals = info.get("final_obs", np.empty(0))[info.get("_final_obs", [])]
            outputs = [rewards, *(part for observations in (seen, *finals) for part in observations.values())]
            if not all(np.isfinite(output).all() for output in outputs):
                raise ValueError(f"an observation or a reward is not finite, after {taken:,} steps")
            held[ended], taken = np.sign(drawn[ended]), taken + _NUM_ENVS
            diverged += int(np.count_nonzero(info.get("final_info", {}).get("diverged", 0)))
        yield Figure(f"peak memory after {taken:,} finite steps", peak_gigabytes(), "GB")
    yield Figure("episodes ended because the physics diverged", diverged, "")
