import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from any2track_envs import Motion, Reward, robot
from any2track_envs.config import TABLE_II
from any2track_envs.state import State, state_vectors
from any2track_envs.task.errors import heading_error, world_link_offsets
from any2track_envs.task.observations import OBSERVATIONS
from any2track_envs.task.rewards import REWARDS, Scorer, Step
from tests.helpers import forward, local_links, make, random_pose, turned, yaw

seeds = st.integers(0, 2**32)


def state_of(qpos, qvel):
    return State(state_vectors(qpos[None], qvel[None]))


def score(robot_state, reference, rewards=TABLE_II, **given_parts):
    none = np.zeros((1, 29), np.float32)
    parts = dict.fromkeys(("action", "last_action", "target", "last_target", "torque"), none)
    parts |= {"last_joint_vel": robot_state.joint_vel, "self_collisions": none[:, :1], "terminated": none[:, :1]}
    scorer = Scorer(rewards)
    return dict(zip(scorer.names, scorer(Step(robot_state, reference, **parts | given_parts))[0] / 0.02, strict=True))


@given(seeds, st.floats(-180, 180))
def test_replaying_the_reference_earns_every_task_term_in_full_at_any_heading(seed, degrees):
    qpos, qvel = random_pose(np.random.default_rng(seed))
    elsewhere = state_of(turned(qpos[None], yaw(degrees))[0], np.r_[yaw(degrees).apply(qvel[:3]), qvel[3:]])
    earned = score(elsewhere, state_of(qpos, qvel))
    for name, term in TABLE_II.items():
        if term.scale:
            assert earned[name] == pytest.approx(term.weight, rel=1e-4), name
    angle = np.radians(degrees)
    np.testing.assert_allclose(
        heading_error(elsewhere, state_of(qpos, qvel))[0], [np.cos(angle), np.sin(angle)], atol=1e-5
    )


@given(seeds)
def test_table_ii_matches_a_calculation_from_plain_mujoco(seed):
    rng = np.random.default_rng(seed)
    goal, goal_vel = random_pose(rng)
    qpos, qvel = goal + 0.03 * rng.normal(size=36), goal_vel + 0.3 * rng.normal(size=35)
    qpos[3:7] /= np.linalg.norm(qpos[3:7])
    qvel[9] = 20.4  # the left knee, past its limit of 20
    target, torque = rng.normal(size=(2, 1, 29)).astype(np.float32)

    def describe(qpos, qvel):
        data = forward(qpos, qvel)
        turns = Rotation.from_quat(data.xquat[1:], scalar_first=True)
        later = forward(qpos + 1e-6 * np.r_[np.zeros(7), qvel[6:]])
        later_turns = Rotation.from_quat(later.xquat[1:], scalar_first=True)
        soles = robot.MODEL.geom_size[:, 0] == 0.01
        return {
            "links": local_links(data),
            "linear": (local_links(later) - local_links(data)) / 1e-6,
            "angular": turns[0].inv().apply((later_turns * turns.inv()).as_rotvec()) / 1e-6,
            "up": turns[15].inv().apply([0, 0, 1]),
            "velocity": turns[0].inv().apply(qvel[:3]),
            "soles": data.geom_xpos[soles, 2],
        }, turns[0].inv() * turns

    (mine, my_turns), (theirs, their_turns) = describe(qpos, qvel), describe(goal, goal_vel)
    gap = {name: abs(mine[name] - theirs[name]) for name in mine}
    low, high = robot.JOINT_RANGE.T
    margin = 0.025 * (high - low)
    expected = {
        "upper_body_position": 1.0 * np.exp(-gap["links"][16:].sum()),
        "lower_body_position": 0.5 * np.exp(-gap["links"][:16].sum()),
        "torso_tilt": 1.0 * np.exp(-gap["up"].sum() / 0.2),
        "body_rotation": 0.5 * np.exp(-(my_turns.inv() * their_turns).magnitude().mean()),
        "body_linear_velocity": 0.5 * np.exp(-(gap["linear"] ** 2).mean() / 5),
        "body_angular_velocity": 0.5 * np.exp(-(gap["angular"] ** 2).mean() / 50),
        "joint_position": 0.75 * np.exp(-abs(qpos - goal)[7:].sum() / 10),
        "joint_velocity": 0.5 * np.exp(-abs(qvel - goal_vel)[6:].sum() * 0.02),
        "root_linear_velocity": 1.0 * np.exp(-gap["velocity"].sum()),
        "root_angular_velocity": 1.0 * np.exp(-abs(qvel - goal_vel)[3:6].sum() / 10),
        "root_height": 1.0 * np.exp(-abs(qpos - goal)[2] / 0.1),
        "feet_height": 1.0 * np.exp(-gap["soles"].sum() / 2 / 0.1),
        "target_rate": -0.5 * (target**2).sum(),
        "joint_velocity_rate": -1e-6 * ((qvel[6:] / 0.02) ** 2).sum(),
        "torque": -2e-5 * (torque**2).sum(),
        "joint_position_limit": -10
        * np.maximum(np.maximum(low + margin - qpos[7:], qpos[7:] - high + margin), 0).sum(),
        "joint_velocity_limit": -5 * 0.4,
        "self_collision": -10 * 2,
        "termination": -200,
    }
    one = np.ones((1, 1), np.float32)
    parts = {
        "target": target,
        "torque": torque,
        "last_joint_vel": 0 * torque,
        "self_collisions": 2 * one,
        "terminated": one,
    }
    assert score(state_of(qpos, qvel), state_of(goal, goal_vel), **parts) == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_the_smoothed_norm_is_zero_at_zero_and_euclidean_far_from_it():
    qpos, qvel = random_pose(np.random.default_rng(0))
    goal, term = state_of(qpos, qvel), {"root_angular_velocity": Reward(weight=-1, norm="l2")}
    assert score(goal, goal, term)["root_angular_velocity"] == pytest.approx(0, abs=1e-7)
    qvel[3:5] += [3, 4]
    assert score(state_of(qpos, qvel), goal, term)["root_angular_velocity"] == pytest.approx(-5, abs=0.011)


