"""`any2track motions fetch NAME`"""

import argparse
from collections.abc import Sequence

from any2track_envs.motion.datasets import DATASETS, fetch
from any2track_envs.motion.loading import load_motions


def run(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    parser.add_argument("name", choices=DATASETS, type=str.lower)
    parser.add_argument("--again", action="store_true", help="download the files that are already there too")
    arguments = parser.parse_args(words)
    print(DATASETS[arguments.name].licence, flush=True)
    motions = load_motions(folder := fetch(arguments.name, arguments.again))
    minutes = sum(motion.duration for motion in motions) / 60
    print(f"{len(motions)} clips, {minutes:.0f} minutes, are in {folder}\nUse them with --motions {arguments.name}")
    return 0
