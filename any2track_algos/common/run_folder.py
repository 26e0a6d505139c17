"""A run on disk: JSON and safetensors, so that opening one executes nothing. Each file is replaced atomically."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np
import safetensors.numpy
from pydantic import NonNegativeInt

from any2track_algos.common.budget import Limit
from any2track_algos.common.storage import read_json, replace_file, write_json
from any2track_envs.config import Config
from any2track_envs.replacing import PARTIALS
from any2track_envs.validation import Settings

FORMAT_VERSION = 1
PLAN, POLICY, CHECKPOINT = "run.json", "policy.safetensors", "checkpoint.safetensors"
_CHECKSUM = "checksum"
_LOCK = ".lock"

Arrays = dict[str, np.ndarray]


def shipped_policies() -> dict[str, Path]:
    """The runs that come with the package, by name."""
    return {plan.parent.name: plan.parent for plan in sorted(Path(str(files("any2track_policies"))).glob(f"*/{PLAN}"))}


class Plan(Settings):
    """Everything that decides a run."""

    method: str
    settings: dict[str, Any]
    env: str
    config: Config
    seed: NonNegativeInt
    budget: Limit
    motions: list[str] | None  # paths; None where the motions were given as objects
    fps: float | None
    clips: list[tuple[str, int, float]]  # name, length and mean absolute value, to notice other data on resuming
    versions: dict[str, str]
    resumed_with: list[dict[str, str]]  # other versions that trained it later


class RunFolder:
    """A path, with safe ways to store arrays in it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def __fspath__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def seed(self) -> int:
        return self.read_plan().seed

    @classmethod
    def find(cls, run: str | os.PathLike[str]) -> Self:
        """A run to read: the one at that path, or else the shipped policy of that name."""
        folder = cls(run)
        if folder.has(PLAN):
            return folder
        shipped = shipped_policies()
        if os.fspath(run) in shipped:
            return cls(shipped[os.fspath(run)])
        if not folder.path.exists():
            raise FileNotFoundError(f"no such run folder: {folder.path} (shipped policies: {', '.join(shipped)})")
        return folder

    @classmethod
    def unused(cls, name: str) -> Self:
        """A place under `runs/` that is named by the time."""
        stem = f"runs/{name}-{datetime.now():%Y%m%d-%H%M%S}"
        for attempt in count(1):
            path = Path(stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                path.mkdir(parents=True)
            except FileExistsError:
                continue
            break
        return cls(path)

    def check_free(self, resumable: bool = True) -> None:
        leftovers = {self.path / _LOCK, *self.path.glob(PARTIALS)}  # of a run that was killed before it began
        if self.path.exists() and (not self.path.is_dir() or {*self.path.iterdir()} - leftovers):
            hint = ", or continue its run with --resume" if resumable else ""
            raise FileExistsError(f"{self.path} is not an empty folder; choose another{hint}")

    def clear_if_unsaved(self) -> None:
        """Free the folder of a run that failed before it saved anything, so that its command can be tried again."""
        own = [self.path / PLAN, *self.path.glob("events.out.tfevents.*")]
        if {*self.path.iterdir()} <= {*own, self.path / _LOCK}:
            for path in own:
                path.unlink()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other trainers out. The lock ends with the process, so a kill leaves none behind."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise BlockingIOError(f"another process is training in {self.path}") from None
        with lock:
            for leftover in self.path.glob(PARTIALS):
                leftover.unlink()
            yield

    def read_plan(self) -> Plan:
        if self.path.is_file():
            raise NotADirectoryError(f"{self.path} is a file; give the run's folder")
        if not self.path.is_dir():
            raise FileNotFoundError(f"no such run folder: {self.path}")
        if not self.has(PLAN):
            raise FileNotFoundError(f"{self.path} is not a run folder: it has no {PLAN}")
        return read_json(self.path / PLAN, FORMAT_VERSION, Plan)

    def write_plan(self, plan: Plan) -> None:
        write_json(self.path / PLAN, FORMAT_VERSION, plan.model_dump(mode="json"))

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def read_arrays(self, name: str) -> Arrays:
        if not self.has(name):
            raise FileNotFoundError(f"{self.path} has no {name}: its training has not got that far; try train --resume")
        try:
            arrays = safetensors.numpy.load_file(self.path / name)
        except safetensors.SafetensorError as error:
            raise ValueError(f"{self.path / name} is damaged: {error}") from None
        if arrays.pop(_CHECKSUM, None) != _checksum(arrays):
            raise ValueError(f"{self.path / name} is damaged: its checksum does not match")
        return arrays

    def write_arrays(self, name: str, arrays: Arrays) -> None:
        arrays = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        replace_file(self.path / name, safetensors.numpy.save(arrays | {_CHECKSUM: np.array(_checksum(arrays))}))

    def write_checkpoint(self, arrays: Arrays, seconds: float, steps: int) -> None:
        self.write_arrays(CHECKPOINT, arrays | {"seconds": np.array(float(seconds)), "steps": np.array(steps)})

    def spent(self) -> tuple[float, int]:
        """The seconds and steps up to the last checkpoint."""
        saved = self.read_arrays(CHECKPOINT) if self.has(CHECKPOINT) else {}
        return float(saved.get("seconds", 0)), int(saved.get("steps", 0))


def _checksum(arrays: Arrays) -> int:
    """Safetensors notices a cut-off file, but not changed bytes."""
    return sum(zlib.crc32(array.tobytes()) for array in arrays.values())
