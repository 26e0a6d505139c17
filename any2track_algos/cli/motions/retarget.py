"""`any2track motions retarget IN... OUT`"""

import argparse
from collections.abc import Sequence
from functools import partial

from any2track_algos.cli.motions.batch import Batch
from any2track_algos.cli.motions.output import Output, add_output_flags
from any2track_envs.motion.retarget.human import ROLES
from any2track_envs.motion.retarget.run import SUFFIXES, retarget
from any2track_envs.motion.sources import find_files
from any2track_envs.validation import check_names


def run(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    add_output_flags(parser)
    parser.add_argument("--fps", type=float, help="frame rate of files that do not state theirs")
    parser.add_argument("--up", choices=("y", "z"), help="the world's axis (default: y for BVH, z for AMASS)")
    parser.add_argument(
        "--joints", nargs="+", default=[], metavar="ROLE=NAME", help=f"of an unknown skeleton: {', '.join(ROLES)}"
    )
    arguments = parser.parse_args(words)
    joints = dict(pair.partition("=")[::2] for pair in arguments.joints)
    check_names("role", joints, ROLES)
    paths = [path for source in arguments.sources for path in find_files(source, SUFFIXES)]
    output, alone = Output(arguments, paths), len(paths) == 1
    work = partial(retarget, fps=arguments.fps, joints=joints, up=arguments.up, alone=alone)
    output.write(batch := Batch("retargeting", work, output.unwritten, alone))
    return batch.exit_code()
