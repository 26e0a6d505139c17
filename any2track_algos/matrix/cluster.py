"""Running cells on a Ray cluster. No disk is shared: a cell's files go to its node, and come back as they change."""

import logging
import math
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from any2track_algos.common.run_folder import CHECKPOINT
from any2track_algos.common.storage import replace_file
from any2track_algos.matrix.cell import RESULT, RUN, STOPPED, Cell
from any2track_algos.matrix.code_version import local_sources
from any2track_algos.matrix.local import LocalSlot
from any2track_algos.matrix.plan import MatrixPlan
from any2track_envs.motion.clip import Motion

Files = dict[Path, bytes | None]  # by their path in the results' folder; None for one that was deleted

_ATTEMPTS = 3  # of a cell whose node is lost
_POLL_SECONDS = 2.0
_QUIET_SECONDS = 120.0


@contextmanager
def cluster_slots(address: str, plan: MatrixPlan, jobs: int | None) -> Iterator[list["RemoteSlot"]]:
    sources = local_sources({module for cell in plan.cells for module in cell.modules})
    environment = {"py_modules": list(map(str, sources))} if sources else None
    with ray.init(address, runtime_env=environment, logging_level=logging.ERROR, log_to_driver=False):
        cores = plan.matrix.cores
        jobs = jobs or sum(int(node["Resources"].get("CPU", 0)) // cores for node in ray.nodes() if node["Alive"])
        if not jobs:
            raise ValueError(f"no node of the cluster has {cores} CPUs; give --jobs if it adds nodes on demand")
        motions = ray.put(plan.motions)
        yield [RemoteSlot(motions) for _ in range(jobs)]


class RemoteSlot:
    """Each cell gets a new actor. One that idled would hold CPUs which a lost node's cell needs."""

    def __init__(self, motions: Any) -> None:
        self._motions, self._closed = motions, False

    def run(self, cell: Cell, root: Path) -> str | None:
        for _ in range(_ATTEMPTS):
            files = _read(root, _inputs(cell, root))
            actor: Any = ray.remote(_NodeWork).options(num_cpus=cell.cores).remote(cell, files, self._motions)
            try:
                return self._follow(cell, actor, root)
            except RayTaskError as error:
                return f"{type(error.cause).__name__}: {error.cause}"
            except RayError as error:
                lost = " ".join(str(error).split())
            finally:
                ray.kill(actor)
        return f"its worker was lost {_ATTEMPTS} times: {lost}"

    def close(self) -> None:
        self._closed = True

    def _follow(self, cell: Cell, actor: Any, root: Path) -> str | None:
        answer, patience = actor.poll.remote(), time.monotonic() + _QUIET_SECONDS
        while not self._closed:
            if ray.wait([answer], timeout=_POLL_SECONDS)[0]:
                files, finished, fault = ray.get(answer)
                _write(root, files)
                if finished:
                    return fault
                answer, patience = actor.poll.remote(), math.inf
            elif time.monotonic() > patience:
                warnings.warn(f"{cell.title} is still waiting for a node with {cell.cores} free CPUs", stacklevel=1)
                patience = math.inf
        return STOPPED


class _NodeWork:
    """The node's side: the cell runs as a local one does, in a temporary folder."""

    def __init__(self, cell: Cell, files: Files, motions: list[Motion]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="any2track-")
        self._cell, self._root = cell, Path(self._scratch.name)
        _write(self._root, files)
        self._sent = self._stamps()
        self._slot = LocalSlot(motions)
        self._work = ThreadPoolExecutor(1).submit(self._slot.run, cell, self._root)

    def poll(self) -> tuple[Files, bool, str | None]:
        """The files that have changed, whether the cell has ended, and its fault."""
        finished = bool(wait([self._work], _POLL_SECONDS).done)
        stamps = {path: stamp for path, stamp in self._stamps().items() if finished or path.name != RESULT}
        changed = [path for path in stamps | self._sent if stamps.get(path) != self._sent.get(path)]
        files, self._sent = _read(self._root, changed), stamps
        if finished:
            self._slot.close()
            self._scratch.cleanup()
        return files, finished, self._work.result() if finished else None

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        stamps = {}
        for path in _files_in(self._root, self._cell.path):
            with suppress(FileNotFoundError):
                status = (self._root / path).stat()
                stamps[path] = status.st_mtime_ns, status.st_size
        return stamps


def _inputs(cell: Cell, root: Path) -> list[Path]:
    """What an earlier attempt left, and the policy of the parent."""
    parents = _files_in(root, cell.parent.path / RUN) if cell.parent else []
    return [*_files_in(root, cell.path), *(path for path in parents if path.name != CHECKPOINT)]


def _files_in(root: Path, folder: Path) -> list[Path]:
    found = (root / folder).rglob("*")
    return [path.relative_to(root) for path in found if path.is_file() and not path.name.startswith(".")]


def _vouches(path: Path) -> tuple[bool, bool]:
    """A result vouches for its cell's files, and a checkpoint for its policy: they are read first, written last."""
    return path.name == RESULT, path.name == CHECKPOINT


def _read(root: Path, paths: Iterable[Path]) -> Files:
    files: Files = dict.fromkeys(sorted(paths, key=_vouches, reverse=True))
    for path in files:
        with suppress(FileNotFoundError):
            files[path] = (root / path).read_bytes()
    return files


def _write(root: Path, files: Files) -> None:
    for path in sorted(files, key=_vouches):
        if (content := files[path]) is None:
            (root / path).unlink(missing_ok=True)
        else:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            replace_file(root / path, content)
