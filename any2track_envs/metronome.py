"""Keeping a loop to real time."""

import time


class Metronome:
    """A loop that falls behind catches up with at most `most_behind` seconds, and loses the rest."""

    def __init__(self, period: float, most_behind: float = 0) -> None:
        self._period, self._most_behind, self.due = period, most_behind, time.monotonic()

    @property
    def is_late(self) -> bool:
        """For the coming beat."""
        return time.monotonic() >= self.due + self._period

    def wait(self) -> None:
        self.due = max(self.due + self._period, time.monotonic() - self._most_behind)
        time.sleep(max(self.due - time.monotonic(), 0))
