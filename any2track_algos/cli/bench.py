"""`any2track bench MATRIX`"""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path

from any2track_algos.cli import speed
from any2track_algos.cli.display import print_table, progress_bar
from any2track_algos.cli.flags import add_import_flag, add_motion_flags
from any2track_algos.conditions import HEADLINE_METRICS
from any2track_algos.matrix.cell import ERROR, Cell
from any2track_algos.matrix.local import local_slots
from any2track_algos.matrix.plan import MatrixPlan
from any2track_algos.matrix.runner import Slot, check_results_folder, only_runner, run_cells
from any2track_algos.matrix.spec import find_matrix, read_matrix, shipped_matrices
from any2track_algos.report.files import PAGE, write_report
from any2track_algos.report.layout import measured_lines
from any2track_algos.report.summary import Summary, summarise
from any2track_envs.motion.loading import load_motions
from any2track_envs.validation import check_count, within
from any2track_envs.world.simulator import usable_cores


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> int:
    if words and words[0] in speed.TIMINGS:
        speed.run(parser, words, started)
        return 0
    arguments = _parse(parser, words)
    path = find_matrix(arguments.matrix)
    plan, root = _plan(path, arguments), (arguments.out or Path("runs", f"bench-{path.stem}")).expanduser().absolute()
    check_results_folder(root)
    if arguments.dry_run:
        _print_plan(plan, root, arguments)
        return 0
    slots = _slots(plan, arguments)
    with only_runner(root):
        failures = {}
        if not all(cell.is_done(root) for cell in plan.cells):
            with slots as opened, progress_bar(path.stem) as show:
                try:
                    failures = run_cells(plan.cells, root, opened, show)
                except KeyboardInterrupt:
                    raise KeyboardInterrupt("stopped; the same command goes on from here") from None
        write_report(summary := summarise(path.stem, plan, root, failures), root)
    _print_results(summary)
    _print_failures(failures, root)
    print(f"Report: {root / PAGE}")
    return 1 if failures else 0


def _parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    parser.usage = "%(prog)s MATRIX [options]"
    parser.epilog = (
        "`bench speed`, `bench methods` and `bench soak` measure the project itself; each has its own --help."
    )
    parser.add_argument("matrix", metavar="MATRIX", help=f"a TOML file, or one of {', '.join(shipped_matrices())}")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="for cells and report (default: runs/bench-MATRIX)")
    parser.add_argument("--dry-run", action="store_true", help="show the plan and its cost, and change nothing")
    parser.add_argument("--jobs", type=int, help="cells at a time (default: as many as the cores allow)")
    parser.add_argument("--ray", metavar="ADDRESS", help="run the cells on this Ray cluster")
    add_motion_flags(parser, "the matrix's")
    add_import_flag(parser)
    arguments = parser.parse_args(words)
    if arguments.jobs is not None:
        check_count("--jobs", arguments.jobs, most=4096)
    return arguments


def _plan(path: Path, arguments: argparse.Namespace) -> MatrixPlan:
    given = {name: value for name in ("motions", "fps") if (value := getattr(arguments, name)) is not None}
    matrix = read_matrix(path).replace(**given)
    if not matrix.motions:
        raise ValueError(f"{path} names no motions; give --motions PATH, or --motions builtin")
    motions = load_motions(matrix.motions, matrix.fps)
    with within(path):
        return MatrixPlan(matrix, motions)


def _slots(plan: MatrixPlan, arguments: argparse.Namespace) -> AbstractContextManager[Sequence[Slot]]:
    if not arguments.ray:
        return nullcontext(local_slots(plan.motions, plan.matrix.cores, arguments.jobs))
    if not find_spec("ray"):
        raise ValueError('--ray needs the extra of that name: pip install ".[ray]"')
    from any2track_algos.matrix.cluster import cluster_slots

    return cluster_slots(arguments.ray, plan, arguments.jobs)


def _print_plan(plan: MatrixPlan, root: Path, arguments: argparse.Namespace) -> None:
    left = {cell: cell.core_minutes * (1 - cell.share_done(root)) for cell in plan.cells}
    scorings: dict[Cell | None, list[Cell]] = {}
    for cell in plan.cells:
        scorings.setdefault(None if cell.method else cell.parent, []).append(cell)
    rows = []
    for cell in scorings.pop(None):
        own = scorings.get(cell, [])
        budget = f"{cell.arguments['minutes']:g} min" if "minutes" in cell.arguments else f"{cell.arguments['steps']:,}"
        scored = f"{sum(scoring.is_done(root) for scoring in own)}/{len(own)}" if own else ""
        cost = left[cell] + sum(left[scoring] for scoring in own)
        rows.append([cell.title, budget, f"{cell.share_done(root):.0%}", scored, f"{cost:,.1f}"])
    print_table(["", "budget", "trained", "scored", "core-minutes left"], rows)
    hours, undone = sum(left.values()) / 60, sum(not cell.is_done(root) for cell in plan.cells)
    print(f"{undone} of {len(plan.cells)} cells are left in {root}: about {hours:,.2f} core-hours.")
    if jobs := arguments.jobs or (0 if arguments.ray else usable_cores() // plan.matrix.cores):
        print(f"At {jobs} at a time, that is at least {60 * hours / (jobs * plan.matrix.cores):,.1f} minutes.")


def _print_results(summary: Summary) -> None:
    """SR and MPJPE alone, to fit a terminal."""
    rows, each = [], len(HEADLINE_METRICS)
    for line in measured_lines(summary):
        pairs = zip(line.entries[::each], line.entries[1::each], strict=True)
        rows.append([line.label, *(f"{sr.value} / {mpjpe.value}" for sr, mpjpe in pairs)])
    print_table(["SR (%) / MPJPE (mm)", *summary["matrix"]["conditions"]], rows)


def _print_failures(failures: dict[Cell, str], root: Path) -> None:
    for cell, fault in failures.items():
        print(f"FAILED {cell.title}: {fault} (see {root / cell.path / ERROR})")
