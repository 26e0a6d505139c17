"""`any2track list`"""

import argparse
from collections.abc import Sequence

from any2track_algos.cli.flags import add_import_flag
from any2track_algos.common.run_folder import shipped_policies
from any2track_algos.plugins import find_algorithm, method_names
from any2track_envs.core import REGISTRIES
from any2track_envs.presets import PRESETS, env_id


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    add_import_flag(parser)
    parser.parse_args(words)
    print("methods:")
    width = max(map(len, method_names()), default=0)
    for name in method_names():
        print(f"  {name:{width}}  {_summary(name)}")
    print("shipped policies:", *(f"  {name}" for name in shipped_policies()), sep="\n")
    print("environments:", *(f"  {env_id(name)}" for name in PRESETS), sep="\n")
    for setting, registry in REGISTRIES.items():
        print(f"{setting}:\n  {', '.join(registry) or '(none)'}")
        for name in registry:
            try:
                registry[name]
            except ValueError as error:
                print(f"  {_broken(error)}")


def _summary(name: str) -> str:
    try:
        return (find_algorithm(name).__doc__ or "").strip().partition("\n")[0]
    except ValueError as error:
        return _broken(error)


def _broken(error: ValueError) -> str:
    return "BROKEN: " + " ".join(str(error).split())
