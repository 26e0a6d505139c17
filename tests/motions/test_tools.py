"""`motions info` and `motions convert`, and packs."""

import json
import pickle

import joblib
import numpy as np
import pytest

from any2track_algos import train
from any2track_algos.cli.main import main
from any2track_envs import Motion, load_motion, load_motions, save_motion
from any2track_envs.motion.library import Library
from any2track_envs.motion.quality import assess
from tests.helpers import TINY, forward, standing
from tests.motions.test_formats import asap

UP = np.eye(36)[2]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    return tmp_path


def motions(*words):
    return main(["motions", *words])


def seated():
    pose = standing(100)
    pose[:, 7:19] = [-1.5, 0, 0, 1.5, 0, 0] * 2
    return pose + (0.035 - forward(pose[0]).xpos[7, 2]) * UP


def on_stairs(clips):
    walk = clips["walk"].qpos
    return walk + np.linspace(-0.3, 0.6, len(walk)).clip(0)[:, None] * UP


def test_info_reports_the_faults_that_were_put_in(capsys):
    pose = standing(201)
    pose += (0.035 - forward(pose[0]).xpos[7, 2]) * UP
    pose[:, 0] = np.arange(201) * 0.2 / 50
    pose[10:20, 2] -= 0.05
    pose[100:175, 2] += 0.08
    pose[:20, 35] = 2
    np.savetxt("in/[b]ad_50hz.csv", pose[:, np.r_[:3, 4, 5, 6, 3, 7:36]], delimiter=";")
    assert motions("info", "in", "--json") == 0
    (clip,) = json.loads(capsys.readouterr().out)["clips"]
    expected = {"seconds": 4, "penetration": 0.05, "floating": 1.5, "sliding": 0.2, "beyond_limits": 0.1, "fps": 50}
    assert {key: clip[key] for key in expected} == pytest.approx(expected, abs=1e-3)
    assert (clip["quaternion"], clip["joint_order"], clip["fps_from"]) == ("xyzw", "mujoco", "its name")
    assert motions("info", "in") == 0
    assert "[b]ad_50hz" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_stairs_and_seats_are_dropped_but_jumps_and_falls_are_kept(clips, here, capsys):
    lying = standing(100)
    lying[:, 2:7] = 0.1, 0.7071, 0, 0.7071, 0
    made = {"stairs": on_stairs(clips), "seat": seated(), "lying": lying, "afloat": clips["walk"].qpos + 0.3 * UP}
    for name, poses in made.items():
        save_motion(f"in/{name}.npz", Motion(poses))
    assert motions("convert", "in", "builtin", "all.motions", "--drop-scenes", "--ground") == 0
    kept = {motion.name: motion for motion in load_motions("all.motions")}
    assert kept.keys() == {"lying", "afloat", *clips}
    assert "seat.npz: it needs a seat" in capsys.readouterr().out
    np.testing.assert_allclose(kept["afloat"].qpos, clips["walk"].qpos, atol=1e-3)
    np.testing.assert_allclose(kept["jump"].qpos, clips["jump"].qpos, atol=1e-3)
    assert assess(kept["lying"]).penetration < 1e-3


def test_a_trimmed_csv_is_lafan1s_and_reads_back(clips, here):
    save_motion("in/take_60hz.npz", clips["turn_walking"])
    assert motions("convert", "in", "out", "--csv", "--trim", "1", "3") == 0
    rows, expected = np.loadtxt("out/take_30fps.csv", delimiter=","), clips["turn_walking"].qpos[50:151]
    np.testing.assert_allclose(rows[::3], expected[::5, np.r_[:3, 4, 5, 6, 3, 7:36]], atol=1e-6)
    np.testing.assert_allclose(load_motion("out/take_30fps.csv").qpos, expected, atol=0.02)


def test_nothing_is_overwritten_unasked_and_a_source_never(clips, here, capsys):
    save_motion("in/a.npz", clips["jump"])
    before = (here / "in/a.npz").read_bytes()
    for out in ("in", "in/a.npz"):
        assert motions("convert", "in", out, "--overwrite", "--trim", "0", "1") == 2
        assert "one of the sources" in capsys.readouterr().err
    assert [motions("convert", "in", "b.npz", *flag) for flag in ([], [], ["--overwrite"])] == [0, 2, 0]
    assert (here / "in/a.npz").read_bytes() == before


def test_a_folder_is_filled_up_and_one_bad_clip_spares_the_rest(clips, here, capsys):
    save_motion("in/a.npz", clips["jump"])
    assert motions("convert", "in", "out") == 0
    joblib.dump({"good": asap(clips["wave"].qpos), "bad": asap(clips["wave"].qpos[:1])}, "in/set.pkl")
    assert motions("convert", "in", "out") == 0
    printed = capsys.readouterr()
    assert "already has them: 1" in printed.out and "clip 'bad'" in printed.err
    assert [motion.name for motion in load_motions("out")] == ["a", "good"]


