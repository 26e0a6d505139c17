import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from any2track_algos.cli.main import main
from any2track_envs import load_motion, load_motions, retarget, robot
from any2track_envs.motion.clip import posed
from any2track_envs.motion.quality import assess
from tests.helpers import SHARED, forward, needs_shared

# A joint of the made-up human: the G1's link that it sits at, and the one that it turns with.
LEG = [("UpLeg", "hip_roll", "hip_yaw"), ("Leg", "knee", "knee"), ("Foot", "ankle_roll", "ankle_roll")]
ARM = [("Arm", "shoulder_roll", "shoulder_yaw"), ("ForeArm", "elbow", "elbow"), ("Hand", "wrist_yaw", "wrist_yaw")]
Y_UP = Rotation.from_matrix([[0, 1, 0], [0, 0, 1], [1, 0, 0]])


def as_bvh(qpos, unit=100, order="ZYX", world=Y_UP, rest_first=False):
    """A clip of the G1, as a motion-capture suit on it would have written it."""
    rest = forward(np.r_[0, 0, 0, 1, np.zeros(32)])
    frames = [forward(pose) for pose in qpos]
    lines, columns = ["HIERARCHY"], [unit * world.apply(qpos[:, :3].copy())]

    def turn(link):
        now = Rotation.from_quat([data.body(link).xquat for data in frames], scalar_first=True)
        return world * now * Rotation.from_quat(rest.body(link).xquat, scalar_first=True).inv() * world.inv()

    def open_joint(name, link, turning, parent):
        offset = unit * world.apply(rest.body(link).xpos - rest.body(parent[0]).xpos) if parent else np.zeros(3)
        channels = ([] if parent else [f"{axis}position" for axis in "XYZ"]) + [f"{axis}rotation" for axis in order]
        lines.extend([f"{'JOINT' if parent else 'ROOT'} {name}", "{", "OFFSET {} {} {}".format(*offset)])
        lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        columns.append((turn(parent[1]).inv() * turn(turning) if parent else turn(turning)).as_euler(order, True))
        return link, turning

    def limbs(chain, trunk):
        for side in ("Left", "Right"):
            parent = trunk
            for name, *links in chain:
                parent = open_joint(side + name, *(f"{side.lower()}_{link}_link" for link in links), parent)
            lines.extend(["End Site", "{", "OFFSET {} {} {}".format(*unit * world.apply([0.1, 0, -0.03])), *"}}}}"])

    limbs(LEG, hips := open_joint("Hips", "pelvis", "pelvis", None))
    limbs(ARM, open_joint("Spine", "torso_link", "torso_link", hips))
    table = np.hstack(columns)
    table = np.vstack([0 * table[:1], table]) if rest_first else table
    rows = [" ".join(f"{value:.6f}" for value in row) for row in table]
    return "\n".join([*lines, *"}}", "MOTION", f"Frames: {len(rows)}", "Frame Time: 0.02", *rows, ""])


def link_error(first, second):
    return np.linalg.norm(posed(first).pose.links - posed(second).pose.links, axis=2).mean()


@pytest.fixture(scope="module")
def walk(clips):
    return clips["turn_walking"].qpos[80:200]


@pytest.fixture(scope="module")
def text(walk):
    return as_bvh(walk)


def retargeted(folder, text, **options):
    (folder / "take.bvh").write_bytes(text if isinstance(text, bytes) else text.encode())
    return retarget(folder / "take.bvh", **options)


@pytest.mark.parametrize("name", ["turn_walking", "jump", "wave", "squat"])
def test_a_human_who_moves_like_the_robot_gives_its_motion_back(name, clips, tmp_path):
    motion, original = retargeted(tmp_path, as_bvh(clips[name].qpos)), clips[name].qpos
    assert link_error(motion.qpos, original) < 0.03
    assert np.ptp(motion.qpos[:, :3], axis=0) == pytest.approx(np.ptp(original[:, :3], axis=0), abs=0.04, rel=0.1)
    quality = assess(motion)
    assert (quality.penetration < 1e-3, quality.floating, quality.beyond_limits) == (True, 0, 0)


def test_feet_that_slid_are_planted(clips, tmp_path):
    drifting = clips["squat"].qpos[:100] + np.outer(np.arange(100), [0.002, 0, 0.0002, *[0] * 33])
    ankles = np.array([forward(pose).xpos[7] for pose in retargeted(tmp_path, as_bvh(drifting)).qpos])
    assert np.ptp(ankles, axis=0).max() < 0.005
    assert ankles[0, 2] == pytest.approx(0.035, abs=0.003)


SAME = {
    "in inches": lambda walk, text: as_bvh(walk, unit=39.37),
    "in other channels": lambda walk, text: as_bvh(walk, order="YXZ"),
    "after a rest pose": lambda walk, text: as_bvh(walk, rest_first=True),
    "from Windows": lambda walk, text: text.replace("\n", "\r\n\r\n").replace(" ", "\t").encode("utf-8-sig"),
    "from Mixamo": lambda walk, text: text.replace("JOINT ", "JOINT mixamorig:"),
}


