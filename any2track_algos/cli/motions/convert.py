"""`any2track motions convert IN... OUT`"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from any2track_algos.cli.motions.batch import Batch, add_reading_flags, motion_files
from any2track_algos.cli.motions.output import Output, add_output_flags
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.loading import OffFloorWarning, read_file
from any2track_envs.motion.quality import assess
from any2track_envs.motion.repair import grounded, trimmed
from any2track_envs.validation import within


def run(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    add_output_flags(parser)
    add_reading_flags(parser)
    parser.add_argument("--trim", nargs=2, type=float, metavar=("START", "END"), help="in s; END may be inf")
    parser.add_argument("--ground", action="store_true", help="shift each clip onto the floor, and lift its dips")
    parser.add_argument("--drop-scenes", action="store_true", help="leave out clips that need stairs or a seat")
    arguments = parser.parse_args(words)
    alone = len(paths := motion_files(arguments)) == 1
    output = Output(arguments, paths)
    batch = Batch("converting", partial(_mended, arguments, alone), output.unwritten, alone)

    def kept() -> Iterator[tuple[Path, Motion]]:
        for path, clips in batch:
            for motion, scene in clips:
                if scene:
                    print(f"Dropped {motion.name} of {path}: it needs {scene}.")
                else:
                    yield path, motion

    output.write(kept())
    return batch.exit_code()


def _mended(arguments: argparse.Namespace, alone: bool, path: Path) -> list[tuple[Motion, str | None]]:
    """Each clip, with the scene that it is to be dropped for."""
    with warnings.catch_warnings(action="ignore" if arguments.ground else "always", category=OffFloorWarning):
        found = read_file(path, arguments.fps, arguments.quaternion, arguments.joint_order, alone, skip_bad_clips=True)
    motions = [clip.motion for clip in found]
    if arguments.trim:
        motions = _trimmed(path, motions, *arguments.trim)
    return [
        (grounded(motion) if arguments.ground else motion, assess(motion).scene if arguments.drop_scenes else None)
        for motion in motions
    ]


def _trimmed(path: Path, motions: list[Motion], start: float, end: float) -> list[Motion]:
    """One clip that ends too early does not cost a file its others."""
    reaching = [motion for motion in motions if motion.duration > start] or motions
    if short := [motion.name for motion in motions if motion not in reaching]:
        warnings.warn(f"{path}: skipped what ends before {start:g} s: {', '.join(short)}", stacklevel=1)
    with within(path):
        return [trimmed(motion, start, end) for motion in reaching]
