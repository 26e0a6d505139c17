"""Doing one cell, in the process that was given it."""

import shutil
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from any2track_algos.common.run_folder import CHECKPOINT, RunFolder
from any2track_algos.common.training_envs import CURVES
from any2track_algos.conditions import DISTURBANCE_SETTINGS
from any2track_algos.matrix.cell import ERROR, PROGRESS, RUN, STOPPED, Cell
from any2track_algos.matrix.code_version import code_version
from any2track_algos.matrix.split import chosen_clips
from any2track_algos.plugins import find_algorithm, import_plugin
from any2track_algos.trained import load_policy
from any2track_algos.training import train
from any2track_envs.config import Config
from any2track_envs.evaluation.run import evaluate
from any2track_envs.motion.clip import Motion
from any2track_envs.presets import preset, short_name
from any2track_envs.world.terrain import Terrain

_CURVE_POINTS = 40
_PROGRESS_SECONDS = 1.0


class CellWorker:
    def __init__(self, motions: Sequence[Motion]) -> None:
        self._motions = motions

    def perform(self, cell: Cell, root: Path) -> str | None:
        """Leaves the cell's result in its folder, or returns what went wrong."""
        folder = root / cell.path
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ERROR).unlink(missing_ok=True)
        try:
            for module in cell.modules:
                import_plugin(module)
            if code_version(cell.modules) != cell.code:
                raise ValueError("the code here is not the runner's: it was edited since, or has other versions")
            work = self._train if cell.method else self._score
            cell.write_result(root, work(cell, folder, _progress_file(folder / PROGRESS)))
        except KeyboardInterrupt:  # a terminal's Ctrl-C reaches this process too, and a training has then saved
            return STOPPED
        except Exception as error:  # a plug-in may raise anything, and not all of it can be sent back
            (folder / ERROR).write_text(traceback.format_exc())
            return f"{type(error).__name__}: {error}"
        return None

    def _train(self, cell: Cell, folder: Path, progress: Callable[[float], None]) -> dict[str, Any]:
        _warm_up(cell.arguments)
        method, run = str(cell.method), RunFolder(folder / RUN)
        if run.has(CHECKPOINT) and find_algorithm(method).resumes:
            arguments: dict[str, Any] = {"resume": True}
        else:
            shutil.rmtree(run, ignore_errors=True)
            arguments = cell.arguments | ({"init": folder.parent / RUN} if cell.parent else {})
        train(
            method,
            chosen_clips(self._motions, cell.clips),
            out=run,
            report=lambda now: progress(now.spent),
            **arguments,
        )
        return _logged(run.path)

    def _score(self, cell: Cell, folder: Path, progress: Callable[[float], None]) -> dict[str, Any]:
        arguments = dict(cell.arguments)
        policy = load_policy(folder.parent / RUN, oracle=arguments.pop("oracle"))
        evaluation = evaluate(policy, chosen_clips(self._motions, cell.clips), **arguments, progress=progress)
        return {"oracle": evaluation.protocol["oracle"], "trials": [asdict(trial) for trial in evaluation.results]}


def _warm_up(arguments: dict[str, Any]) -> None:
    """What a process does only once is not charged to the budget of its first cell."""
    import torch.utils.tensorboard  # noqa: F401

    changes = {name: arguments[name] for name in arguments.keys() & DISTURBANCE_SETTINGS}
    if (world := Config(**preset(short_name(arguments.get("env", "Tracking"))) | changes)).terrain_height:
        Terrain(world)


def _progress_file(path: Path) -> Callable[[float], None]:
    written = -_PROGRESS_SECONDS

    def write(share: float) -> None:
        nonlocal written
        if time.monotonic() - written >= _PROGRESS_SECONDS:
            path.write_text(f"{share:.4f}")
            written = time.monotonic()

    return write


def _logged(run: Path) -> dict[str, Any]:
    """The steps that a run took, and its curves as (step, mean) points. TensorBoard's log outlasts a resumption."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    log, steps, curves = EventAccumulator(str(run), size_guidance={"scalars": 0}).Reload(), 0, {}
    for name in CURVES:
        if f"train/{name}" in log.Tags()["scalars"]:
            points = np.array([(event.step, event.value) for event in log.Scalars(f"train/{name}")])
            points = points[1:] if len(points) > 1 else points  # the first is of robots that have only just started
            pieces = np.array_split(points, min(len(points), _CURVE_POINTS))
            steps, curves[name] = int(points[-1, 0]), [piece.mean(axis=0).round(2).tolist() for piece in pieces]
    return {"steps": steps, "resumed": max(len(list(run.glob("events.out.tfevents.*"))) - 1, 0), "curves": curves}
