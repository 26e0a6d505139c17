"""Gymnasium environments in which a Unitree G1 tracks a reference motion. Importing registers their ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from any2track_envs.presets import PRESETS, env_id

if TYPE_CHECKING:
    from any2track_envs.config import Config, Reward, Task
    from any2track_envs.evaluation.run import evaluate
    from any2track_envs.motion.clip import Motion
    from any2track_envs.motion.loading import load_motion, load_motions, save_motion

__all__ = ["Config", "Motion", "Reward", "Task", "evaluate", "load_motion", "load_motions", "save_motion"]

# Loaded on first use, so that registering the ids does not wait for MuJoCo, SciPy or Numba.
_HOMES = {
    "Config": "config",
    "Reward": "config",
    "Task": "config",
    "evaluate": "evaluation.run",
    "Motion": "motion.clip",
    "load_motion": "motion.loading",
    "load_motions": "motion.loading",
    "save_motion": "motion.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


for _name, _settings in PRESETS.items():
    gymnasium.register(
        env_id(_name),
        entry_point="any2track_envs.env:TrackingEnv",
        vector_entry_point="any2track_envs.env:TrackingVectorEnv",
        kwargs=_settings,
    )
