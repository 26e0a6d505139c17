"""Other people's motion formats. Files are written here as their tools write them, with bodies from plain MuJoCo."""

import os
import pickle
import warnings
from collections import Counter

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from any2track_envs import load_motion, load_motions, robot
from any2track_envs.motion.conventions import choose_reading, rate_in_name
from any2track_envs.motion.recording import Recording
from tests.helpers import SHARED, forward, needs_shared, turned, yaw

ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28]
NO_WRISTS = [*range(19), *range(22, 26)]
XYZW = np.r_[:3, 4, 5, 6, 3, 7:36]
WRITTEN_AS = {
    ("xyzw", "mujoco"): np.arange(36),
    ("wxyz", "mujoco"): np.argsort(XYZW),
    ("xyzw", "isaac"): np.r_[:7, 7 + np.array(ISAAC)],
}
NAMES = np.array([f"{name}_joint" for name in robot.JOINT_NAMES])
FORMATS = SHARED / "data/formats"


@pytest.fixture(scope="module")
def qpos(clips):
    poses = turned(clips["turn_walking"].qpos[100:220], yaw(70))
    poses[:, 7:][:, [19, 20, 21, 26, 27, 28]] = 0
    return poses


def bodies(qpos, first=1):
    frames = [forward(pose) for pose in qpos]
    return np.array([data.xpos[first:] for data in frames]), np.array([data.xquat[first:] for data in frames])


def mjlab(path, qpos, joints=slice(None), first=1, turn=slice(None), **more):
    places, turns = bodies(qpos, first)
    arrays = {"fps": [50], "joint_pos": qpos[:, 7:][:, joints], "body_pos_w": places, "body_quat_w": turns[..., turn]}
    np.savez(path, **arrays | more)


def gmr(qpos, joints=slice(None), **more):
    values = {"fps": np.float64(50), "root_pos": qpos[:, :3], "root_rot": qpos[:, XYZW[3:7]]}
    return values | {"dof_pos": np.asfortranarray(qpos[:, 7:][:, joints]), "link_body_list": None} | more


def asap(qpos):
    values = {"root_trans_offset": qpos[:, :3], "tags": np.array([None, "a"]), "words": np.array(["ab"])}
    return values | {"root_rot": qpos[:, XYZW[3:7]], "dof": qpos[:, 7:][:, NO_WRISTS].astype(">f8"), "fps": 50}


def bones_seed(path, qpos):
    root = [f"root_{change}{axis}" for change in ("translate", "rotate") for axis in "XYZ"]
    yaw_pitch_roll = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).as_euler("ZYX", degrees=True)
    table = np.c_[np.arange(len(qpos)), 100 * qpos[:, :3], yaw_pitch_roll[:, ::-1], np.degrees(qpos[:, 7:])]
    np.savetxt(path, table, delimiter=",", header=",".join(["Frame", *root, *(NAMES + "_dof")]), comments="")


def amass_npz(path, qpos):
    places, turns = bodies(qpos)
    joints = {"dof_names": NAMES[::-1], "dof_positions": qpos[:, :6:-1], "body_names": robot.LINK_NAMES[::-1]}
    np.savez(path, fps=[50], **joints, body_positions=places[:, ::-1], body_rotations=turns[:, ::-1])


def locomujoco(path, qpos, ends=()):
    joints = {"joint_names": ["root", *NAMES[NO_WRISTS[::-1]]], "xpos": None, "split_points": [0, *ends, len(qpos)]}
    np.savez(path, qpos=np.c_[qpos[:, :7], qpos[:, 7:][:, NO_WRISTS[::-1]]], frequency=50.0, **joints)


