"""`omnih2o`: OmniH2O (He et al., arXiv 2406.08858), on the G1."""

from typing import Any, Literal

import torch
from torch import Tensor

from any2track_algos.common.layout import Layout
from any2track_algos.common.task import ABSOLUTE_ACTIONS, ABSOLUTE_PACE, PROPRIOCEPTION, SMOOTH_TARGETS
from any2track_algos.distillation.student import RememberingStudent
from any2track_algos.method import Moments, Stage
from any2track_envs.config import Reward

# Each is exp(-mean square / sigma), so a scale is the number of values times sigma. Weights are a twentieth of its own.
_REWARDS = {
    "joint_position": Reward(weight=1.6, scale=29 * 0.5, norm="squares"),
    "joint_velocity": Reward(weight=0.8, scale=29 * 10, norm="squares"),
    "world_upper_body": Reward(weight=0.75, scale=42 * 0.03, norm="squares"),
    "world_lower_body": Reward(weight=0.75, scale=48 * 0.5, norm="squares"),
    "world_head_and_hands": Reward(weight=2.5, scale=9 * 0.03, norm="squares"),
    # The root's rotation and velocities stand for every link's, which a world model cannot differentiate.
    "root_tilt": Reward(weight=0.5, scale=3 * 0.1, norm="squares"),
    "root_heading": Reward(weight=0.5, scale=3 * 0.1, norm="squares"),
    "root_linear_velocity": Reward(weight=0.4, scale=3 * 10, norm="squares"),
    "root_angular_velocity": Reward(weight=0.4, scale=3 * 10, norm="squares"),
}


class OmniH2O(RememberingStudent):
    """A student with a raw history follows key points in the world: an oracle, as no G1 knows its position."""

    class Settings(RememberingStudent.Settings):
        goal: Literal["world_links", "world_head_and_hands"] = "world_links"
        """What the student is told to follow: every link, or the three points of a headset and its controllers."""

    privileged_terms = ("world_links", "world_head_and_hands")
    task_defaults = ABSOLUTE_ACTIONS | {
        "observations": PROPRIOCEPTION,
        "privileged_observations": ("true_state", "root_error", "joint_errors", *privileged_terms),
        "rewards": _REWARDS | SMOOTH_TARGETS,
    }
    optimizer_defaults = ABSOLUTE_PACE

    def __init__(self, layout: Layout, settings: Any) -> None:
        super().__init__(layout, settings, layout.privileged_terms[settings.goal].size)
        self._goal = layout.columns(settings.goal)

    def stages(self) -> list[Stage]:
        return [Stage(policy=[self], oracle=True)]

    def embed(self, moments: Moments) -> Tensor:
        return torch.cat([super().embed(moments), moments.privileged[:, self._goal]], dim=1)

    def imitation_loss(self, actions: Tensor, taught: Tensor) -> Tensor:
        return torch.linalg.vector_norm(actions - taught, dim=1).mean()
