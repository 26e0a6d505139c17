"""Progress bars and tables. Bars go to standard error, so that standard output holds results alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from any2track_algos import training
from any2track_algos.common import team
from any2track_envs.evaluation.results import Scores

_LINE_SECONDS = 15  # between lines where a bar cannot be drawn, as in a log file
_SHOWN = {"mpjpe": "mm", "failures_per_minute": "falls/min"}  # where the method reports them
_COLUMNS = {"mpjpe": "MPJPE", "mpjve": "MPJVE", "mpjpe_root": "root-rel.", "drift": "drift", "mpjpe_global": "global"}


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Yields a function of the share that is done and a note. It adds the time left."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (
        TextColumn("{task.fields[title]}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
    )
    first: tuple[float, float] | None = None
    began = printed = monotonic()
    unprinted = ""
    drawn = console.is_terminal and team.leads()  # torchrun's processes share one terminal
    with Progress(*columns, console=console, transient=True, refresh_per_second=1, disable=not drawn) as bar:
        task = bar.add_task("starting", total=1, title=title)

        def show(done: float, note: str = "") -> None:
            nonlocal first, printed, unprinted
            now = monotonic()
            first = first or (now, done)
            if done > first[1]:
                left = timedelta(seconds=round((1 - done) * (now - first[0]) / (done - first[1])))
                note = f"{left} left  {note}"
            bar.update(task, completed=done, description=note)
            unprinted = "" if console.is_terminal else f"{title} {done:4.0%}  {note}"
            if unprinted and now - printed >= _LINE_SECONDS:
                console.print(unprinted)
                printed, unprinted = now, ""

        yield show
    if unprinted and monotonic() - began >= _LINE_SECONDS:  # or a log would seem to break off
        console.print(unprinted)


def training_note(progress: training.Progress) -> str:
    shown = [f"{progress.measures[name]:.1f} {unit}" for name, unit in _SHOWN.items() if name in progress.measures]
    return "  ".join([f"{progress.steps:,} steps", *shown])


def print_scores(heading: str, rows: Mapping[str, Scores]) -> None:
    caption = "SR in %, MPJVE in mm per frame, other errors in mm; ( ) and ± are 95% intervals"
    lines = []
    for name, scores in rows.items():
        low, high = scores.intervals["sr"] or (0, 100)
        errors = {key: "-" if (value := getattr(scores, key)) is None else f"{value:.1f}" for key in _COLUMNS}
        if interval := scores.intervals["mpjpe"]:
            errors["mpjpe"] += f" ±{interval[1] - (scores.mpjpe or 0):.1f}"
        lines.append([name, str(scores.trials), f"{scores.sr:.1f} ({low:.0f}-{high:.0f})", *errors.values()])
    print_table([heading, "trials", "SR", *_COLUMNS.values()], lines, caption)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], caption: str | None = None, wrapped: int = 1
) -> None:
    """Every cell is plain text. The first columns are `wrapped` words, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, caption=caption, pad_edge=False, collapse_padding=True)
    for title in header[:wrapped]:
        table.add_column(Text(title), overflow="fold")
    for title in header[wrapped:]:
        table.add_column(Text(title), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(table)