WRITERS = {
    "mjlab.npz": mjlab,
    "mjlab_with_world.npz": lambda path, qpos: mjlab(path, qpos, first=0, joint_names=NAMES.astype(object)),
    "isaac.npz": lambda path, qpos: mjlab(path, qpos, ISAAC),
    "isaac_xyzw.npz": lambda path, qpos: mjlab(path, qpos, ISAAC, turn=[1, 2, 3, 0]),
    "holosoma.npz": lambda path, qpos: mjlab(path, qpos, first=0, joint_pos=qpos, joint_names=NAMES),
    "amass_120_jpos.npz": amass_npz,
    "locomujoco.npz": locomujoco,
    "amass_50_jpos.npy": lambda path, qpos: np.save(path, qpos[:, XYZW] - 0.793 * np.eye(36)[2]),
    "plain_50fps.npy": np.save,
    "isaac_50hz.csv": lambda path, qpos: np.savetxt(path, qpos[:, np.r_[XYZW[:7], 7 + np.array(ISAAC)]]),
    "bones_50fps.CSV": bones_seed,
    "gmt.pkl": lambda path, qpos: path.write_bytes(pickle.dumps(gmr(qpos, NO_WRISTS))),
    "gmr_wxyz.pkl": lambda path, qpos: path.write_bytes(pickle.dumps(gmr(qpos, root_rot=qpos[:, 3:7]))),
    "asap.pkl": lambda path, qpos: joblib.dump({"/data/take": asap(qpos)}, path),
} | {
    f"gmr_{protocol}.pkl": lambda path, qpos, protocol=protocol: path.write_bytes(pickle.dumps(gmr(qpos), protocol))
    for protocol in (2, 4, 5)
}


def assert_same(motion, qpos, atol=1e-6):
    signed = motion.qpos.copy()
    signed[:, 3:7] *= np.sign((signed[:, 3:7] * qpos[:, 3:7]).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(signed, qpos, atol=atol)


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_motion_that_was_written(name, qpos, tmp_path):
    WRITERS[name](tmp_path / name, qpos)
    with warnings.catch_warnings(action="error"):
        assert_same(load_motion(tmp_path / name), qpos)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [name for name in WRITERS if not name.lower().endswith("csv")])
@given(share=st.floats(0, 0.99), byte=st.integers(0, 255), cut=st.booleans())
def test_a_damaged_file_raises_nothing_but_an_error_that_names_it(name, qpos, tmp_path_factory, share, byte, cut):
    WRITERS[name](path := tmp_path_factory.mktemp("damaged") / name, qpos[:4])
    content = bytearray(path.read_bytes())
    place = int(share**2 * len(content))  # headers come first
    path.write_bytes(content[:place] if cut else content[:place] + bytes([byte]) + content[place + 1 :])
    try:
        load_motion(path)
    except ValueError as error:
        assert name in str(error)
    else:
        assert not cut


@pytest.mark.parametrize(
    ("name", "rate"),
    [
        ("walk_01_fps30", 30),
        ("take2_fps_60", 60),
        ("a_29.97FPS_2", 29.97),
        ("01_poses_120_jpos", 120),
        ("01_01_jpos", None),
    ],
)
def test_a_clips_number_is_not_its_rate(name, rate):
    assert rate_in_name(name) == rate


def test_locomujocos_g1_has_no_waist_roll_or_pitch(qpos, tmp_path):
    kept = [*range(13), *range(15, 20), *range(22, 27)]
    joints = {"joint_names": ["root", *NAMES[kept]], "split_points": [0, len(qpos)], "frequency": 50}
    np.savez(tmp_path / "a.npz", qpos=np.c_[qpos[:, :7], qpos[:, 7:][:, kept]], **joints)
    np.testing.assert_array_equal(load_motion(tmp_path / "a.npz").qpos[:, 7:], qpos[:, 7:] * np.isin(range(29), kept))


def test_a_csv_that_is_cut_within_its_last_number_is_refused(qpos, tmp_path):
    np.savetxt(path := tmp_path / "a_50fps.csv", qpos, delimiter=",")
    path.write_text(whole := path.read_text().rstrip())
    assert_same(load_motion(path), qpos)
    path.write_text(whole[:-8])
    with pytest.raises(ValueError, match="cut off"):
        load_motion(path)


