"""Finding a method by name, through the `any2track.algorithms` entry points."""

import os
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any, Protocol

import numpy as np

from any2track_algos.common.run_folder import POLICY, Arrays, RunFolder
from any2track_envs.config import Config, Task
from any2track_envs.motion.library import Library
from any2track_envs.validation import Settings, check_names

ENTRY_POINT_GROUP = "any2track.algorithms"


class Policy(Protocol):
    task: Task

    def __call__(self, observations: np.ndarray) -> np.ndarray: ...


class Learner(Protocol):
    """A method at work. `train` drives it, and sees to the budget, the logs and the checkpoints."""

    steps: int  # taken in the simulator so far

    def update(self, spent: float) -> dict[str, float]:
        """Learn a little, when the share `spent` of the budget is gone. Returns values to log."""

    def policy(self) -> Arrays:
        """What `Method.load` needs."""

    def save(self) -> Arrays:
        """What `Method.start` needs to go on from here, with `steps`."""

    def close(self) -> None: ...


class Method(Protocol):
    settings: type[Settings]
    config: Mapping[str, Any]  # its defaults for `Config`; the id's and the user's settings override them

    def check(self, task: Task) -> None:
        """Raise a `ValueError` for a task that it cannot learn."""

    def start(self, library: Library, config: Config, settings: Any, seed: int, saved: Arrays | None) -> Learner: ...

    def load(self, arrays: Arrays, task: Task) -> Policy: ...


def method_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


def find_method(name: str) -> Method:
    check_names("method", [name], method_names())
    return entry_points(group=ENTRY_POINT_GROUP)[name].load()()


def load_policy(run: str | os.PathLike[str]) -> Policy:
    """The trained policy in a run folder: a function of batched observations, which carries its `task`."""
    folder = RunFolder(run)
    plan = folder.read_plan()
    return find_method(plan.method).load(folder.read_arrays(POLICY), plan.config.task)
