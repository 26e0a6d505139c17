"""Training a student's teachers, side by side, as cells of the matrix runner. Each is a run of its own."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from any2track_algos.common.budget import Budget, Limit
from any2track_algos.common.layout import FRAME_TERM
from any2track_algos.common.run_folder import CHECKPOINT, POLICY, RunFolder
from any2track_algos.common.storage import read_json, write_json
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.distillation.student import Student
from any2track_algos.matrix.cell import ERROR, RUN, Cell
from any2track_algos.matrix.code_version import code_version
from any2track_algos.matrix.local import LocalSlot
from any2track_algos.matrix.runner import run_cells
from any2track_algos.matrix.split import chosen_clips
from any2track_algos.planning import choose_settings, plan_run
from any2track_algos.plugins import find_algorithm
from any2track_algos.trained import load_policy
from any2track_envs.config import Config
from any2track_envs.core import registering_modules
from any2track_envs.validation import Settings, within
from any2track_envs.world.simulator import usable_cores

FORMAT_VERSION = 1
TEACHERS, GROUPS = "teachers", "groups.json"
_COMMON = "common"
_BRANCH_RATE = 0.4  # of the learning rates; at full rate, a short branch would only undo what it started with
_LEAST_MINUTES = 0.001


class Teacher(NamedTuple):
    run: Path
    clips: list[int]  # indices into the motions of the student's run


class _Groups(Settings):
    groups: dict[str, list[int]]


class Interrupted(Exception):
    pass


def teacher_arguments(student: Student, config: Config) -> dict[str, Any]:
    """Those of `train`, but for `init` and the budget."""
    settings = student.settings
    names = find_algorithm(student.teacher, settings.optimizer).Settings.model_fields.keys() - {"init"}
    observations = tuple(term for term in config.observations if term != FRAME_TERM)
    own = {"observations": observations, "policy_widths": settings.teacher_widths or settings.policy_widths}
    return {name: getattr(settings, name) for name in names} | dict(config) | own


def check_teachers(student: Student, config: Config) -> None:
    with within("its teachers"):
        found = find_algorithm(student.teacher, student.settings.optimizer)
        init = student.settings.init  # a resumed run may have outlived it
        given = {"init": init} if init and Path(init).exists() else {}
        choose_settings(found, "Tracking", teacher_arguments(student, config) | given)


def read_teachers(run: RunFolder) -> dict[str, Teacher]:
    groups = read_json(run / TEACHERS / GROUPS, FORMAT_VERSION, _Groups).groups
    return {
        name: Teacher(run / TEACHERS / _folder(i, name) / RUN, clips) for i, (name, clips) in enumerate(groups.items())
    }


def _folder(index: int, name: str) -> str:
    return f"{index + 1}-" + re.sub(r"[^\w-]", "_", name)[:40]


@dataclass(frozen=True, eq=False)
class _TeacherCell(Cell):
    """Its title is its folder. The student's run fixes the settings, and may resume on other cores or code."""

    @cached_property
    def path(self) -> Path:
        return Path(self.title)