def test_in_a_folder_what_is_given_reaches_only_the_files_that_need_it(qpos, tmp_path):
    np.savetxt(tmp_path / "a_50fps.csv", qpos[:, XYZW])
    np.savetxt(tmp_path / "b_50fps.csv", qpos)
    np.save(tmp_path / "mean.npy", qpos.mean(axis=0))
    with pytest.warns(UserWarning, match="passed over .*mean.npy"):
        for motion in load_motions(tmp_path, quaternion="wxyz"):
            assert_same(motion, qpos)
    with pytest.raises(ValueError, match="means 50 fps, but fps is 60"):
        load_motions(tmp_path / "*.csv", fps=60)


@needs_shared
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_short_windows_of_lafan1_are_read_right_or_refused():
    outcomes = Counter()
    for path in sorted(SHARED.glob("data/lafan1_g1/*.csv")):
        rows = np.loadtxt(path, delimiter=",", max_rows=4000)
        for window in (rows[first : first + 90] for first in range(0, len(rows) - 90, 300)):
            for reading, columns in WRITTEN_AS.items():
                recording = Recording("", window[:, columns], ("xyzw", "wxyz"), ("mujoco", "isaac"))
                try:
                    outcomes[reading, choose_reading(recording, 30, None, None, insist=False) == reading] += 1
                except ValueError:
                    outcomes[reading, "refused"] += 1
    usual, *others = WRITTEN_AS
    assert (outcomes[usual, False], outcomes[usual, "refused"] <= 2) == (0, True), outcomes
    assert all(outcomes[other, True] > 520 and outcomes[other, False] < 20 for other in others), outcomes


def test_files_of_several_clips_and_folders_of_several_formats(qpos, tmp_path):
    joblib.dump({"/home/x/kick.npz": asap(qpos[:50]), "C:\\takes\\punch": asap(qpos[50:])}, tmp_path / "a.pkl")
    locomujoco(tmp_path / "b.npz", qpos, [20])
    bones_seed(tmp_path / "c.csv", qpos)
    for name in ("d.npy", "e_25fps.npy"):
        np.save(tmp_path / name, qpos)
    motions = {motion.name: motion for motion in load_motions(tmp_path, fps=10)}
    seconds = {"kick.npz": 0.98, "punch": 1.38, "b_0": 0.38, "b_1": 1.98, "c": 0.98, "d": 11.9, "e_25fps": 4.76}
    assert {name: motion.duration for name, motion in motions.items()} == pytest.approx(seconds)
    assert_same(motions["b_1"], qpos[20:])
    with pytest.raises(ValueError, match="holds 2 clips"):
        load_motion(tmp_path / "a.pkl")


@pytest.mark.parametrize("degrees", range(0, 360, 45))
def test_wxyz_is_noticed_at_any_heading(degrees, clips, tmp_path):
    """Near 180 degrees either reading stands upright, and only the sliding feet tell."""
    np.savetxt(tmp_path / "a.csv", poses := turned(clips["walk"].qpos, yaw(degrees)))
    assert_same(load_motion(tmp_path / "a.csv", 50), poses)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_where_the_data_cannot_tell_the_error_says_what_to_pass(clips, tmp_path):
    floating = turned(clips["walk"].qpos, yaw(180)) + 0.5 * np.eye(36)[2]
    np.savetxt(tmp_path / "a.csv", floating)
    with pytest.raises(ValueError, match=r"do not say how to read it.*quaternion="):
        load_motion(tmp_path / "a.csv", 50)
    assert_same(load_motion(tmp_path / "a.csv", 50, quaternion="wxyz"), floating)


def test_joints_that_do_not_explain_the_stored_bodies_are_refused(qpos, tmp_path):
    mjlab(tmp_path / "a.npz", qpos, np.roll(np.arange(29), 5))
    with pytest.raises(ValueError, match="stored bodies are"):
        load_motion(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda q: {"dof_pos": np.degrees(q[:, 7:])}, "must be in radians"),
        (lambda q: {"root_pos": 1000 * q[:, :3]}, "must be in metres"),
        (lambda q: {"root_pos": q[1:, :3]}, "119 positions, 120 rotations"),
        (lambda q: {"dof_pos": q[:, 7:26]}, r"dof_pos has shape \(120, 19\); expected \(any, 29 or 23\)"),
        (lambda q: {"fps": None}, "pass fps"),
        (lambda q: {"fps": 0}, "fps must be a positive number"),
    ],
)
def test_wrong_units_and_shapes_are_refused(change, message, qpos, tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(gmr(qpos, **change(qpos))))
    with pytest.raises(ValueError, match=message):
        load_motion(tmp_path / "a.pkl")


