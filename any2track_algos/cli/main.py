"""Choosing the subcommand, and turning faults into one line."""

import argparse
import sys
import time
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

_COMMANDS = {
    "demo": "train on the built-in clips for a few minutes, and score the result",
    "train": "train a method",
    "eval": "score a trained policy",
    "check": "fail if a policy scores worse than a recorded baseline",
    "play": "watch a motion, or a policy that tracks it, in a browser or as a video",
    "export": "write a policy as one ONNX file",
    "deploy": "run a policy on a G1 over DDS: by default, on sim-robot",
    "sim-robot": "a simulated G1 that speaks the real one's protocol, on loopback",
    "motions": "fetch, inspect, convert, retarget or cluster motion files",
    "list": "show the methods, policies, environments and terms that are installed",
    "bench": "train and score a matrix of methods, conditions and seeds; or measure speed",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    started = time.monotonic()
    listing = "\n".join(f"  {name:11}{summary}" for name, summary in _COMMANDS.items())
    parser = Parser(
        prog="any2track",
        description="Motion tracking for the Unitree G1.",
        epilog=f"commands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("any2track"))
    parser.add_argument("command", choices=_COMMANDS, metavar="COMMAND")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    try:
        chosen = parser.parse_args((sys.argv[1:] if argv is None else argv) or ["--help"])
        inner = Parser(prog=f"any2track {chosen.command}", description=_COMMANDS[chosen.command], allow_abbrev=False)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            # Imported late, so that each command loads only what it needs.
            module = import_module(f"any2track_algos.cli.{chosen.command.replace('-', '_')}")
            return module.run(inner, chosen.words, started) or 0
    except (ValueError, OSError) as error:
        _say(f"error: {error}")
        return 2
    except KeyboardInterrupt as interruption:
        _say(str(interruption) or "stopped")
        return 130


def _say(message: str) -> None:
    print("any2track:", " ".join(message.splitlines()), file=sys.stderr)
