"""What the timings share."""

import resource
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from statistics import median
from time import perf_counter
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    unit: str


def beside_floor(name: str, value: float, floor_name: str, floor: float, unit: str) -> Iterator[Figure]:
    """A floor does only the part of the work that no design could avoid."""
    yield Figure(name, value, unit)
    yield Figure(f"{name}: {floor_name}", floor, unit)
    yield Figure(f"{name}: share of that speed", 100 * (value / floor if unit.endswith("/s") else floor / value), "%")


def median_seconds(work: Callable[[], object], seconds: float) -> float:
    """Of the calls that fit into `seconds`, and at least one."""
    times: list[float] = []
    while sum(times) < seconds:
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return median(times)


def peak_gigabytes() -> float:
    """Of this process, plus its largest child that has ended."""
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def peer_rate(command: str) -> float:
    done = subprocess.run(shlex.split(command), capture_output=True, text=True)
    try:
        return float(done.stdout.split()[-1])
    except (IndexError, ValueError):
        raise ValueError(f"the peer's command printed no steps per second: {done.stderr[-200:]}") from None
