"""`any2track motions ACTION`"""

import argparse
from collections.abc import Sequence
from importlib import import_module

_ACTIONS = {
    "fetch": "download a data set",
    "info": "say how files are read, and what is wrong with their motion",
    "convert": "write clips in our format or as LAFAN1's CSV, mended and filtered",
    "retarget": "turn a human's motion (BVH, AMASS) into the G1's",
    "cluster": "split clips into groups of like motions, for AnyTracker's specialists",
}


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> int:
    parser.add_argument(
        "action", choices=_ACTIONS, help="; ".join(f"{name}: {text}" for name, text in _ACTIONS.items())
    )
    action = parser.parse_args(words[:1] or ["--help"]).action
    inner = type(parser)(prog=f"{parser.prog} {action}", description=_ACTIONS[action], allow_abbrev=False)
    return import_module(f"{__name__}.{action}").run(inner, words[1:])
