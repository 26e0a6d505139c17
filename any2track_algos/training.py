"""Running a method to the end of its budget, with logs and checkpoints."""

import os
import shlex
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from any2track_algos.common.budget import Budget
from any2track_algos.common.run_folder import CHECKPOINT, POLICY, Plan, RunFolder
from any2track_algos.methods import Learner, find_method
from any2track_algos.planning import plan_run
from any2track_envs.motion.library import Library
from any2track_envs.motion.loading import MotionSource

_LOG_SECONDS, _CHECKPOINT_SECONDS = 2.0, 20.0


class Progress(NamedTuple):
    run: Path
    spent: float  # share of the budget
    seconds: float
    steps: int
    measures: dict[str, float]  # means since the last report


def train(
    method: str,
    motions: MotionSource = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    report: Callable[[Progress], None] | None = None,
    started: float | None = None,
    **arguments: Any,
) -> Path:
    """Train `method` and return its run folder.

    `arguments` are `env`, `seed`, `fps`, `minutes` or `steps`, and any setting of the method or of `Config`.
    `minutes` counts from `started`, a `time.monotonic()` that defaults to now. On Ctrl-C or SIGTERM it
    writes a checkpoint and raises `KeyboardInterrupt`; `resume` goes on from the last one in `out`.
    """
    started = time.monotonic() if started is None else started
    given = {name: value for name, value in arguments.items() if value is not None}
    with ExitStack() as stack:
        folder, plan, library = _open_run(stack, method, motions, given, out, resume)
        saved = folder.read_arrays(CHECKPOINT) if folder.has(CHECKPOINT) else None
        if saved:
            started -= float(saved["seconds"])
            if plan.budget.share_spent(float(saved["seconds"]), int(saved["steps"])) == 1:
                warnings.warn(f"{folder.path} has already spent that budget; give a larger one to go on", stacklevel=2)
                return folder.path
        folder.write_plan(plan)
        found = find_method(method)
        learner = found.start(library, plan.config, found.settings(**plan.settings), plan.seed, saved)
        stack.callback(learner.close)
        finished = _run(learner, plan.budget, folder, started, report)
    if not finished:
        command = shlex.join(["any2track", "train", method, "--out", str(folder.path), "--resume"])
        raise KeyboardInterrupt(f"stopped and saved; go on with: {command}")
    return folder.path


def _open_run(
    stack: ExitStack,
    method: str,
    motions: MotionSource,
    given: dict[str, Any],
    out: str | os.PathLike[str] | None,
    resume: bool,
) -> tuple[RunFolder, Plan, Library]:
    """Lock the run's folder while `stack` lasts. A new folder is made only once the arguments are known good."""
    if resume:
        if out is None:
            raise ValueError("to resume, name the run's folder with --out")
        folder = RunFolder(out)
        folder.read_plan()  # locking would create a mistyped path
        stack.enter_context(folder.writing())
        plan, clips = plan_run(method, motions, given, folder.read_plan())
    else:
        plan, clips = plan_run(method, motions, given, stored=None)
        folder = RunFolder.unused(method) if out is None else RunFolder(out)
        folder.check_free()  # before the lock leaves its file there
        stack.enter_context(folder.writing())
        folder.check_free()
    return folder, plan, Library(clips)


def _run(
    learner: Learner, budget: Budget, folder: RunFolder, started: float, report: Callable[[Progress], None] | None
) -> bool:
    """Returns whether the budget was spent, as opposed to a signal arriving."""
    from torch.utils.tensorboard import SummaryWriter

    logged = saved = -np.inf
    measures: dict[str, list[float]] = {}
    spent = budget.share_spent(time.monotonic() - started, learner.steps)
    # Points that a killed run logged after its last checkpoint are dropped.
    with SummaryWriter(str(folder.path), purge_step=learner.steps + 1) as log, _deferred_stop() as stop:
        while True:
            for name, value in learner.update(spent).items():
                measures.setdefault(name, []).append(value)
            seconds = time.monotonic() - started
            spent = budget.share_spent(seconds, learner.steps)
            last = spent == 1 or stop.is_set()
            if last or seconds - logged >= _LOG_SECONDS:
                means, measures, logged = {name: fmean(values) for name, values in measures.items()}, {}, seconds
                for name, value in means.items():
                    log.add_scalar(f"train/{name}", value, learner.steps)
                if report:
                    report(Progress(folder.path, spent, seconds, learner.steps, means))
            if last or seconds - saved >= _CHECKPOINT_SECONDS:
                # The policy goes first: a checkpoint that says the run is over then always has its policy.
                folder.write_arrays(POLICY, learner.policy())
                folder.write_arrays(CHECKPOINT, learner.save() | {"seconds": np.array(seconds)})
                log.flush()
                saved = seconds
            if last:
                break
    return spent == 1


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that an update is never cut in half. A second Ctrl-C acts at once."""
    stop = threading.Event()

    def on_signal(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, on_signal) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