@pytest.mark.parametrize("form", SAME)
def test_how_a_bvh_was_saved_does_not_matter(form, walk, text, tmp_path):
    expected = retargeted(tmp_path, text).qpos
    np.testing.assert_allclose(retargeted(tmp_path, SAME[form](walk, text)).qpos, expected, atol=2e-3)


def test_an_unknown_skeleton_or_axis_is_refused_until_it_is_named(walk, text, tmp_path):
    expected, renamed = retargeted(tmp_path, text).qpos, text.replace("LeftLeg", "Bip01 L Calf")
    with pytest.raises(ValueError, match=r"--joints left_knee=NAME \(it has Hips, LeftUpLeg, Bip01 L Calf"):
        retargeted(tmp_path, renamed)
    with pytest.raises(ValueError, match="do not follow each other"):
        retargeted(tmp_path, renamed, joints={"left_knee": "RightLeg"})
    np.testing.assert_array_equal(retargeted(tmp_path, renamed, joints={"left_knee": "Bip01 L Calf"}).qpos, expected)
    with pytest.raises(ValueError, match="lies on its side with y up"):
        retargeted(tmp_path, z_up := as_bvh(walk, world=Rotation.identity()))
    np.testing.assert_allclose(retargeted(tmp_path, z_up, up="z").qpos, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: text.rindex("\n", 0, -1)], "announces 120 frames"),
        (lambda text: text[:-100], "number of columns changed"),
        (lambda text: text[:300], "not a BVH file"),
        (lambda text: text.replace("}", "", 1), "hierarchy is cut off"),
        (lambda text: text.replace("Xrotation", "Wrotation"), "channels like"),
        (lambda text: text.replace("Time: 0.02", "Time: 0"), "positive time"),
        (lambda text: text.replace("Frames: 120", "Frames: 99999999"), "at most"),
    ],
)
def test_a_damaged_bvh_is_refused(damage, message, text, tmp_path):
    with pytest.raises(ValueError, match=f"take.bvh: .*{message}"):
        retargeted(tmp_path, damage(text))


@pytest.mark.parametrize(
    ("size", "rate"), [(72, "mocap_framerate"), (156, "mocap_framerate"), (165, "mocap_frame_rate")]
)
def test_each_smpl_lifts_the_leg_that_it_says(size, rate, tmp_path):
    poses, ramp = np.zeros((121, size // 3, 3)), np.linspace(-1, 1, 121).clip(0)
    poses[:, 0] = Rotation.from_euler("x", 90, degrees=True).as_rotvec()  # from y up and facing z, to facing -y
    poses[:, 1, 0], poses[:, 4, 0] = -ramp, ramp  # the left hip and knee
    poses[:, 16, 2] = -1.4  # the left arm hangs, and the right one stays stretched out
    np.savez(tmp_path / "a.npz", poses=poses.reshape(121, -1), trans=np.zeros((121, 3)), **{rate: 120})
    motion = retarget(tmp_path / "a.npz")
    angles, end = dict(zip(robot.JOINT_NAMES, motion.qpos[-1, 7:], strict=True)), forward(motion.qpos[-1])
    assert motion.duration == 1
    assert angles["left_hip_pitch"] - angles["right_hip_pitch"] == pytest.approx(-1, abs=0.25)
    assert (angles["left_shoulder_roll"], angles["right_shoulder_roll"]) == pytest.approx((0.17, -1.57), abs=0.2)
    assert end.xmat[1].reshape(3, 3)[:, 0] == pytest.approx([0, -1, 0], abs=0.2)
    assert end.body("right_ankle_roll_link").xpos[2] == pytest.approx(0.035, abs=0.003)


def test_a_folder_is_retargeted_in_processes_past_a_bad_file(text, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("any2track_algos.cli.motions.batch._WORTH_PROCESSES", 0)
    (tmp_path / "in/inner").mkdir(parents=True)
    for name, content in (("a.bvh", text), ("b.bvh", "junk"), ("inner/a.BVH", text)):
        (tmp_path / "in" / name).write_text(content)
    assert main(["motions", "retarget", str(tmp_path / "in"), str(tmp_path / "out")]) == 1
    assert "b.bvh: not a BVH file" in capsys.readouterr().err
    assert (tmp_path / "out/inner/a.npz").exists()
    for motion in load_motions(tmp_path / "out"):
        np.testing.assert_allclose(motion.qpos, retarget(tmp_path / "in/a.bvh").qpos, atol=1e-9)


@needs_shared
def test_real_captures():
    formats = SHARED / "data/formats"
    ours, unitrees = retarget(formats / "bvh_lafan1/dance1_subject2.bvh"), SHARED / "data/lafan1_g1/dance1_subject2.csv"
    assert link_error(ours.qpos, load_motion(unitrees).qpos) < 0.05
    for path in [*formats.glob("bvh_cmu/*.bvh"), *formats.glob("amass_smpl_npz/*.npz")]:
        quality = assess(motion := retarget(path))
        assert (quality.penetration < 1e-3, quality.floating, quality.beyond_limits) == (True, 0, 0), path
        assert abs(motion.velocities()[:, 6:]).max() < 20, path
        assert quality.scene == ("a seat" if path.stem == "amass_sample" else None), path
