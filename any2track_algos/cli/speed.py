"""`any2track bench speed` and `any2track bench methods`"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from any2track_algos.bench import methods, speed
from any2track_algos.cli.flags import add_motion_flags
from any2track_algos.plugins import load_policy
from any2track_envs.world.simulator import usable_cores


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    parser.add_argument("benchmark", choices=TIMINGS, help="the environments' speed, or the methods'")
    add_motion_flags(parser)
    parser.add_argument("--num-envs", type=int, help="(default: 1024 for speed; the methods' own)")
    parser.add_argument("--seconds", type=float, default=6, help="for each rate (default: %(default)s)")
    parser.add_argument(
        "--peer", metavar="COMMAND", help="a command that times another suite and prints its steps/s last"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the lines")
    policy = parser.add_argument_group("for speed").add_mutually_exclusive_group()
    policy.add_argument(
        "--policy", type=Path, metavar="RUN", help="also time its Controller, and a 500-trial evaluation"
    )
    policy.add_argument(
        "--train", type=float, metavar="MINUTES", help="also train, for peak memory, and time evaluating that"
    )
    group = parser.add_argument_group("for methods")
    group.add_argument(
        "--beside", nargs="*", default=methods.WITH_HISTORY, metavar="METHOD", help="what to time beside ppo"
    )
    group.add_argument("--unilab-sizes", action="store_true", help="use the networks and batches of UniLab's PPO")
    arguments = parser.parse_args(words)
    if not 0 < arguments.seconds < float("inf"):
        parser.error(f"--seconds must be positive, got {arguments.seconds}")
    if arguments.policy:
        load_policy(arguments.policy)  # a wrong path should not wait for the other timings
    figures = TIMINGS[arguments.benchmark](arguments)
    if arguments.json:
        print(json.dumps({"cores": usable_cores(), "figures": [figure._asdict() for figure in figures]}))
        return
    print(f"On {usable_cores()} cores:")
    for name, value, unit in figures:
        print(f"{value:>10,.{0 if value >= 100 else 2}f} {unit:8}{name}", flush=True)


def _time_suite(arguments: argparse.Namespace) -> Iterator[speed.Figure]:
    motions, fps, policy = arguments.motions, arguments.fps, arguments.policy
    num_envs = 1024 if arguments.num_envs is None else arguments.num_envs
    with TemporaryDirectory() as scratch:
        if arguments.train is not None:
            yield from speed.time_training(motions, fps, arguments.train, policy := Path(scratch))
        yield from speed.time_environments(motions, fps, num_envs, arguments.seconds, arguments.peer)
        if policy and not getattr(load_policy(policy), "oracle", False):
            yield from speed.time_controller(policy, motions, fps, arguments.seconds)
        if policy:
            yield from speed.time_evaluation(policy, motions, fps)


def _time_methods(arguments: argparse.Namespace) -> Iterator[speed.Figure]:
    given = {name: value for name in ("num_envs", "fps") if (value := getattr(arguments, name)) is not None}
    sizes = (methods.UNILAB_SIZES if arguments.unilab_sizes else {}) | given
    return methods.time_methods(arguments.beside, arguments.motions, sizes, arguments.seconds, arguments.peer)


TIMINGS = {"speed": _time_suite, "methods": _time_methods}
