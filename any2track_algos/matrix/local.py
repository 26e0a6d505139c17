"""Running cells in processes of this machine."""

import os
from collections.abc import Sequence
from pathlib import Path

from any2track_algos.common.worker import Worker
from any2track_algos.matrix.cell import Cell
from any2track_algos.matrix.work import CellWorker
from any2track_envs.motion.clip import Motion
from any2track_envs.world.simulator import usable_cores

_CAN_PIN = hasattr(os, "sched_setaffinity")


def core_ids() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if _CAN_PIN else list(range(usable_cores()))


class LocalSlot:
    """A process that does one cell after another. It keeps to its cores, so that a minute is worth the same to all."""

    def __init__(self, motions: list[Motion], cores: Sequence[int]) -> None:
        self._motions, self._cores = motions, cores
        self._worker: Worker | None = None
        self._closed = False

    def run(self, cell: Cell, root: Path) -> str | None:
        """What went wrong, if anything. Call it in a thread of its own: the process inherits that thread's cores."""
        try:
            if not self._worker:
                if _CAN_PIN:
                    os.sched_setaffinity(0, self._cores)
                self._worker = Worker(CellWorker, self._motions)
            fault = "stopped" if self._closed else self._worker.call("perform", cell, root)
        except ChildProcessError as error:
            fault = str(error)
        if fault and self._worker:  # the next cell inherits nothing from a failed one
            self._worker.close()
            self._worker = None
        return fault

    def close(self) -> None:
        self._closed = True
        if worker := self._worker:
            worker.close()


def local_slots(motions: list[Motion], cores: int, jobs: int | None) -> list[LocalSlot]:
    ids = core_ids()
    if cores * (jobs or 1) > len(ids):
        raise ValueError(f"{jobs or 1} cells at a time need {cores * (jobs or 1)} cores, and there are {len(ids)}")
    return [LocalSlot(motions, ids[i * cores : (i + 1) * cores]) for i in range(jobs or len(ids) // cores)]
