"""`any2track bench speed`, `bench methods` and `bench soak`"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from any2track_algos.cli.flags import add_import_flag, add_motion_flags
from any2track_algos.optimizers.choice import OPTIMIZERS
from any2track_algos.timing import environments, methods, policies, tools
from any2track_algos.timing.figures import Figure, peak_gigabytes
from any2track_algos.timing.soak import soak
from any2track_algos.trained import load_policy
from any2track_algos.training import train
from any2track_envs.motion.library import Library
from any2track_envs.motion.loading import load_motions
from any2track_envs.presets import PRESETS
from any2track_envs.validation import check_count
from any2track_envs.world.simulator import usable_cores

_SWEPT_SIZES = 1024, 1, 16, 8192
_TRACKER_BATCHES = 192, 4096


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    """The first of `words` names the timing."""
    add_flags, measure = TIMINGS[words[0]]
    parser.prog, parser.description = f"{parser.prog} {words[0]}", measure.__doc__
    add_motion_flags(parser)
    add_import_flag(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the lines")
    add_flags(parser)
    arguments = parser.parse_args(words[1:])
    if not 0 < getattr(arguments, "seconds", 1) < float("inf"):
        parser.error(f"--seconds must be positive, got {arguments.seconds}")
    figures = measure(arguments)
    if arguments.json:
        print(json.dumps({"cores": usable_cores(), "figures": [figure._asdict() for figure in figures]}))
        return
    print(f"On {usable_cores()} cores:")
    for name, value, unit in figures:
        print(f"{value:>10,.{0 if value >= 100 or isinstance(value, int) else 2}f} {unit:8}{name}", flush=True)


def _add_rate_flags(parser: argparse.ArgumentParser, default_envs: str) -> None:
    parser.add_argument("--num-envs", type=int, help=f"(default: {default_envs})")
    parser.add_argument("--seconds", type=float, default=6, help="for each rate (default: %(default)s)")
    parser.add_argument(
        "--peer", metavar="COMMAND", help="a command that times another suite and prints its steps/s last"
    )


def _add_suite_flags(parser: argparse.ArgumentParser) -> None:
    _add_rate_flags(parser, "1024")
    parser.add_argument("--sweep", action="store_true", help="time all five ids at 1 to 8,192 robots, and the tracker")
    policy = parser.add_mutually_exclusive_group()
    policy.add_argument(
        "--policy", type=Path, metavar="RUN", help="also time its Controller, and a 500-trial evaluation"
    )
    policy.add_argument(
        "--train", type=float, metavar="MINUTES", help="also train, for peak memory, and time that policy"
    )
    parser.add_argument("--retarget", type=Path, metavar="FILE", help="also time retargeting this BVH or AMASS file")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also time the report of this results.json")


def _time_suite(arguments: argparse.Namespace) -> Iterator[Figure]:
    """Time the suite, each part beside its floor. Run it on an idle machine."""
    motions, fps, policy, seconds = arguments.motions, arguments.fps, arguments.policy, arguments.seconds
    if policy:
        load_policy(policy)  # a wrong path should not wait for the other timings
    with TemporaryDirectory() as scratch:
        if arguments.train is not None:  # first, since peak memory never falls
            train("bptt", motions, fps=fps, device="cpu", minutes=arguments.train, out=(policy := Path(scratch)))
            yield Figure("training, peak memory of both processes", peak_gigabytes(), "GB")
        yield from tools.time_retargeting(arguments.retarget, fps, seconds) if arguments.retarget else ()
        yield from tools.time_report(arguments.report, seconds) if arguments.report else ()
        yield from tools.time_start_up(seconds)
        start = perf_counter()
        library = Library(clips := load_motions(motions, fps))
        yield Figure(f"loading {len(clips)} clips", perf_counter() - start, "s")
        envs, sizes = (list(PRESETS), _SWEPT_SIZES) if arguments.sweep else (["Tracking", "Terrain"], _SWEPT_SIZES[:1])
        sizes = sizes if arguments.num_envs is None else (arguments.num_envs,)
        yield from environments.time_environments(library, envs, sizes, seconds, arguments.peer)
        if policy and not getattr(load_policy(policy), "oracle", False):
            yield from policies.time_controller(policy, clips, seconds)
        yield from policies.time_evaluation(policy, clips) if policy else ()
    if arguments.sweep:
        from any2track_algos.timing.networks import time_tracker  # torch, which nothing else here needs

        for batch in _TRACKER_BATCHES:
            yield from time_tracker(batch, seconds)


def _add_method_flags(parser: argparse.ArgumentParser) -> None:
    _add_rate_flags(parser, "the methods' own")
    parser.add_argument(
        "--beside",
        nargs="*",
        default=methods.WITH_HISTORY,
        metavar="METHOD",
        help="what to time beside ppo (default: the methods with a history)",
    )
    parser.add_argument("--optimizer", choices=OPTIMIZERS, help="(default: ppo)")
    parser.add_argument("--device", help="cpu or cuda (default: a GPU if there is one)")
    parser.add_argument("--unilab-sizes", action="store_true", help="use the networks and batches of UniLab's PPO")


def _time_methods(arguments: argparse.Namespace) -> Iterator[Figure]:
    """Time the methods end to end. Run it on an idle machine."""
    names = "num_envs", "fps", "optimizer", "device"
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    sizes = (methods.UNILAB_SIZES if arguments.unilab_sizes else {}) | given
    return methods.time_methods(arguments.beside, arguments.motions, sizes, arguments.seconds, arguments.peer)


def _add_soak_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=int, default=10_000_000, help="of all robots together (default: %(default)s)")


def _soak(arguments: argparse.Namespace) -> Iterator[Figure]:
    """Step the All environment under random and extreme actions, and fail on an output that is not finite."""
    check_count("--steps", arguments.steps)
    return soak(Library(load_motions(arguments.motions, arguments.fps)), arguments.steps)


TIMINGS = {
    "speed": (_add_suite_flags, _time_suite),
    "methods": (_add_method_flags, _time_methods),
    "soak": (_add_soak_flags, _soak),
}
