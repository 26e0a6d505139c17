import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from any2track_envs import Motion
from any2track_envs.motion.clip import posed
from any2track_envs.motion.variations import mirrored, scaled, variations
from any2track_envs.robot import JOINT_RANGE, LINK_NAMES, MODEL


def places(pose):
    data = mujoco.MjData(MODEL)
    data.qpos[:] = pose
    mujoco.mj_kinematics(MODEL, data)
    return dict(zip(LINK_NAMES, data.xpos[1:], strict=True))


@pytest.mark.parametrize("name", ["turn_walking", "kick", "wave"])
def test_mujoco_puts_a_mirrored_poses_links_on_the_other_side(name, clips):
    pose = clips[name].qpos[90:91]
    original, image = places(pose[0]), places(mirrored(pose)[0])
    for link in ("ankle_roll_link", "wrist_yaw_link", "knee_link"):
        np.testing.assert_allclose(image[f"left_{link}"], original[f"right_{link}"] * [1, -1, 1], atol=2e-3)


@given(legs=st.floats(0.75, 1.1), upper_body=st.floats(0.5, 1.5), name=st.sampled_from(["walk", "squat", "kick"]))
def test_a_scaled_motion_keeps_its_feet_on_the_floor_and_its_joints_in_range(legs, upper_body, name, clips):
    poses = clips[name].qpos
    changed = scaled(poses, legs, upper_body)
    np.testing.assert_allclose(*(posed(p).feet_height.min(axis=1) for p in (changed, poses)), atol=0.01)
    assert (JOINT_RANGE[:, 0] <= changed[:, 7:]).all() and (changed[:, 7:] <= JOINT_RANGE[:, 1]).all()
    assert np.ptp(changed[:, 10]) == pytest.approx(legs * np.ptp(poses[:, 10]))


def test_variations_fill_the_time_repeat_by_seed_and_include_standing(clips):
    pieces, again = (variations([clips["walk"]], 300, np.random.default_rng(0)) for _ in range(2))
    assert 300 <= sum(piece.duration for piece in pieces) < 313
    assert all(np.array_equal(a.qpos, b.qpos) for a, b in zip(pieces, again, strict=True))
    assert 0 < sum(np.ptp(piece.qpos[:, :19], axis=0).max() < 1e-9 for piece in pieces) < len(pieces) / 3
    assert max(map(len, pieces)) > 1.3 * min(map(len, pieces))


def test_even_the_shortest_clip_can_be_varied(clips):
    assert len(variations([Motion(clips["walk"].qpos[:2])], 1, np.random.default_rng(0))) >= 40
