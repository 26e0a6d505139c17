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
from typing import Any, NamedTuple

import numpy as np

from any2track_algos.common import team
from any2track_algos.common.budget import Budget
from any2track_algos.common.run_folder import POLICY, Plan, RunFolder
from any2track_algos.common.shared_run import TeamBudget, own_share
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.planning import plan_run
from any2track_algos.plugins import find_algorithm, method_name
from any2track_envs.core import registering_modules
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.library import Library
from any2track_envs.motion.loading import MotionSource
from any2track_envs.motion.variations import variations


class Progress(NamedTuple):
    run: Path
    spent: float  # share of the budget
    seconds: float
    steps: int
    measures: dict[str, float]  # means since the last report


def train(
    method: str | type,
    motions: MotionSource = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    report: Callable[[Progress], None] | None = None,
    started: float | None = None,
    **arguments: Any,
) -> Path:
    """Train `method`, a name or a subclass of `Algorithm` or `Method`, and return its run folder.

    `arguments` are `env`, `seed`, `fps`, `minutes` or `steps`, and any setting of the method or of `Config`.
    Those that are not given come from the run that `like` names, if there is one.
    `minutes` counts from `started`, a `time.monotonic()` that defaults to now. On Ctrl-C or SIGTERM it
    writes a checkpoint and raises `KeyboardInterrupt`; `resume` goes on from the last one in `out`.
    """
    started = time.monotonic() if started is None else started
    given = {name: value for name, value in arguments.items() if value is not None}
    method = method_name(method)
    if resume and not find_algorithm(method).resumes:
        raise ValueError(f"{method} cannot resume; train it again in another folder")
    if team.size() > 1 and not find_algorithm(method).data_parallel:
        raise ValueError(f"{method} cannot train under torchrun; run it by itself")
    with ExitStack() as stack:
        stack.enter_context(team.joined())
        folder, plan, clips = _join_run(stack, method, motions, given, out, resume)
        seconds, steps = team.from_leader(folder.spent)
        if steps and plan.budget.share_spent(seconds, steps) == 1:
            spent = f"{seconds / 60:.1f} minutes and {steps:,} steps"
            warnings.warn(f"{folder.path} has already spent {spent}; give a larger budget to go on", stacklevel=2)
            return folder.path
        budget = (TeamBudget if team.size() > 1 else Budget)(plan.budget, started - seconds, steps)
        found = find_algorithm(method, plan.settings.get("optimizer"))
        algorithm = found(own_share(found.Settings(**plan.settings)))
        envs = TrainingEnvs(_library(clips, plan), plan.config, algorithm.settings.num_envs, found.privileged, budget)
        envs.motions = clips
        envs.reset(seed=plan.seed + team.rank())
        envs.action_space.seed(plan.seed)
        if team.leads():
            folder.write_plan(plan)
            if found.resumes and not resume:
                stack.callback(folder.clear_if_unsaved)
            stack.enter_context(_logging(budget, folder, report))
        with _deferred_stop(budget.interrupted):
            algorithm.train(envs, budget, folder)
    if budget.interrupted.is_set() and (
        budget.spent < 1 or (found.resumes and team.leads() and not folder.has(POLICY))
    ):
        imports = [f"--import={module}" for module in registering_modules() if module != "__main__"]
        command = shlex.join(["any2track", "train", method, *imports, "--out", str(folder.path), "--resume"])
        raise KeyboardInterrupt(f"stopped and saved; go on with: {command}" if found.resumes else "stopped")
    return folder.path


def _join_run(stack: ExitStack, method: str, motions: MotionSource, *rest: Any) -> tuple[RunFolder, Plan, list[Motion]]:
    """Only the leader touches the folder. The others take its plan, and check their own motions against that."""
    clips: list[Motion] = []

    def lead() -> tuple[RunFolder, Plan]:
        folder, plan, clips[:] = _open_run(stack, method, motions, *rest)
        return folder, plan

    folder, plan = team.from_leader(lead)
    return folder, plan, clips or plan_run(method, motions, {}, plan)[1]


def _open_run(
    stack: ExitStack,
    method: str,
    motions: MotionSource,
    given: dict[str, Any],
    out: str | os.PathLike[str] | None,
    resume: bool,
) -> tuple[RunFolder, Plan, list[Motion]]:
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
        folder.check_free(resumable := find_algorithm(method).resumes)  # before the lock leaves its file there
        stack.enter_context(folder.writing())
        folder.check_free(resumable)
    return folder, plan, clips


def _library(clips: list[Motion], plan: Plan) -> Library:
    seconds = plan.settings["variations"] * sum(clip.duration for clip in clips)
    return Library([*clips, *variations(clips, seconds, np.random.default_rng(plan.seed))])


@contextmanager
def _logging(budget: Budget, folder: RunFolder, report: Callable[[Progress], None] | None) -> Iterator[None]:
    from torch.utils.tensorboard import SummaryWriter

    def write(means: dict[str, float]) -> None:
        for name, value in means.items():
            log.add_scalar(f"train/{name}", value, budget.steps)
        if report:
            report(Progress(folder.path, budget.spent, budget.seconds, budget.steps, means))

    # Points that a killed run logged after its last checkpoint are dropped.
    with SummaryWriter(str(folder.path), purge_step=budget.steps + 1, flush_secs=10) as log:
        budget.listeners.append(write)
        yield
        budget.report()


@contextmanager
def _deferred_stop(stop: threading.Event) -> Iterator[None]:
    """Turn Ctrl-C and SIGTERM into a flag, so that an update is never cut in half. A second Ctrl-C acts at once."""

    def on_signal(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, on_signal) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
