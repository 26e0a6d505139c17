"""Working through many files in parallel, where one that fails does not stop the rest."""

import argparse
import multiprocessing
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from threadpoolctl import threadpool_limits

from any2track_algos.cli.display import progress_bar
from any2track_envs.motion.conventions import JOINT_ORDERS, QUATERNIONS, rate_in_name
from any2track_envs.motion.sources import find_motion_files
from any2track_envs.world.simulator import usable_cores

T = TypeVar("T")

_WORTH_PROCESSES = 4 * 2**20  # bytes; less is done before a process has started
_AHEAD = 64  # files in the workers' hands, which bounds the results that wait in memory


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fps", type=float, help="frame rate of files that do not state theirs")
    parser.add_argument("--quaternion", choices=QUATERNIONS, help="where neither names nor data tell")
    parser.add_argument("--joint-order", choices=JOINT_ORDERS, help="likewise")


def motion_files(arguments: argparse.Namespace) -> list[Path]:
    paths = [path for source in arguments.sources for path in find_motion_files(source)]
    rates = {rate_in_name(path.stem) for path in paths}
    if arguments.fps and None not in rates and rates != {arguments.fps}:
        raise ValueError(f"every file's name states its frame rate, and not all as {arguments.fps:g}; leave out --fps")
    return paths


class Batch(Generic[T]):
    """Yields each file with what `work` made of it, in order, and reports the others."""

    def __init__(self, title: str, work: Callable[[Path], T], paths: Sequence[Path], alone: bool) -> None:
        """The error of a file that was given `alone` is raised."""
        self._alone = alone
        self._title, self._attempt, self._paths = title, partial(_attempt, work), paths
        self.failures = 0

    def __iter__(self) -> Iterator[tuple[Path, T]]:
        with progress_bar(self._title) as show:
            for done, (path, (result, notes)) in enumerate(zip(self._paths, self._outcomes(), strict=True), 1):
                show(done / len(self._paths), f"{done}/{len(self._paths)} files")
                for note in notes:
                    warnings.warn(note, stacklevel=1)
                if not isinstance(result, Exception):
                    yield path, result
                elif self._alone:
                    raise result
                else:
                    self.failures += 1
                    print(f"any2track: skipped {result}", file=sys.stderr)

    def exit_code(self) -> int:
        if self.failures:
            print(f"{self.failures} of {len(self._paths)} files were skipped.", file=sys.stderr)
        return 1 if self.failures else 0

    def _outcomes(self) -> Iterator[tuple[T | Exception, list[str]]]:
        workers = min(usable_cores(), len(self._paths))
        if workers <= 1 or sum(path.stat().st_size for path in self._paths) < _WORTH_PROCESSES:
            yield from map(self._attempt, self._paths)
            return
        with ExitStack() as stack:
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), threadpool_limits, (1,))
            stack.callback(pool.shutdown, cancel_futures=True)
            for first in range(0, len(self._paths), workers * _AHEAD):
                yield from pool.map(self._attempt, self._paths[first : first + workers * _AHEAD])


def _attempt(work: Callable[[Path], T], path: Path) -> tuple[T | Exception, list[str]]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return work(path), [str(warning.message) for warning in caught]
        except (ValueError, OSError) as error:
            return error, []
