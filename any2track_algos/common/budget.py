"""How long a run may train, and how much of that is spent."""

import threading
import time
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from any2track_envs.validation import Settings

_EXIT_SECONDS = 2.0  # kept back for the last checkpoint and the interpreter's exit
_REPORT_SECONDS = 2.0


class Limit(Settings):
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


def linear_decay(spent: float, over_last: float, final: float) -> float:
    """A factor of 1, which falls to `final` over the last share of a budget."""
    return final + (1 - final) * min(max(1 - spent, 0) / over_last, 1)


class Budget:
    """The meter of a running algorithm. The environments count their own steps on it."""

    def __init__(self, limit: Limit, started: float, steps: int = 0) -> None:
        self.limit, self.steps, self._started = limit, steps, started
        self.interrupted = threading.Event()
        self.listeners: list[Callable[[dict[str, float]], None]] = []
        self._measures: dict[str, list[float]] = {}
        self._reported = -_REPORT_SECONDS

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def spent(self) -> float:
        """The share that is gone, from 0 to 1."""
        return self.limit.share_spent(self.seconds, self.steps)

    @property
    def over(self) -> bool:
        """Whether it is time to save and return: all is spent, or the user pressed Ctrl-C."""
        return self.spent == 1 or self.interrupted.is_set()

    def settle(self) -> bool:
        """Between rounds. Returns whether the user has asked to stop."""
        return self.interrupted.is_set()

    def log(self, measures: Mapping[str, float]) -> None:
        """Their means go to TensorBoard and the progress line every two seconds."""
        for name, value in measures.items():
            self._measures.setdefault(name, []).append(float(value))
        if self.seconds - self._reported >= _REPORT_SECONDS:
            self.report()

    def report(self) -> None:
        if means := {name: fmean(values) for name, values in self._measures.items()}:
            self._measures, self._reported = {}, self.seconds
            for listener in self.listeners:
                listener(means)
