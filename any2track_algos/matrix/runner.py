"""Handing the cells that are not done to free slots, each once its parent is done."""

import heapq
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

import filelock

from any2track_algos.matrix.cell import ERROR, STOPPED, Cell

_SHOW_SECONDS = 1.0


class Slot(Protocol):
    """A place where one cell runs at a time."""

    def run(self, cell: Cell, root: Path) -> str | None:
        """Leaves the cell's files under `root`. Returns what went wrong, if anything."""

    def close(self) -> None:
        """Makes a `run` in another thread return soon."""


def check_results_folder(root: Path) -> None:
    if root.exists() and not (root / "cells").is_dir() and (root.is_file() or any(root.iterdir())):
        raise FileExistsError(f"{root} holds something other than a matrix's results; choose another --out")


@contextmanager
def only_runner(root: Path) -> Iterator[None]:
    """A second runner waits, since shared cores would cheapen the minutes of both. A kill leaves no lock behind."""
    (root / "cells").mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(root / "cells" / ".lock")
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        warnings.warn(f"another runner is working in {root}; waiting for it", stacklevel=1)
        held = lock.acquire()
    with held:
        yield


def run_cells(
    cells: Sequence[Cell], root: Path, slots: Sequence[Slot], show: Callable[[float, str], None]
) -> dict[Cell, str]:
    """Returns the cells that failed, with why. What depends on one of them is left undone."""
    undone = [cell for cell in cells if not cell.is_done(root)]
    waiting: dict[Cell | None, list[int]] = {}
    for index, cell in enumerate(undone):
        waiting.setdefault(cell.parent if cell.parent and not cell.parent.is_done(root) else None, []).append(index)
    ready, free, failures = waiting.pop(None, []), list(slots), {}
    running: dict[Future[str | None], tuple[Cell, Slot]] = {}
    total, finished, count = sum(cell.core_minutes for cell in undone), 0.0, len(cells) - len(undone)
    with ThreadPoolExecutor(len(slots)) as pool, ExitStack() as closing:
        for slot in slots:
            closing.callback(slot.close)
        while ready or running:
            while ready and free:
                cell, slot = undone[heapq.heappop(ready)], free.pop()
                running[pool.submit(slot.run, cell, root)] = cell, slot
            for future in wait(running, _SHOW_SECONDS, FIRST_COMPLETED).done:
                cell, slot = running.pop(future)
                free.append(slot)
                finished, count = finished + cell.core_minutes, count + 1
                if fault := future.result():
                    failures[cell] = fault
                    if fault != STOPPED:
                        _record_failure(cell, root, fault)
                    continue
                for index in waiting.pop(cell, []):
                    heapq.heappush(ready, index)
            active = [cell for cell, _ in running.values()]
            begun = sum(cell.core_minutes * cell.share_done(root) for cell in active)
            show((finished + begun) / total, f"{count}/{len(cells)} cells  {'; '.join(c.title for c in active[:2])}")
    return failures


def _record_failure(cell: Cell, root: Path, fault: str) -> None:
    """A worker that raised has left its traceback; one that died has left nothing."""
    warnings.warn(f"failed: {cell.title}: {fault}", stacklevel=1)
    (root / cell.path).mkdir(parents=True, exist_ok=True)
    if not (root / cell.path / ERROR).exists():
        (root / cell.path / ERROR).write_text(fault)