def test_no_observation_depends_on_where_a_clip_is_or_which_way_it_faces(clips):
    def observe(qpos):
        env = make(motions=Motion(qpos), observations=list(OBSERVATIONS))
        return env.reset(options={"frame": 120})[0]

    moved = turned(clips["turn_walking"].qpos, yaw(130)) + 5 * np.eye(36)[0]
    np.testing.assert_allclose(observe(moved), observe(clips["turn_walking"].qpos), atol=1e-5)


def test_the_goal_is_the_next_frame(clips):
    env, qpos = make(observations=["joint_position_error", "gravity"]), clips["walk"].qpos
    observation, _ = env.reset(options={"clip": "walk", "frame": 100})
    np.testing.assert_allclose(observation, np.r_[qpos[101, 7:] - qpos[100, 7:], 0, 0, -1], atol=1e-6)


@pytest.mark.parametrize(("joint_speed", "counted"), [(0, 1), (1, 1 / 2), (7, 1 / 50)])
def test_fidgeting_counts_only_while_the_reference_rests(joint_speed, counted):
    qpos, _ = random_pose(np.random.default_rng(0))
    robot, goal = state_of(qpos, np.ones(35)), state_of(qpos, joint_speed * np.eye(35)[9])
    step = Step(robot, goal, np.full((1, 29), 0.3), np.full((1, 29), 0.1), None, None, None)
    np.testing.assert_allclose(REWARDS["fidgeting"](step), np.full((1, 29), 0.2 * counted), rtol=1e-6)


@given(seeds)
def test_world_link_offsets_are_mujocos(seed):
    rng = np.random.default_rng(seed)
    (mine, _), (theirs, _) = random_pose(rng), random_pose(rng)
    robot_data, goal_data = forward(mine), forward(theirs)
    expected = (goal_data.xpos[1:] - robot_data.xpos[1:]) @ robot_data.xmat[1].reshape(3, 3)
    found = world_link_offsets(state_of(mine, np.zeros(35)), state_of(theirs, np.zeros(35)), (mine - theirs)[None, :2])
    np.testing.assert_allclose(found[0], expected, atol=1e-5)
