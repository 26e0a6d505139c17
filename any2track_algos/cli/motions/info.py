"""`any2track motions info IN...`"""

import argparse
import json
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from any2track_algos.cli.display import print_table
from any2track_algos.cli.motions.batch import Batch, add_reading_flags, motion_files
from any2track_envs.motion.loading import OffFloorWarning, read_file
from any2track_envs.motion.quality import assess

_CAPTION = (
    "dips: deepest point under the floor; floats: time off it for longer than a jump; "
    "slides: mean speed of a flat foot; limits: frames with a joint past its limit"
)


def run(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    parser.add_argument("sources", nargs="+", metavar="IN", help="files, folders or globs")
    add_reading_flags(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, in m, s and shares, in place of the table")
    arguments = parser.parse_args(words)
    alone = len(paths := motion_files(arguments)) == 1
    batch = Batch("reading", partial(_describe, arguments, alone), paths, alone)
    clips = [clip for _, described in batch for clip in described]
    if arguments.json:
        print(json.dumps({"format": 1, "clips": clips}))
    else:
        header = ["clip", "read as", "fps", "seconds", "dips", "floats", "slides", "limits", "needs"]
        print_table(header, map(_row, clips), _CAPTION, wrapped=2)
        print(f"Clips: {len(clips)}, lasting {sum(clip['seconds'] for clip in clips) / 60:.1f} minutes.")
    return batch.exit_code()


def _describe(arguments: argparse.Namespace, alone: bool, path: Path) -> list[dict[str, Any]]:
    with warnings.catch_warnings(action="ignore", category=OffFloorWarning):  # the table says the same
        found = read_file(path, arguments.fps, arguments.quaternion, arguments.joint_order, alone, True)
    return [
        {"file": str(path), "name": clip.motion.name, "seconds": clip.motion.duration, "read_as": clip.format}
        | {**clip.reading._asdict(), "fps": clip.fps, "fps_from": clip.fps_from, **assess(clip.motion)._asdict()}
        for clip in found
    ]


def _row(clip: dict[str, Any]) -> list[str]:
    return [
        clip["name"],
        f"{clip['read_as']}; {clip['quaternion']}; {clip['joint_order']} joints; rate from {clip['fps_from']}",
        f"{clip['fps']:.4g}",
        f"{clip['seconds']:.1f}",
        f"{100 * clip['penetration']:.1f} cm",
        f"{clip['floating']:.1f} s",
        "-" if clip["sliding"] is None else f"{100 * clip['sliding']:.0f} cm/s",
        f"{clip['beyond_limits']:.0%}",
        clip["scene"] or "",
    ]
