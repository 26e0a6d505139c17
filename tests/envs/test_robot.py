import xml.etree.ElementTree as ET

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from any2track_envs import Config, kinematics, robot
from any2track_envs.state import State, mirror_states, state_vectors
from any2track_envs.world.scene import build_model
from tests.helpers import SHARED, forward, local_links, needs_shared, random_pose, standing

seeds = st.integers(0, 2**32)


def state_of(qpos, qvel):
    return State(state_vectors(qpos[None], qvel[None]))


@pytest.fixture(scope="module")
def urdf():
    """Unitree's URDF, compiled by MuJoCo's own reader, which merges the fixed parts."""
    tree = ET.parse(SHARED / "robot/g1_29dof_rev_1_0.urdf").getroot()
    for link in tree.findall("link"):
        for shape in link.findall("visual") + link.findall("collision"):
            link.remove(shape)
    spec = mujoco.MjSpec.from_string(ET.tostring(tree, encoding="unicode"))
    spec.body("pelvis").add_freejoint()
    return spec.compile()


@needs_shared
def test_links_match_the_urdf(urdf):
    def inertia(body):
        axes = np.zeros(9)
        mujoco.mju_quat2Mat(axes, body.iquat)
        return axes.reshape(3, 3) @ np.diag(body.inertia) @ axes.reshape(3, 3).T

    assert tuple(urdf.body(i).name for i in range(1, urdf.nbody)) == robot.LINK_NAMES
    for name in robot.LINK_NAMES:
        ours, theirs = robot.MODEL.body(name), urdf.body(name)
        assert ours.mass == pytest.approx(theirs.mass, rel=1e-6)
        np.testing.assert_allclose(ours.ipos, theirs.ipos, atol=1e-6)
        np.testing.assert_allclose(inertia(ours), inertia(theirs), atol=2e-6)
    qpos, _ = random_pose(np.random.default_rng(0))
    np.testing.assert_allclose(forward(qpos).xpos, forward(qpos, model=urdf).xpos, atol=1e-6)
    np.testing.assert_allclose(forward(qpos).xmat, forward(qpos, model=urdf).xmat, atol=1e-6)


@needs_shared
def test_limits_match_the_urdf(urdf):
    np.testing.assert_allclose(robot.JOINT_RANGE, urdf.jnt_range[1:], atol=1e-6)
    effort = urdf.jnt_actfrcrange[1:, 1]
    # The benchmark gives the ankles and the waist's roll and pitch 50 N m where the URDF says 35.
    np.testing.assert_array_equal(robot.TORQUE_LIMIT, np.where(effort == 35, 50, effort))


def test_the_model_needs_no_mesh():
    assert robot.MODEL.nmesh == 0


@given(seeds)
def test_kinematics_match_mujoco(seed):
    qpos, qvel = random_pose(np.random.default_rng(seed))
    qvel[:6] = 0
    state, data = state_of(qpos, qvel), forward(qpos, qvel)
    pelvis = data.xmat[1].reshape(3, 3)
    np.testing.assert_allclose(state.pose.links[0], local_links(data), atol=1e-6)
    np.testing.assert_allclose(state.pose.rotations[0], pelvis.T @ data.xmat[1:].reshape(-1, 3, 3), atol=1e-5)
    linear, angular = state.link_velocities
    for link in range(30):
        velocity = np.zeros(6)
        mujoco.mj_objectVelocity(robot.MODEL, data, mujoco.mjtObj.mjOBJ_XBODY, link + 1, velocity, 0)
        np.testing.assert_allclose(
            np.r_[angular[0, link], linear[0, link]], (velocity.reshape(2, 3) @ pelvis).ravel(), atol=1e-4
        )
    assert state.feet_height[0, 0] == pytest.approx(data.geom("left_heel_outer").xpos[2] - 0.01, abs=1e-5)


@given(seeds)
def test_pull_back_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    inputs, nudge = rng.normal(size=(2, 1, 32)).astype(np.float32)
    on_links, on_rise = rng.normal(size=(1, 30, 3)).astype(np.float32), rng.normal(size=(1, 21)).astype(np.float32)

    def loss(x):
        pose = kinematics.forward(x[:, :29], x[:, 29:])
        return (pose.links * on_links).sum(dtype=float) + (pose.rise * on_rise).sum(dtype=float)

    pose = kinematics.forward(inputs[:, :29], inputs[:, 29:])
    gradient = np.hstack(kinematics.pull_back(pose, inputs[:, 29:], on_links, on_rise))
    expected = (loss(inputs + 2e-3 * nudge) - loss(inputs - 2e-3 * nudge)) / 4e-3
    assert (gradient * nudge).sum() == pytest.approx(expected, abs=5e-3, rel=1e-3)


@given(seeds)
def test_a_mirrored_state_is_the_mirror_image_in_mujoco(seed):
    qpos, qvel = random_pose(np.random.default_rng(seed))
    image = np.r_[qpos[:7] * [1, -1, 1, 1, -1, 1, -1], robot.mirror_joints(qpos[7:])]
    image_vel = np.r_[qvel[:6] * [1, -1, 1, -1, 1, -1], robot.mirror_joints(qvel[6:])]
    for part in ("wrist_yaw_link", "ankle_roll_link"):
        left, right = forward(qpos).body(f"left_{part}").xpos, forward(image).body(f"right_{part}").xpos
        np.testing.assert_allclose(left * [1, -1, 1], right, atol=1e-4)
    np.testing.assert_allclose(mirror_states(state_of(qpos, qvel).vector), state_of(image, image_vel).vector, atol=1e-5)


def touching(joints):
    model, qpos = build_model(Config(), None), standing(1, height=2)[0]
    for name, angle in joints.items():
        qpos[7 + robot.JOINT_NAMES.index(name)] = angle
    return {model.geom(i).name for i in forward(qpos, model=model).contact.geom.ravel()}


def test_limbs_cannot_pass_through_each_other():
    assert touching({}) == set()
    assert {"left_foot", "right_foot"} <= touching({"left_hip_roll": -0.16, "right_hip_roll": 0.16})
    assert "torso" in touching({"left_shoulder_roll": -0.4})
    clap = {f"{side}_{joint}": 0 for side in ("left", "right") for joint in ("elbow", "shoulder_roll")}
    assert {"left_hand", "right_hand"} <= touching(clap | {"left_shoulder_yaw": -0.45, "right_shoulder_yaw": 0.45})


@needs_shared
@pytest.mark.parametrize("quaternion", [(1, 0, 1, 0), (1, 0, -1, 0), (1, 1, 0, 0), (0, 1, 0, 0), (1, 0, 0, 0)])
def test_the_body_meets_the_floor_where_an_outside_model_does(quaternion):
    spec = mujoco.MjSpec.from_file(str(SHARED / "robot/mjlab_g1.xml"))
    for part in [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_MESH] + list(spec.meshes):
        spec.delete(part)

    def lowest(model):
        data = forward(np.r_[0, 0, 0, quaternion, robot.DEFAULT_POSE], model=model)
        half_length = np.where(model.geom_type == mujoco.mjtGeom.mjGEOM_CAPSULE, model.geom_size[:, 1], 0)
        return (data.geom_xpos[:, 2] - abs(data.geom_xmat[:, 8]) * half_length - model.geom_size[:, 0]).min()

    assert lowest(robot.MODEL) == pytest.approx(lowest(spec.compile()), abs=0.005)
