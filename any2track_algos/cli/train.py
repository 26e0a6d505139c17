"""`any2track train METHOD`"""

import argparse
from collections.abc import Sequence

from any2track_algos.cli.display import progress_bar, training_note
from any2track_algos.cli.flags import add_settings_flags, add_world_flags, parse
from any2track_algos.common import team
from any2track_algos.common.run_folder import PLAN, RunFolder
from any2track_algos.planning import DEFAULT_MINUTES
from any2track_algos.plugins import find_algorithm, method_names
from any2track_algos.training import train
from any2track_envs.config import Config


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    parser.usage = "%(prog)s METHOD [options]"
    parser.add_argument(
        "method", help=f"one of {', '.join(method_names())}, or module:Class; METHOD --help lists its settings"
    )
    add_world_flags(parser)
    parser.add_argument(
        "--minutes", type=float, help=f"wall-clock time, start-up included (default: {DEFAULT_MINUTES})"
    )
    parser.add_argument("--steps", type=int, help="simulator steps, in place of --minutes")
    parser.add_argument("--out", metavar="RUN", help="the run's folder (default: a new one under runs/)")
    parser.add_argument("--resume", action="store_true", help="go on with the run in --out")
    parser.add_argument("--like", metavar="RUN", help="start anew with that run's settings, seed and budget")
    # The method and the optimizer decide which settings there are, so they have to be known before parsing.
    named = [word for word in words[:1] if not word.startswith("-")] or [w for w in words if w in method_names()]
    if named:
        method = find_algorithm(named[0], _optimizer(words))
        add_settings_flags(parser, "the method's settings", method.Settings)
        add_settings_flags(parser, "the task's settings, whose defaults --env changes", Config, method.config)
    arguments = parse(parser, words)
    with progress_bar("training") as show:
        folder = train(**arguments, started=started, report=lambda now: show(now.spent, training_note(now)))
    if team.leads():
        print(folder)


def _optimizer(words: Sequence[str]) -> str | None:
    """The one that is asked for, or that of the run that is resumed or copied."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--optimizer", "--out", "--like"):
        parser.add_argument(flag, nargs="?")
    known, others = parser.parse_known_args(words)
    if "--resume" in others and known.out and (folder := RunFolder(known.out)).has(PLAN):
        return folder.read_plan().settings.get("optimizer")
    return known.optimizer or (known.like and RunFolder.find(known.like).read_plan().settings.get("optimizer"))
