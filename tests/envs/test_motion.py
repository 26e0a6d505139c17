import warnings
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from any2track_envs import Motion, load_motion, load_motions, robot, save_motion
from any2track_envs.motion.builtin.clips import generate
from any2track_envs.motion.library import Library
from any2track_envs.motion.sampling import StartSampler
from any2track_envs.state import Reference
from tests.helpers import SHARED, forward, needs_shared, standing, turned, yaw

HEADER = ["x", "y", "z", "qx", "qy", "qz", "qw", *(f"{name}_joint" for name in robot.JOINT_NAMES)]


def as_rows(qpos):
    return [[f"{value:.6f}" for value in row] for row in qpos[:, np.r_[:3, 4, 5, 6, 3, 7:36]]]


def as_text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


@pytest.fixture
def rows(clips):
    return as_rows(clips["turn_walking"].qpos[100:130])


def read(folder, content, name="clip.csv", fps=50):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_motion(folder / name, fps)


def test_an_xyzw_row_stands_upright_and_faces_y(tmp_path):
    rows = as_rows(standing(3))
    for row in rows:
        row[3:7] = "0", "0", "0.7071", "0.7071"
    axes = forward(read(tmp_path, as_text(rows)).qpos[0]).xmat[1].reshape(3, 3)
    np.testing.assert_allclose(axes[:, [0, 2]].T, [[0, 1, 0], [0, 0, 1]], atol=1e-6)


SAVED_AS = {
    "windows": lambda rows: as_text(rows, end="\r\n").encode("utf-8-sig"),
    "utf-16 with tabs": lambda rows: as_text(rows, "\t").encode("utf-16"),
    "decimal commas": lambda rows: as_text([HEADER, *rows], ";").replace(".", ","),
    "spaces": lambda rows: "# saved by NumPy\n" + as_text(rows, " "),
    "padded": lambda rows: as_text(rows, ", ", ",\n"),
    "quoted": lambda rows: as_text([[f'"{cell}"' for cell in row] for row in rows]),
    "title and empty rows": lambda rows: as_text(
        [["Take 3"], [], [n.upper() for n in HEADER], *rows[:4], [""] * 36, *rows[4:]]
    ),
    "pandas": lambda rows: as_text([["", *map(str, range(36))], *([str(i), *row] for i, row in enumerate(rows))]),
    "wxyz": lambda rows: as_text([[*row[:3], row[6], *row[3:6], *row[7:]] for row in rows]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_csv_as_people_save_it_equals_the_clean_one(tmp_path, rows, form):
    clean = read(tmp_path, as_text(rows))
    np.testing.assert_array_equal(read(tmp_path, SAVED_AS[form](rows), "other.CSV").qpos, clean.qpos)


@given(order=st.permutations(range(36)), spelling=st.sampled_from(["{}", "{}_joint", "dof_pos_{} (rad)"]))
def test_named_columns_in_any_order_land_on_their_joints(tmp_path_factory, clips, order, spelling):
    qpos = clips["turn_walking"].qpos[100:104]
    header = HEADER[:7] + [spelling.format(name) for name in robot.JOINT_NAMES]
    shuffled = [[row[i] for i in order] for row in [header, *as_rows(qpos)]]
    np.testing.assert_allclose(read(tmp_path_factory.mktemp("csv"), as_text(shuffled)).qpos, qpos, atol=2e-6)


def changed(rows, line, column, cell):
    rows[line][column] = cell
    return rows


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: changed(rows, 4, 9, "nan"), "frame 4, column 9 is NaN"),
        (lambda rows: changed(rows, 4, 9, ""), "line 5, value 10: '' is not a number"),
        (lambda rows: changed(rows, 0, 0, "oops"), "line 1, value 1: 'oops' is not a number"),
        (lambda rows: changed(rows, 9, 0, "#N/A"), "line 10, value 1: '#N/A' is not a number"),
        (lambda rows: changed([list(HEADER), *rows], 0, 10, "L_knee"), "the header names joints, but not left_knee"),
        (lambda rows: [[name[4:] for name in HEADER], *rows], "cannot tell which joint '_hip_pitch_joint'"),
        (lambda rows: changed(rows, 2, 10, "45"), "left_knee is 45; angles must be in radians"),
        (lambda rows: changed(rows, 2, 2, "79"), "must be in metres"),
        (lambda rows: changed(rows, 2, 6, "3"), "no unit quaternion"),
        (lambda rows: [*rows[:3], rows[3][:20], *rows[4:]], "line 4 has 20 values; expected 36"),
        (lambda rows: [row[:30] for row in rows], "30 values; expected 36"),
        (lambda rows: rows[:1], "at least 2 frames"),
        (lambda rows: [], "no rows of numbers"),
    ],
)
def test_a_bad_csv_gets_one_line_that_names_file_and_cause(tmp_path, rows, damage, message):
    with pytest.raises(ValueError, match=f"^[^\n]*clip.csv: [^\n]*{message}[^\n]*$"):
        read(tmp_path, as_text(damage(rows)))


