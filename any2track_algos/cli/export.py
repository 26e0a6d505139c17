"""`any2track export POLICY FILE.onnx`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from any2track_algos.cli.flags import add_import_flag, check_unwritten


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    parser.add_argument("policy", metavar="POLICY", help="a run folder, or a shipped policy such as any2track-lafan1")
    parser.add_argument("file", metavar="FILE.onnx", type=Path)
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    add_import_flag(parser)
    arguments = parser.parse_args(words)
    check_unwritten(path := arguments.file.expanduser(), arguments.overwrite)
    from any2track_algos.deploy.export import export  # torch, which --help does without

    difference = export(arguments.policy, path)
    print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB). It acts within {difference:.0e} rad of its source.")
