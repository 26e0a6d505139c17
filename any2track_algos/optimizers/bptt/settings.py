"""The learner's settings, and the tasks that it refuses."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from any2track_algos.common.settings import DeviceSettings, Robots, Share, Widths
from any2track_envs.config import Task


class BpttSettings(DeviceSettings):
    """One round is `collect_steps` of simulation and `model_updates`, beside one update of the policy."""

    on_gpu: ClassVar[dict[str, Any]] = {
        "num_envs": 1024,
        "collect_steps": 1,
        "buffer_size": 2_000_000,
        "model_widths": (768, 768, 512),
        "model_batch": 2048,
        "policy_widths": (512, 384, 256),
        "critic_widths": (512, 256),
        "policy_batch": 2048,
        "growth_rounds": 500,
    }

    optimizer: Literal["bptt"] = "bptt"
    """How the policy improves."""
    num_envs: Robots = 128
    """Robots in the simulator."""
    collect_steps: PositiveInt = 4
    """Simulator steps per round."""
    collect_noise: NonNegativeFloat = 0.1
    """Largest standard deviation of the noise on collected actions."""
    buffer_size: Annotated[int, Field(ge=1, le=50_000_000)] = 640_000
    """Transitions kept for the world model."""

    model_widths: Widths = (320, 320, 256)
    """Hidden layers of the world model."""
    model_batch: PositiveInt = 512
    """Windows per update of the world model."""
    model_window: Annotated[int, Field(ge=1, le=32)] = 3
    """Steps that the world model predicts open loop while it learns."""
    hard_windows: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Share of the world model's windows that are drawn where a robot was in trouble."""
    model_updates: PositiveInt = 2
    """Updates of the world model per round."""
    model_rate: PositiveFloat = 6e-3
    """Learning rate of the world model."""
    model_average: Annotated[float, Field(ge=0, lt=1)] = 0.9
    """Decay of the running average of the world model's weights, which is what the policy learns in."""
    warmup_rounds: PositiveInt = 80
    """Rounds that train the world model alone, before the policy starts."""
    growth_rounds: PositiveInt = 1500
    """Rounds over which collect_steps, both batches and the discount grow to their settings."""

    critic_widths: Widths = (256, 128)
    """Hidden layers of the critic's two networks, for the value and the slopes at the end of an imagined window."""
    policy_batch: PositiveInt = 192
    """Imagined windows per update of the policy."""
    horizon: Annotated[int, Field(ge=1, le=256)] = 16
    """Steps in an imagined window. The critic needs two, so 1 counts as 2."""
    hard_starts: Annotated[float, Field(ge=0, le=1)] = 0.6
    """Share of imagined windows that start shortly before a real robot got into trouble."""
    discount: Share = 0.982
    """Per imagined step. A higher one trades accuracy for balance."""
    imagination_noise: NonNegativeFloat = 0.02
    """Standard deviation of the noise on imagined actions."""
    policy_rate: PositiveFloat = 3e-3
    """Learning rate of the policy and the critic."""
    policy_average: Annotated[float, Field(ge=0, lt=1)] = 0.98
    """Decay of the running average of the policy's weights, which is what gets saved."""

    @model_validator(mode="after")
    def _buffer_holds_windows(self) -> Self:
        if self.buffer_size < (least := 64 * self.num_envs):
            raise ValueError(f"buffer_size must hold 64 steps of each of num_envs robots: at least {least}")
        return self


# These need torques, contacts or the links' rotations, none of which the world model has.
_NOT_IMAGINABLE = {"torque", "self_collision", "termination", "torso_tilt", "body_rotation"}
_NOT_IMAGINABLE |= {"body_linear_velocity", "body_angular_velocity"}


def check_task(task: Task) -> None:
    if refused := sorted(_NOT_IMAGINABLE & task.rewards.keys()):
        raise ValueError(f"rewards: bptt cannot differentiate {', '.join(map(repr, refused))}")
    if sum(term.weight for term in task.rewards.values() if term.scale) <= 0:
        raise ValueError("rewards: bptt needs a term with a scale and a positive weight, or falling would pay")
