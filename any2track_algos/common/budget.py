"""How long a run trains."""

from typing import Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from any2track_envs.validation import Settings

_EXIT_SECONDS = 2.0  # kept back for the last checkpoint and the interpreter's exit


class Budget(Settings):
    """Wall-clock minutes or simulator steps, in total over a run and its resumptions."""

    minutes: PositiveFloat | None = None
    steps: PositiveInt | None = None

    @model_validator(mode="after")
    def _one_of(self) -> Self:
        if (self.minutes is None) == (self.steps is None):
            raise ValueError("give minutes or steps, not both")
        return self

    def share_spent(self, seconds: float, steps: int) -> float:
        if self.minutes is not None:
            return min((seconds + _EXIT_SECONDS) / (60 * self.minutes), 1)
        return min(steps / (self.steps or 1), 1)
