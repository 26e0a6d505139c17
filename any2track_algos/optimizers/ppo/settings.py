"""PPO's settings."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from any2track_algos.common.settings import DeviceSettings, Robots, Share, Widths


class RolloutSettings(DeviceSettings):
    """What every PPO has. One round is a rollout, then `epochs` passes over it."""

    on_gpu: ClassVar[dict[str, Any]] = {"num_envs": 2048}

    num_envs: Robots = 256
    """Robots in the simulator."""
    rollout_steps: Annotated[int, Field(ge=2, le=4096)] = 16
    """Steps of each robot per round."""
    epochs: PositiveInt = 2
    """Passes over each rollout."""
    minibatches: PositiveInt = 4
    """Updates per pass."""
    discount: Share = 0.98
    """Per step."""
    gae_lambda: Annotated[float, Field(ge=0, le=1)] = 0.7
    """Of generalised advantage estimation."""
    clip_range: Share = 0.3
    """How far the probability ratio may move from 1."""
    entropy_weight: NonNegativeFloat = 0.0
    """Of the bonus for exploring."""
    action_noise: PositiveFloat = 0.15
    """Standard deviation of the actions at first, before tanh. It is then learned."""
    policy_rate: PositiveFloat = 2e-4
    """Learning rate of the policy, at first."""
    target_kl: NonNegativeFloat = 0.08
    """The policy's rate adapts so that a round moves it this far; 0 keeps the rate fixed."""

    @model_validator(mode="after")
    def _kl_can_be_seen(self) -> Self:
        if self.target_kl and self.epochs * min(self.minibatches, self.num_envs) == 1:
            raise ValueError("with one update a round, the policy's movement is never measured; set target_kl to 0")
        return self


class PpoSettings(RolloutSettings):
    optimizer: Literal["ppo"] = "ppo"
    """How the policy improves: ppo or bptt. Each has settings of its own."""
    critic_widths: Widths = (256, 128)
    """Hidden layers of the critic, which also sees the privileged observations."""
    critic_rate: PositiveFloat = 1e-3
    """Learning rate of the critic."""
    critic_rounds: NonNegativeInt = 8
    """Rounds at the start of a stage in which only the critic learns, so that its errors spoil no good policy."""
    soap: bool = True
    """Update matrices with SOAP; false is Adam."""