def test_the_rate_of_a_csv_is_never_guessed(tmp_path, rows):
    text = as_text(rows)
    with pytest.raises(ValueError, match="pass fps"):
        read(tmp_path, text, fps=None)
    assert read(tmp_path, text, "walk1_subject2.csv", None).duration == pytest.approx(29 / 30, abs=0.02)
    assert read(tmp_path, text, "take_10hz.csv", None).duration == pytest.approx(2.9)
    assert read(tmp_path, text, "walk1_subject2_10fps.csv", 10).duration == pytest.approx(2.9)
    for name in ("take_30hz.csv", "walk1_subject2.csv"):
        with pytest.raises(ValueError, match="its name means 30 fps, but fps is 60"):
            read(tmp_path, text, name, 60)


def test_xyzw_passed_for_wxyz_is_reported(clips):
    with pytest.warns(UserWarning, match="only if its quaternions are xyzw"):
        Motion(turned(clips["walk"].qpos, yaw(150))[:, np.r_[:3, 4, 5, 6, 3, 7:36]])


@pytest.mark.parametrize(("shift", "side"), [(0.05, "above"), (-0.05, "below")])
def test_a_clip_off_the_floor_is_reported(tmp_path, clips, shift, side):
    with pytest.warns(UserWarning, match=f"0.05 m {side} the floor$"):
        read(tmp_path, as_text(as_rows(clips["walk"].qpos + shift * np.eye(36)[2])))


def test_a_clip_with_y_up_is_reported(tmp_path, clips):
    sideways = turned(clips["walk"].qpos, Rotation.from_euler("x", -90, degrees=True))
    save_motion(tmp_path / "sideways.npz", Motion(sideways))
    with pytest.warns(UserWarning, match="z must be up"):
        load_motion(tmp_path / "sideways.npz")


def test_loading_leaves_the_file_alone(tmp_path, rows):
    read(tmp_path, as_text(rows), fps=30)
    assert [path.read_text() for path in tmp_path.iterdir()] == [as_text(rows)]


def test_folders_globs_and_lists(tmp_path, clips):
    folder = tmp_path / "takes [1]"
    (folder / "inner").mkdir(parents=True)
    with pytest.raises(FileNotFoundError, match="no motion files"):
        load_motions(folder)
    with pytest.raises(FileNotFoundError, match="no such file or folder"):
        load_motions(tmp_path / "typo")
    for name in ("b.npz", "inner/a.npz"):
        save_motion(folder / name, clips["jump"])
    (folder / "LICENSE.txt").write_text("not a motion")
    assert [motion.name for motion in load_motions(folder)] == ["b", "a"]
    assert [motion.name for motion in load_motions([clips["kick"], tmp_path / "*" / "b.*"])] == ["kick", "b"]