def test_namesakes_and_files_of_several_clips_go_on_after_an_interruption(clips, here):
    save_motion("in/walk.npz", clips["walk"])
    joblib.dump({"first": asap(clips["wave"].qpos), "second": asap(clips["squat"].qpos)}, "in/both.pkl")
    joblib.dump({"walk": asap(clips["turn"].qpos)}, "in/walk.pkl")
    assert motions("convert", "in", "out") == 0
    whole = {path.name: len(load_motion(path)) for path in here.glob("out/**/*.npz")}
    for lost in ("walk_pkl.npz", "both/second.npz"):
        (here / "out" / lost).unlink()
    assert motions("convert", "in", "out") == 0
    assert {path.name: len(load_motion(path)) for path in here.glob("out/**/*.npz")} == whole


def test_a_file_that_was_skipped_at_first_does_not_take_another_s_place(clips, here):
    np.savetxt("in/walk.csv", clips["walk"].qpos[:, np.r_[:3, 4, 5, 6, 3, 7:36]], delimiter=",")
    joblib.dump({"walk": asap(clips["squat"].qpos)}, "in/walk.pkl")
    assert motions("convert", "in", "out") == 1
    assert motions("convert", "in", "out", "--fps", "50") == 0
    assert [len(motion) for motion in load_motions("out")] == [len(clips["walk"]), len(clips["squat"])]


def test_a_clips_place_does_not_depend_on_what_else_the_folder_holds(clips, here):
    (here / "in/a").mkdir()
    for place, name in ("a/walk.npz", "walk"), ("walk.npz", "squat"):
        save_motion(f"in/{place}", clips[name])
        assert motions("convert", "in", "out") == 0
        assert len(load_motion(f"out/{place}")) == len(clips[name])


def test_a_file_whose_every_clip_is_bad_fails_each_time(clips, capsys):
    save_motion("in/a.npz", clips["jump"])
    joblib.dump({name: asap(clips["wave"].qpos[:1]) for name in "xy"}, "in/set.pkl")
    assert [motions("convert", "in", "out") for _ in range(2)] == [1, 1]


def test_an_fps_that_no_file_needs_is_refused(clips, capsys):
    for name in "a_50hz", "b_50hz":
        save_motion(f"in/{name}.npz", clips["jump"])
    assert motions("info", "in", "--fps", "60") == 2
    assert "leave out --fps" in capsys.readouterr().err


def test_a_clip_that_ends_before_the_trim_spares_the_others_in_its_file(clips, here, capsys):
    joblib.dump({"long": asap(clips["walk"].qpos), "short": asap(clips["walk"].qpos[:40])}, "in/both.pkl")
    assert motions("convert", "in", "out", "--trim", "1", "2") == 0
    assert [motion.duration for motion in load_motions("out")] == [1]
    assert "before 1 s: short" in capsys.readouterr().err


def test_clips_of_one_name_or_a_hostile_name_land_inside_the_folder(clips, here):
    clip = asap(clips["wave"].qpos)
    joblib.dump({"a/x": clip, "b/x": clip, "..": clip, "../../y?": clip}, "in/set.pkl")
    assert motions("convert", "in", "out") == 0
    assert sorted(path.name for path in here.glob("out/set/*")) == ["_..npz", "x.npz", "x_2.npz", "y_.npz"]


def test_a_pack_is_the_library_of_its_clips_and_is_shared_not_copied(clips, here):
    assert motions("convert", "builtin", "all.motions") == 0
    packed, plain = load_motions("all.motions"), Library(list(clips.values()))
    assert len(pickle.dumps(Library(packed))) < 500
    for library in (
        Library(packed),
        pickle.loads(pickle.dumps(Library(packed))),
        Library([*packed[:-1], clips["wave"]]),
    ):
        assert library.names.tolist() == plain.names.tolist()
        np.testing.assert_array_equal(library.table, plain.table)
        np.testing.assert_array_equal(library.root, plain.root)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(packed[0])).qpos, clips[packed[0].name].qpos, atol=1e-6)
    assert (train("bptt", "all.motions", out="run", steps=2400, **TINY) / "policy.safetensors").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[:-3],
        lambda b: b[8:],
        lambda b: b"\1" + b[1:],
        lambda b: b.replace(b't": 1', b't": 2'),
    ],
)
def test_a_damaged_pack_is_refused(damage, here):
    motions("convert", "builtin", "all.motions")
    (here / "bad.motions").write_bytes(damage((here / "all.motions").read_bytes()))
    with pytest.raises(ValueError, match=r"bad.motions: (damaged|format)"):
        load_motions("bad.motions")
