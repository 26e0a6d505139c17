"""Giving each cell cores of its own, so that a minute is worth the same to every method."""

import os
import platform
import tempfile
import warnings
import zlib
from contextlib import suppress
from pathlib import Path

import filelock


class CoreClaim:
    """Lock files keep apart the cells of every runner and Ray node on a machine. Only Linux can pin a process."""

    def __init__(self, count: int, folder: Path | None = None) -> None:
        """Work that shares out cores which are already its own keeps its locks in a `folder` of its own."""
        self._locks: dict[int, filelock.BaseFileLock] = {}
        self._cores: list[int] = []
        if not hasattr(os, "sched_getaffinity"):
            return
        usable = sorted(os.sched_getaffinity(os.getpid()))
        first = zlib.crc32(platform.node().encode()) % len(usable)  # containers share cores, but no lock files
        usable = usable[first:] + usable[:first]
        folder = folder or Path(tempfile.gettempdir(), f"any2track-cores-{os.getuid()}")
        for core in usable:
            if len(self._locks) < count:
                with suppress(filelock.Timeout):
                    (lock := filelock.FileLock(folder / str(core), thread_local=False)).acquire(blocking=False)
                    self._locks[core] = lock
        if len(self._locks) < count:
            warnings.warn("another matrix is using the cores, so a budget in minutes buys less", stacklevel=1)
        self._cores = list(dict.fromkeys([*self._locks, *usable]))[:count]

    def pin_thread(self) -> None:
        """A process that the calling thread starts inherits its cores."""
        if self._cores:
            os.sched_setaffinity(0, self._cores)

    def release(self) -> None:
        for lock in self._locks.values():
            lock.release()
