"""`any2track bench speed`"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from any2track_algos.bench import speed
from any2track_algos.cli.flags import add_motion_flags
from any2track_algos.plugins import load_policy
from any2track_envs.world.simulator import usable_cores


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    parser.add_argument("benchmark", choices=["speed"])
    add_motion_flags(parser)
    parser.add_argument("--num-envs", type=int, default=1024, help="(default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=6, help="for each rate (default: %(default)s)")
    parser.add_argument(
        "--peer", metavar="COMMAND", help="a command that times another suite and prints its steps/s last"
    )
    policy = parser.add_mutually_exclusive_group()
    policy.add_argument("--policy", type=Path, metavar="RUN", help="also time a 500-trial evaluation of this run")
    policy.add_argument(
        "--train", type=float, metavar="MINUTES", help="also train, for peak memory, and time evaluating that"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the lines")
    arguments = parser.parse_args(words)
    if not 0 < arguments.seconds < float("inf"):
        parser.error(f"--seconds must be positive, got {arguments.seconds}")
    if arguments.policy:
        load_policy(arguments.policy)  # a wrong path should not wait for the other timings
    if arguments.json:
        print(json.dumps({"cores": usable_cores(), "figures": [figure._asdict() for figure in _figures(arguments)]}))
        return
    print(f"On {usable_cores()} cores:")
    for name, value, unit in _figures(arguments):
        print(f"{value:>10,.{0 if value >= 100 else 2}f} {unit:8}{name}", flush=True)


def _figures(arguments: argparse.Namespace) -> Iterator[speed.Figure]:
    motions, fps, policy = arguments.motions, arguments.fps, arguments.policy
    with TemporaryDirectory() as scratch:
        if arguments.train is not None:
            yield from speed.time_training(motions, fps, arguments.train, policy := Path(scratch))
        yield from speed.time_environments(motions, fps, arguments.num_envs, arguments.seconds, arguments.peer)
        if policy:
            yield from speed.time_evaluation(policy, motions, fps)
