"""Settings that several methods and optimizers share."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat

from any2track_envs.validation import Settings


def _even(width: int) -> int:
    if width % 2:
        raise ValueError(f"a layer has as many left units as right ones, so its width is even; got {width}")
    return width


Width = Annotated[int, Field(ge=1, le=8192)]
Widths = Annotated[tuple[Annotated[Width, AfterValidator(_even)], ...], Field(min_length=1)]
Robots = Annotated[int, Field(ge=1, le=65536)]
Share = Annotated[float, Field(gt=0, lt=1)]


class AlgorithmSettings(Settings):
    """Each field is a flag of `train`, whose help is the string under it."""

    num_envs: Robots = 64
    """Robots in the simulator."""
    variations: Annotated[float, Field(ge=0, le=10)] = 0
    """Seconds of altered motion to add for each second given: mirrored, at other speeds and amplitudes, or standing."""


class DeviceSettings(AlgorithmSettings):
    on_gpu: ClassVar[dict[str, Any]] = {}  # the defaults of a run that starts on one

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the networks learn: cpu, cuda, or auto for a GPU if there is one. A GPU has larger default sizes."""


class MethodSettings(Settings):
    init: str | None = None
    """A run of ppo or bptt (or any2track, for its base) to start from, with its observations, actions and widths."""
    policy_widths: Widths = (256, 256, 128)
    """Hidden layers of the policy."""
    mirrored: bool = True
    """Make the tracker and the critic treat left and right alike, which halves their cost."""


class ReplaySettings(MethodSettings):
    """For a method that has a `replay_loss`."""

    replay_size: Annotated[int, Field(ge=0, le=50_000_000)] = 100_000
    """Moments kept to learn from, but at least 64 steps of each robot."""
    replay_updates: NonNegativeInt = 2
    """Updates from replay after each of the policy's."""
    replay_rate: PositiveFloat = 1e-3
    """Their learning rate."""