class TeacherTraining:
    def __init__(self, student: Student, envs: TrainingEnvs, budget: Budget, run: RunFolder) -> None:
        self._student, self._motions, self._budget, self._run = student, envs.motions, budget, run
        self._root, plan, settings = run / TEACHERS, run.read_plan(), student.settings
        self._arguments = teacher_arguments(student, envs.config) | {"env": plan.env, "seed": plan.seed}
        self._common_share = 0 if settings.init else settings.common_share
        self._steps = 0  # of the teachers that are done
        self.start: str | None = settings.init  # the run that every teacher starts from

    def train(self) -> list[Teacher]:
        """Does what is not yet done. Raises `Interrupted` on Ctrl-C."""
        if self._common_share:
            self._train({_COMMON: list(range(len(self._motions)))}, 0, self._common_share)
            self.start = str(self._root / _COMMON / RUN)
        if not (self._root / GROUPS).exists():
            groups = self._student.groups(self._motions, load_policy(self.start) if self.start else None)
            self._root.mkdir(exist_ok=True)
            write_json(self._root / GROUPS, FORMAT_VERSION, {"groups": groups})
        teachers = list(read_teachers(self._run).values())
        clips = {teacher.run.parent.name: teacher.clips for teacher in teachers}
        self._train(clips, self._common_share, 1 - self._student.settings.distill_share)
        return teachers

    def _train(self, groups: dict[str, list[int]], first: float, last: float) -> None:
        """They share the part of the budget from `first` to `last`."""
        cores = max(usable_cores() // len(groups), 1)
        jobs = min(usable_cores() // cores, len(groups))
        modules = tuple(name for name in registering_modules() if name != "__main__")
        code, method = code_version(modules), self._student.teacher
        cells = [
            _TeacherCell(name, None, method, {}, "", code, modules, cores, 1, tuple(groups[name])) for name in groups
        ]
        if undone := [cell for cell in cells if not cell.is_done(self._root)]:
            runs, limit = [RunFolder(self._root / cell.path / RUN) for cell in undone], self._budget.limit
            if limit.minutes:
                spent = sum(run.spent()[0] for run in runs)
                left = last * limit.minutes - (self._budget.seconds - spent / jobs) / 60
                each = Limit(minutes=max(left / ceil(len(undone) / jobs), _LEAST_MINUTES))
            else:
                each = Limit(steps=max(round((last - first) * (limit.steps or 0) / len(cells)), 1))
            for cell, run in zip(undone, runs, strict=True):
                self._prepare(cell, run, each)
            self._run_cells(undone, jobs, (each.steps or 0) * len(cells), len(undone) / len(cells), last)
        self._steps += sum(cell.read_result(self._root)["steps"] for cell in cells)
        self._budget.steps = max(self._budget.steps, self._steps)

    def _prepare(self, cell: Cell, run: RunFolder, limit: Limit) -> None:
        """A branch of the common teacher is its checkpoint, resumed on other clips: so it keeps critic and model."""
        arguments = self._arguments | limit.model_dump(exclude_none=True)
        if self.start:
            arguments |= _gentler(arguments)
        cell.arguments.update(arguments, init=self._student.settings.init)
        if run.has(CHECKPOINT):  # the budget, the cores or the device may have changed
            plan = run.read_plan()
            run.write_plan(plan.replace(budget=limit, settings=plan.settings | {"device": arguments["device"]}))
        elif self._common_share and self.start:
            plan, _ = plan_run(self._student.teacher, chosen_clips(self._motions, cell.clips), arguments, stored=None)
            saved = RunFolder(self.start).read_arrays(CHECKPOINT)
            saved.pop("failures", None)
            run.path.mkdir(parents=True, exist_ok=True)
            run.write_plan(plan)
            run.write_checkpoint(saved | _gentler(saved), seconds=0, steps=0)

    def _run_cells(self, cells: list[Any], jobs: int, steps: int, undone_share: float, last: float) -> None:
        budget = self._budget

        def show(share: float, _: str) -> None:
            done = 1 - undone_share * (1 - share)
            budget.steps = max(budget.steps, self._steps + round(done * steps))
            budget.log({"teachers_done": done})
            if not self._run.has(POLICY):
                self._save_clock(last)
            if budget.interrupted.is_set():
                raise Interrupted

        slots = [LocalSlot(self._motions, claims=self._root / ".cores") for _ in range(jobs)]
        for cell, fault in run_cells(cells, self._root, slots, show).items():
            raise ValueError(f"the teacher {cell.title} failed: {fault} (see {self._root / cell.path / ERROR})")

    def _save_clock(self, last: float) -> None:
        """No later than `last`: a run whose clock shows the whole budget counts as finished."""
        budget, limit = self._budget, self._budget.limit
        seconds = min(budget.seconds, 60 * last * limit.minutes - 2) if limit.minutes else budget.seconds
        steps = min(budget.steps, int(last * limit.steps)) if limit.steps else budget.steps
        self._run.write_checkpoint({}, seconds, steps)


def _gentler(values: dict[str, Any]) -> dict[str, Any]:
    """The learning rates among settings or in a checkpoint, for a branch. KL grows as a rate's square."""
    rates = {name: _BRANCH_RATE * value for name, value in values.items() if name.rpartition("_")[2] == "rate"}
    return rates | ({"target_kl": _BRANCH_RATE**2 * values["target_kl"]} if "target_kl" in values else {})
