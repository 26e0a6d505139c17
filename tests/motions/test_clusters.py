"""`motions cluster`."""

import csv
import tomllib
from collections import Counter

import pytest

from any2track_algos.cli.main import main
from any2track_envs import Motion, save_motion
from any2track_envs.motion.clusters.captions import verbs_by_clip
from any2track_envs.motion.clusters.file import clusters_text, read_clusters
from any2track_envs.motion.clusters.grouping import cluster_motions
from tests.helpers import SHARED, needs_shared

CAPTIONS = SHARED / "data/formats/humanml3d"
SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def members(clusters):
    return {name: {motion.name for motion in cluster.motions} for name, cluster in clusters.items()}


def takes(clip, prefix, speeds=(45, 50, 55)):
    return [Motion(clip.qpos, fps, f"{prefix}{fps}") for fps in speeds]


def test_lafan1_goes_by_category_and_the_rest_by_movement(clips):
    named = [Motion(clips["walk"].qpos, name=name) for name in ("run1_subject2", "run2_subject1", "dance1_subject1")]
    kinds = [takes(clips[name], name) for name in ("walk", "squat", "wave")]
    found = members(cluster_motions([*named, *(take for kind in kinds for take in kind)], count=3))
    assert (found.pop("run"), found.pop("dance")) == ({"run1_subject2", "run2_subject1"}, {"dance1_subject1"})
    assert sorted(map(sorted, found.values())) == sorted([take.name for take in kind] for kind in kinds)


def test_more_clusters_than_clips_and_identical_clips(clips):
    assert members(cluster_motions([clips["walk"]])) == {"group1": {"walk"}}
    assert members(cluster_motions(takes(clips["walk"], "a", [50]) + takes(clips["walk"], "b", [50]))) == {
        "group1": {"a50", "b50"}
    }


def test_any_name_comes_back_from_the_file(clips, tmp_path):
    names = ['a"b', "c\\d\n", "# e", "\x7f", "走"]
    (path := tmp_path / "c.toml").write_text(
        clusters_text(cluster_motions([Motion(clips["walk"].qpos, name=name) for name in names])), "utf-8"
    )
    assert read_clusters(path) == {"group1": tuple(names)}


def test_a_clip_in_two_clusters_is_refused(tmp_path):
    (path := tmp_path / "c.toml").write_text('[clusters]\na = ["walk"]\nb = ["kick", "walk"]')
    with pytest.raises(ValueError, match="'walk' is in both 'a' and 'b'"):
        read_clusters(path)


def test_verbs_are_found_under_the_names_that_converters_give(tmp_path):
    (tmp_path / "texts").mkdir()
    rows = ["source_path,new_name", "./pose_data/CMU/06/06_01_poses.npy,7.npy", "./ACCAD/A1 - Stand_poses.npy,8.npy"]
    (tmp_path / "index.csv").write_text("\n".join(rows))
    (tmp_path / "texts/7.txt").write_text("x#a/DET be/VERB walk/VERB#0#0\ny#walk/VERB ball/NOUN dribble/VERB#0#0")
    (tmp_path / "texts/8.txt").write_text("z#stand/VERB#0#0")
    names = ["cmu_06_01_poses_120_jpos", "A1_-_Stand_stageii", "106_01_poses", "06_01", "recovery_50_06_01_poses"]
    assert verbs_by_clip(tmp_path, names) == {names[0]: Counter(walk=2, dribble=1), names[1]: Counter(stand=1)}


@needs_shared
def test_real_captions_split_takes_as_their_file_names_would(clips, tmp_path, capsys):
    """KIT names its takes by their action. The motions are stand-ins, so only the captions can tell them apart."""
    with (CAPTIONS / "index.csv").open() as index:
        stems = sorted({row["source_path"].split("/")[-1][:-4] for row in csv.DictReader(index)})
    actions = {action: [s for s in stems if s.startswith(action)][:8] for action in ("kick_", "wave_", "walking_slow")}
    for action, names in actions.items():
        for name in names:
            save_motion(tmp_path / f"{name}.npz", clips["walk" if action == "walking_slow" else "stand"])
    save_motion(tmp_path / "uncaptioned.npz", clips["turn_walking"])
    words = [tmp_path, out := tmp_path / "c.toml", "--captions", CAPTIONS, "--text-model", SMALL_MODEL, "--count", 3]
    assert main(["motions", "cluster", *map(str, words)]) == 0
    found = tomllib.loads(out.read_text())["clusters"]
    assert {name: {*names} for name, names in found.items()} == {
        "kick": {*actions["kick_"]},
        "wave": {*actions["wave_"]},
        "walk": {*actions["walking_slow"], "uncaptioned"},
    }
    assert "24 of 25" in capsys.readouterr().out
    assert "# Clips: 8" in out.read_text()
    assert main(["motions", "cluster", "builtin", str(out)]) == 2
