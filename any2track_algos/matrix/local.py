"""Running cells in processes of this machine."""

from collections.abc import Sequence
from pathlib import Path

from any2track_algos.common.worker import Worker
from any2track_algos.matrix.cell import STOPPED, Cell
from any2track_algos.matrix.cores import CoreClaim
from any2track_algos.matrix.work import CellWorker
from any2track_envs.motion.clip import Motion
from any2track_envs.world.simulator import usable_cores


class LocalSlot:
    """A process that does one cell after another, which saves importing torch for each."""

    def __init__(self, motions: Sequence[Motion], claims: Path | None = None) -> None:
        """`claims` is `CoreClaim`'s folder."""
        self._motions, self._claims, self._closed = motions, claims, False
        self._claim: CoreClaim | None = None
        self._worker: Worker | None = None
        self._modules: tuple[str, ...] = ()

    def run(self, cell: Cell, root: Path) -> str | None:
        """What went wrong, if anything. It pins the calling thread, so give it one of its own."""
        if cell.modules != self._modules:  # what a plug-in changes on import must not reach other cells
            self._end_worker()
        self._claim, self._modules = self._claim or CoreClaim(cell.cores, self._claims), cell.modules
        try:
            if not self._worker:
                self._claim.pin_thread()
                self._worker = Worker(CellWorker, self._motions)
            fault = STOPPED if self._closed else self._worker.call("perform", cell, root)
        except ChildProcessError as error:
            fault = str(error)
        if fault:
            self._end_worker()
        return fault

    def close(self) -> None:
        self._closed = True
        if worker := self._worker:
            worker.close()
        if self._claim:
            self._claim.release()

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None


def local_slots(motions: list[Motion], cores: int, jobs: int | None) -> list[LocalSlot]:
    if (needed := cores * (jobs or 1)) > usable_cores():
        raise ValueError(f"{jobs or 1} cells at a time need {needed} cores, and there are {usable_cores()}")
    return [LocalSlot(motions) for _ in range(jobs or usable_cores() // cores)]