def test_the_native_format_round_trips_and_refuses_what_it_cannot_trust(tmp_path, clips):
    path, qpos = tmp_path / "clip.npz", clips["kick"].qpos
    save_motion(path, clips["kick"])
    np.testing.assert_allclose(load_motion(path).qpos, qpos, atol=1e-15)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="damaged"):
        load_motion(path)
    for arrays, message in [
        ({"any2track_motion": 2, "fps": 50, "qpos": qpos}, "format 2 is unknown"),
        ({"qpos": qpos}, "no known motion format has these entries: qpos"),
        ({"any2track_motion": 1, "fps": 50, "qpos": qpos.astype(object)}, "allow_pickle"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=message):
            load_motion(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("qpos.npy", b"")
        archive.infolist()[0].file_size = 2**31 - 1
    with pytest.raises(ValueError, match="limit of 1 GiB"):
        load_motion(path)


def gliding(fps):
    """Two seconds at 1 m/s, turning and bending a knee."""
    times = np.arange(2 * fps + 1) / fps
    qpos = standing(len(times))
    qpos[:, 0], qpos[:, 10] = times, 0.5 + 0.3 * np.sin(3 * times)
    qpos[:, 3:7] = Rotation.from_rotvec(np.outer(times, [0, 0, 1])).as_quat(scalar_first=True)
    return qpos


@pytest.mark.parametrize("fps", [30, 60, 100, 120])
def test_a_motion_is_the_same_at_any_rate(fps):
    motion = Motion(gliding(fps), fps)
    assert (len(motion), motion.duration) == (101, 2.0)
    np.testing.assert_allclose(motion.qpos, gliding(50), atol=1e-4)
    np.testing.assert_allclose(motion.velocities()[:, :6], np.tile([1, 0, 0, 0, 0, 1], (101, 1)), atol=1e-6)


@pytest.mark.parametrize("fps", [0, -30, float("nan"), "30", 1e-9, 1e9])
def test_an_impossible_rate_is_refused(fps):
    with pytest.raises(ValueError, match="fps"):
        Motion(standing(), fps)


@pytest.mark.parametrize("fps", [30, 50])
def test_a_quaternion_and_its_negative_are_the_same(fps):
    qpos, flipped = gliding(fps), gliding(fps)
    flipped[::2, 3:7] *= -1
    # Observations and rewards read nothing of a motion but this table.
    np.testing.assert_allclose(Library([Motion(flipped, fps)]).table, Library([Motion(qpos, fps)]).table, atol=1e-6)


def test_angular_velocity_is_in_the_pelvis_frame():
    facing_y = turned(standing(1), yaw(90))
    rolling = np.vstack([turned(facing_y, Rotation.from_rotvec([frame / 50, 0, 0])) for frame in range(3)])
    np.testing.assert_allclose(Reference(Library([Motion(rolling)]).table).ang_vel[0], [0, -1, 0], atol=1e-6)


def test_looking_past_the_end_holds_the_last_pose_at_rest(clips):
    library = Library([Motion(gliding(50)), clips["squat"]])
    far = library.lookahead(np.array([99]))(12)
    np.testing.assert_allclose(far.joint_pos[0], gliding(50)[-1, 7:], atol=1e-6)
    assert not (far.joint_vel.any() or far.lin_vel.any() or far.ang_vel.any())


@pytest.mark.parametrize("failures", [10, 1_000_000])
def test_failures_attract_starts_but_never_take_over(failures):
    library = Library([Motion(standing(5001))])
    sampler = StartSampler(library, uniform_share=0.6)
    sampler.record_failures(np.full(failures, 2070))
    shares = np.bincount(sampler.draw(np.random.default_rng(0), 200_000) // 50) / 200_000
    assert shares.argmax() == 40  # one second before the failure
    assert 0.03 < shares[40] < 0.06
    sampler.record_failures(np.arange(failures) * 251 % 2500)  # all over the first half
    assert sampler.probabilities().min() >= 0.6 / 100 - 1e-12
    assert sampler.probabilities()[:50].sum() > 0.6


@given(st.lists(st.integers(2, 160), min_size=1, max_size=5))
def test_every_frame_but_a_clips_last_can_be_a_start(lengths):
    library = Library([Motion(standing(length)) for length in lengths])
    drawn = StartSampler(library, 0.6).draw(np.random.default_rng(0), 20_000)
    assert len(set(drawn)) == sum(lengths) - len(lengths)
    assert library.frames_left(drawn).min() == 1


def test_the_shipped_clips_are_what_the_generator_writes(clips):
    generated = {motion.name: motion for motion in generate()}
    assert generated.keys() == clips.keys()
    for name, motion in generated.items():
        np.testing.assert_allclose(clips[name].qpos, motion.qpos, atol=1e-5)


def test_shipped_clips_keep_planted_feet_still_and_joints_in_range(clips):
    soles = [i for i in range(robot.MODEL.ngeom) if robot.MODEL.geom_size[i, 0] == 0.01]
    for motion in clips.values():
        frames = [forward(qpos) for qpos in motion.qpos]
        corners = np.array([data.geom_xpos[soles] for data in frames]) - [0, 0, 0.01]
        planted = (corners[1:, :, 2] < 0.002) & (corners[:-1, :, 2] < 0.002)
        assert corners[:, :, 2].min() > -1e-5, motion
        assert planted.any(axis=1).mean() > 0.9, motion
        assert np.linalg.norm(np.diff(corners[:, :, :2], axis=0), axis=-1)[planted].max() < 1e-5, motion
        assert (abs(motion.qpos[:, 7:] - robot.JOINT_RANGE.mean(1)) <= np.ptp(robot.JOINT_RANGE, axis=1) / 2).all(), (
            motion
        )
        assert not any(data.ncon for data in frames), motion


@needs_shared
def test_real_files():
    path = SHARED / "data/lafan1_g1/fallAndGetUp2_subject3.csv"
    with warnings.catch_warnings(action="error"):
        motion = load_motion(path)
        wxyz = load_motion(SHARED / "data/formats/kimodo_csv/output_walk.csv", fps=30)
    assert motion.category == "fallAndGetUp"
    rows = np.loadtxt(path, delimiter=",")
    np.testing.assert_allclose(motion.qpos[::5, 7:], rows[::3, 7:], atol=1e-9)
    slerp = Slerp(np.arange(len(rows)) / 30, Rotation.from_quat(rows[:, 3:7]))(np.arange(len(motion) - 1) / 50)
    assert (slerp.inv() * Rotation.from_quat(motion.qpos[:-1, 3:7], scalar_first=True)).magnitude().max() < 1e-9
    assert forward(wxyz.qpos[0]).xmat[1, 8] > 0.9
