"""Gymnasium environments in which a Unitree G1 tracks a reference motion. Importing registers their ids."""

from typing import TYPE_CHECKING

import gymnasium

from any2track_envs.lazy import lazy_exports
from any2track_envs.presets import PRESETS, env_id

if TYPE_CHECKING:
    from any2track_envs.config import Config, Reward, Task
    from any2track_envs.evaluation.run import evaluate
    from any2track_envs.motion.clip import Motion
    from any2track_envs.motion.loading import load_motion, load_motions
    from any2track_envs.motion.retarget.run import retarget
    from any2track_envs.motion.saving import save_motion
    from any2track_envs.task.observations import register_observation, register_privileged_observation
    from any2track_envs.task.rewards import register_reward
    from any2track_envs.world.custom import register_disturbance

__all__ = [
    "Config",
    "Motion",
    "Reward",
    "Task",
    "evaluate",
    "load_motion",
    "load_motions",
    "register_disturbance",
    "register_observation",
    "register_privileged_observation",
    "register_reward",
    "retarget",
    "save_motion",
]
__getattr__ = lazy_exports(
    __name__,
    Config="config",
    Motion="motion.clip",
    Reward="config",
    Task="config",
    evaluate="evaluation.run",
    load_motion="motion.loading",
    load_motions="motion.loading",
    register_disturbance="world.custom",
    register_observation="task.observations",
    register_privileged_observation="task.observations",
    register_reward="task.rewards",
    retarget="motion.retarget.run",
    save_motion="motion.saving",
)

for _name, _settings in PRESETS.items():
    gymnasium.register(
        env_id(_name),
        entry_point="any2track_envs.env:TrackingEnv",
        vector_entry_point="any2track_envs.env:TrackingVectorEnv",
        kwargs=_settings,
    )
