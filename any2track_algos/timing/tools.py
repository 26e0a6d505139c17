"""Timing what comes before and after a run: start-up, motion files and reports."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from any2track_algos.common.storage import read_json
from any2track_algos.report.files import write_report
from any2track_algos.report.summary import FORMAT_VERSION, Summary
from any2track_algos.timing.figures import Figure, beside_floor, median_seconds
from any2track_envs.motion.retarget.run import retarget


def time_start_up(seconds: float) -> Iterator[Figure]:
    def python(*words: str) -> float:
        return median_seconds(lambda: subprocess.run([sys.executable, *words], capture_output=True), seconds / 4)

    imported, floor = (python("-c", f"import {module}") for module in ("any2track_envs", "gymnasium"))
    yield from beside_floor("import any2track_envs", imported, "import gymnasium", floor, "s")
    helped, floor = python("-m", "any2track_algos.cli", "--help"), python("-c", "pass")
    yield from beside_floor("any2track --help", helped, "bare Python", floor, "s")


def time_retargeting(path: Path, fps: float | None, seconds: float) -> Iterator[Figure]:
    played = retarget(path, fps).duration
    yield Figure(f"retarget, {played:.0f} s of motion", median_seconds(lambda: retarget(path, fps), seconds), "s")


def time_report(results: Path, seconds: float) -> Iterator[Figure]:
    summary: Summary = read_json(results, FORMAT_VERSION, dict)
    with TemporaryDirectory() as scratch:
        yield Figure("a matrix's report", median_seconds(lambda: write_report(summary, Path(scratch)), seconds), "s")