@pytest.mark.parametrize("dump", [joblib.dump, lambda values, path: path.write_bytes(pickle.dumps(values))])
@pytest.mark.parametrize("wrap", [lambda bomb: bomb, lambda bomb: np.array([bomb])])
def test_a_hostile_pickle_runs_nothing(dump, wrap, qpos, tmp_path):
    class Bomb:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    dump(gmr(qpos, extra=wrap(Bomb())), tmp_path / "a.pkl")
    with pytest.raises(ValueError, match=r"it names '\w+\.mkdir'"):
        load_motion(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


@needs_shared
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_files_stand_upright_and_agree_with_their_twins():
    folders = [path for path in FORMATS.iterdir() if not path.name.startswith(("bvh", "humanml3d", "amass_smpl"))]
    motions = load_motions(folders, fps=30)
    assert len(motions) == 12
    for motion in motions:
        assert forward(motion.qpos[0]).xmat[1, 8] > 0.85, motion
        assert abs(motion.qpos[:, 7:] - motion.qpos[:, 7:].clip(*robot.JOINT_RANGE.T)).mean() < 1e-3, motion
    isaac, csv = (motion for motion in motions if motion.name.startswith("G1_Take_102"))
    assert_same(isaac, csv.qpos, atol=0.02)


@pytest.mark.parametrize("as_stored", [list, np.array])
def test_names_in_a_pickle_decide_the_joints(as_stored, clips, tmp_path):
    qpos, kept = clips["kick"].qpos, np.r_[22:27, 15:20, 12, 6:12, :6]  # Unitree's 23-joint G1, right side first
    names = as_stored([f"{robot.JOINT_NAMES[joint]}_joint" for joint in kept])
    values = {"root_pos": qpos[:, :3], "root_rot": qpos[:, XYZW[3:7]], "dof_pos": qpos[:, 7 + kept], "fps": 50}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(values | {"joint_names": names}))
    np.testing.assert_allclose(load_motion(tmp_path / "a.pkl").qpos[:, 7 + kept], qpos[:, 7 + kept])


def test_frames_with_no_values_are_not_spliced_out_but_spacers_are(clips, tmp_path):
    rows, path = [",".join(map(str, pose)) for pose in clips["walk"].qpos[:, XYZW]], tmp_path / "a_50fps.csv"
    path.write_text("\n".join([*rows[:100], *["," * 35] * 3, *rows[100:], ""]))
    np.testing.assert_allclose(load_motion(path).qpos, clips["walk"].qpos, atol=1e-9)
    path.write_text("\n".join([*rows[:100], *["," * 35] * 5, *rows[105:], ""]))
    with pytest.raises(ValueError, match="line 101 has no values"):
        load_motion(path)


def test_joints_in_a_third_order_are_refused(clips, tmp_path):
    columns = np.r_[XYZW[:7], 7 + np.argsort(robot.JOINT_NAMES)]
    np.savetxt(tmp_path / "a_50fps.csv", clips["squat"].qpos[:, columns], delimiter=",")
    with pytest.raises(ValueError, match="joint_order"):
        load_motion(tmp_path / "a_50fps.csv")


@pytest.mark.parametrize(("name", "rate"), [("a_29_97fps", 29.97), ("a_01_30fps", 30), ("a_120fps_to_30fps", None)])
def test_rates_in_awkward_names(name, rate):
    assert rate_in_name(name) == rate


def test_notes_in_a_folder_are_passed_over(clips, tmp_path):
    np.save(tmp_path / "walk_50fps.npy", clips["walk"].qpos[:, XYZW])
    np.save(tmp_path / "info.npy", {"a": 1})
    (tmp_path / "meta.csv").write_text("name,seconds\nwalk,8\n")
    with pytest.warns(UserWarning, match="passed over"):
        assert [motion.name for motion in load_motions(tmp_path)] == ["walk_50fps"]
