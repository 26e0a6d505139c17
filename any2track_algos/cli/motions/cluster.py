"""`any2track motions cluster IN... OUT`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from any2track_algos.cli.display import print_table
from any2track_algos.cli.flags import check_unwritten
from any2track_algos.cli.motions.batch import add_reading_flags
from any2track_algos.common.storage import replace_file
from any2track_envs.motion.clusters.captions import verbs_by_clip
from any2track_envs.motion.clusters.features import CLIP
from any2track_envs.motion.clusters.file import MAX_CLUSTERS, clusters_text, describe
from any2track_envs.motion.clusters.grouping import DEFAULT_COUNT, cluster_motions
from any2track_envs.motion.loading import load_motions
from any2track_envs.validation import check_count


def run(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    parser.add_argument("sources", nargs="+", metavar="IN", help="files, folders, globs or lafan1")
    parser.add_argument("out", type=Path, metavar="OUT", help="a .toml file, for `train anytracker --clusters`")
    parser.add_argument(
        "--count", type=int, default=DEFAULT_COUNT, help="clusters besides LAFAN1's categories (default: %(default)s)"
    )
    parser.add_argument("--captions", type=Path, metavar="FOLDER", help="HumanML3D's index.csv and texts, for AMASS")
    parser.add_argument("--text-model", metavar="NAME", help=f"of sentence-transformers, or a folder (default: {CLIP})")
    parser.add_argument("--seed", type=int, default=0, help="of K-means (default: 0)")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")
    add_reading_flags(parser)
    arguments = parser.parse_args(words)
    out = _checked(arguments)
    motions = load_motions(
        arguments.sources, arguments.fps, quaternion=arguments.quaternion, joint_order=arguments.joint_order
    )
    verbs = {}
    if arguments.captions:
        if not (verbs := verbs_by_clip(arguments.captions.expanduser(), {motion.name for motion in motions})):
            raise ValueError("none of the clips has a caption; they are found by AMASS's names, such as 06_01_poses")
        print(f"Clips with a caption: {sum(motion.name in verbs for motion in motions):,} of {len(motions):,}.")
    clusters = cluster_motions(motions, arguments.count, verbs, arguments.text_model or CLIP, arguments.seed)
    out.parent.mkdir(parents=True, exist_ok=True)
    replace_file(out, clusters_text(clusters).encode())
    print_table(["cluster", "clips", "minutes", "top verbs"], ([name, *describe(c)] for name, c in clusters.items()))
    print(f"Written to {out}.")
    return 0


def _checked(arguments: argparse.Namespace) -> Path:
    """Returns where to write."""
    check_count("--count", arguments.count, most=MAX_CLUSTERS // 2)
    check_count("--seed", arguments.seed, least=0)
    if arguments.text_model and not arguments.captions:
        raise ValueError("--text-model has nothing to read without --captions")
    if (out := arguments.out.expanduser()).suffix.lower() != ".toml":
        raise ValueError(f"OUT is the .toml file to write, got {out}")
    check_unwritten(out, arguments.overwrite)
    return out
