"""Where the built-in methods depart from the default `Config`. They share it, so that they are compared on one task."""

from typing import Any

from any2track_envs.config import Reward

TASK: dict[str, Any] = {
    "observations": (
        "gyro",
        "gravity",
        "joint_position",
        "joint_velocity",
        "last_action",
        "feet_drop",
        "joint_position_error",
        "joint_velocity_error",
        "heading_error",
        "goal_root",
        "goal_preview",
        "feet_motion",
    ),
    "privileged_observations": ("root_error",),
    "rewards": {
        "link_distance": Reward(weight=2.6, scale=0.06 * 30),
        "joint_position": Reward(weight=0.75, scale=6.0),
        "joint_velocity": Reward(weight=0.25, scale=15.0, norm="l2"),
        "root_linear_velocity": Reward(weight=0.8, scale=0.7, norm="l2"),
        "root_angular_velocity": Reward(weight=0.5, scale=2.5, norm="l2"),
        "root_heading": Reward(weight=1.0, scale=0.4, norm="l2"),
        "feet_height": Reward(weight=0.75, scale=0.25, norm="l2"),
        # These two have no scale, so they still pull on a robot that lies far from its reference.
        "root_tilt": Reward(weight=-3.0, norm="l2"),
        "root_height": Reward(weight=-5.0, norm="l2"),
        "action_rate": Reward(weight=-0.15, norm="squares"),
    },
    "velocity_feedforward": True,
    "substeps": 3,
    "episode_seconds": 5.0,
    "push_interval": (1.0, 5.0),  # at the paper's 5 to 10 s, an episode would end before its first push
    "uniform_starts": 0.4,
}

PROPRIOCEPTION = TASK["observations"][:5]

# The usual action space, which Eq. 1 replaces: a pose about the default one. Its scale reaches every joint's limits.
ABSOLUTE_ACTIONS: dict[str, Any] = {
    "action_origin": "default",
    "action_scale": (3.0,) * 29,
    "velocity_feedforward": False,
}
# Its actions are about five times as strong. These keep noise and smoothing the same in rad, and learning stable.
ABSOLUTE_PACE = {
    "ppo": {"action_noise": 0.03},
    "bptt": {"collect_noise": 0.02, "imagination_noise": 0.004, "policy_rate": 1e-3},
}
SMOOTH_TARGETS = {"target_rate": Reward(weight=-0.2, norm="squares")}
