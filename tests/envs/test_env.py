import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env as check_env_sb3

from any2track_envs import Motion, Reward, evaluate, robot
from any2track_envs.presets import PRESETS, env_id
from tests.helpers import live_data, local_links, make, make_vec, standing

STILL = np.zeros(29, np.float32)


def actions(*shape):
    return np.random.default_rng(0).uniform(-0.5, 0.5, (*shape, 29)).astype(np.float32)


def play(env, seed, steps):
    record = [env.reset(seed=seed)]
    for action in actions(steps):
        record.append(env.step(action))
        if record[-1][2] or record[-1][3]:
            record.append(env.reset())
    return record


@pytest.mark.parametrize("name", PRESETS)
class TestEveryId:
    @pytest.mark.parametrize("privileged", [False, True])
    def test_passes_both_checkers_without_a_warning(self, name, privileged):
        with warnings.catch_warnings(action="error"):
            check_env(make(name, privileged=privileged), skip_render_check=True)
            check_env_sb3(make(name, privileged=privileged))

    def test_a_used_environment_repeats_a_fresh_one(self, name):
        used = make(name)
        play(used, seed=1, steps=150)
        assert data_equivalence(play(used, 7, 80), play(make(name), 7, 80), exact=True)

    def test_no_observation_entry_is_constant(self, name):
        rng = np.random.default_rng(0)
        wriggling = Motion(standing(50) + 0.01 * rng.normal(size=(50, 36)))
        observations = np.array([entry[0] for entry in play(make(name, motions=wriggling), 0, 30)])
        assert np.ptp(observations, axis=0).min() > 0

    def test_a_batch_of_one_is_the_single_environment(self, name):
        single, batch = make(name), make_vec(1, name, autoreset_mode="SameStep")
        np.testing.assert_array_equal(single.reset(seed=3)[0], batch.reset(seed=3)[0][0])
        for action in actions(100):
            observation, *outcome, _ = single.step(action)
            observations, *outcomes, info = batch.step(action[None])
            assert outcome == [values[0] for values in outcomes]
            if any(outcome[1:]):
                np.testing.assert_array_equal(observation, info["final_obs"][0])
                observation, _ = single.reset()
            np.testing.assert_array_equal(observation, observations[0])

    def test_threads_change_nothing(self, name):
        def run(threads):
            envs = make_vec(8, name, threads=threads)
            return [envs.reset(seed=0), *map(envs.step, actions(50, 8))]

        assert data_equivalence(run(1), run(3), exact=True)

    def test_extreme_actions_give_outputs_in_the_space(self, name):
        envs = make_vec(16, name, privileged=True)
        envs.reset(seed=0)
        for action in np.sign(actions(40, 16)) * np.inf:
            observations, rewards, *_ = envs.step(action)
            assert observations in envs.observation_space
            assert np.isfinite(rewards).all()


def test_importing_only_registers():
    code = "import sys, any2track_envs, any2track_algos, gymnasium; gymnasium.spec('Any2Track-G1-All-v0');"
    code += "assert not {'torch', 'mujoco', 'numba'} & set(sys.modules);"
    code += "gymnasium.make('any2track_envs:Any2Track-G1-Push-v0').reset(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_stock_ppo_trains_and_can_be_scored():
    model = PPO("MlpPolicy", gym.make(env_id("Tracking")), n_steps=256, seed=0)
    before = model.policy.parameters_to_vector().copy()
    model.learn(512)
    assert np.isfinite(model.policy.parameters_to_vector()).all()
    assert (model.policy.parameters_to_vector() != before).any()
    assert evaluate(model, trials=3).mpjpe == evaluate(model, trials=3).mpjpe  # so it was asked not to sample


def test_a_reset_in_mid_clip_starts_on_the_reference(clips):
    env = make()
    _, info = env.reset(seed=0, options={"clip": "walk", "frame": 100})
    assert (info["clip"], info["frame"]) == ("walk", 100)
    assert info["link_error"] < 1e-6
    np.testing.assert_allclose(env.episodes.simulator.qpos[0], clips["walk"].qpos[100], atol=1e-6)
    np.testing.assert_allclose(env.episodes.simulator.qvel[0], clips["walk"].velocities()[100], atol=1e-5)
    _, _, terminated, _, info = env.step(STILL)
    assert not terminated
    assert info["frame"] == 101


def test_links_are_those_of_the_present_state():
    env = make()
    env.reset(seed=0)
    step = env.episodes.step(env.episodes.everyone, actions(1)).step
    np.testing.assert_allclose(step.robot.pose.links[0], local_links(live_data(env)[1]), atol=1e-6)


@pytest.mark.parametrize("joint", [0, 13, 28])
def test_an_action_moves_its_own_target_by_its_own_scale(clips, joint):
    env = make()
    env.reset(options={"clip": "walk", "frame": 100})
    env.step(3 * np.eye(29)[joint])  # clipped to 1
    expected = clips["walk"].qpos[101, 7:] + np.eye(29)[joint] * env.config.action_scale
    np.testing.assert_allclose(live_data(env)[1].ctrl, expected, atol=1e-6)


def test_the_action_can_start_from_the_default_pose():
    env = make(action_origin="default", action_scale=[0.25] * 29)
    env.reset(seed=0)
    env.step(STILL + 1)
    np.testing.assert_allclose(live_data(env)[1].ctrl, robot.DEFAULT_POSE + 0.25, atol=1e-6)


@pytest.mark.parametrize("others", [0, 1])
def test_the_end_of_a_clip_truncates_and_never_shows_the_next(clips, others):
    def last_steps(motions):
        env = make(motions=motions)
        env.reset(options={"clip": "short", "frame": 2})
        return [env.step(STILL)[:4] for _ in range(2)]

    short = Motion(standing(5), name="short")
    steps = last_steps([short, clips["squat"]][: 1 + others])
    assert [step[2:] for step in steps] == [(False, False), (False, True)]
    assert data_equivalence(steps, last_steps([short, clips["jump"]]), exact=True)


def test_a_fall_terminates_at_the_benchmarks_threshold():
    env = make(motions=Motion(standing(500)))
    env.reset(options={"frame": 0})
    errors, terminated = [], False
    while not terminated:
        _, reward, terminated, truncated, info = env.step(STILL)
        errors.append(max(info["height_error"], info["link_error"]))
    assert max(errors[:-1]) <= 0.2 < errors[-1]
    assert not truncated
    assert info["reward_terms"]["termination"] == pytest.approx(-200 * 0.02)
    assert reward == pytest.approx(sum(info["reward_terms"].values()))


def test_the_policy_sees_neither_height_nor_place_nor_linear_velocity():
    def observe(shift):
        env = make(privileged=True)
        env.reset(options={"clip": "walk", "frame": 100})
        env.episodes.simulator.qpos[0, :3] += [shift, shift, 2 + shift]  # in the air, where all else stays equal
        env.episodes.simulator.qvel[0, :3] += shift
        return env.step(STILL)[0]

    np.testing.assert_allclose(observe(0)["policy"], observe(1)["policy"], atol=1e-5)
    assert abs(observe(0)["privileged"] - observe(1)["privileged"]).max() > 0.5


@pytest.mark.parametrize("delay", [(0, 0), (0.01, 0.01)])
@pytest.mark.parametrize("poison", [np.nan, 1e12, 1e5])
def test_one_diverged_simulation_ends_alone(poison, delay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log
    healthy, hurt = (make_vec(4, action_delay=delay) for _ in range(2))
    healthy.reset(seed=0), hurt.reset(seed=0)
    hurt.episodes.simulator.qvel[2, 0] = poison
    with pytest.warns(UserWarning, match="diverged"):
        observations, rewards, terminated, _, info = hurt.step(actions(4))
    assert terminated.tolist() == info["diverged"].tolist() == [False, False, True, False]
    assert np.isfinite(observations).all() and abs(rewards).max() < 10
    np.testing.assert_array_equal(observations[[0, 1, 3]], healthy.step(actions(4))[0][[0, 1, 3]])
    assert not hurt.step(actions(4))[2].any() and not hurt.step(actions(4))[2].any()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_autoreset_matches_gymnasiums_own_vector_env(mode):
    """Every start of this clip is the same, so both batches meet the same episodes."""
    arguments = {"motions": Motion(standing(2)), "privileged": True}
    ours = make_vec(3, autoreset_mode=mode, **arguments)
    theirs = gym.vector.SyncVectorEnv([lambda: make(**arguments)] * 3, autoreset_mode=mode)

    def check(mine, expected):
        if isinstance(expected, dict):
            assert {key for key in mine if key[0] != "_" and np.any(mine.get(f"_{key}", True))} == {
                key for key in expected if key[0] != "_"
            }
            for key in expected:
                check(mine[key], expected[key])
        elif isinstance(expected, tuple) or expected.dtype == object:
            for pair in zip(mine, expected, strict=True):
                assert pair[0] == pair[1] if isinstance(pair[1], str) else check(*pair) is None
        else:
            np.testing.assert_allclose(mine, expected, atol=1e-5, rtol=1e-5)

    assert ours.metadata["autoreset_mode"] == mode
    check(ours.reset(seed=0), theirs.reset(seed=0))
    for action in actions(4, 3):
        check(ours.step(action), theirs.step(action))
        if mode == AutoresetMode.DISABLED:
            check(*(envs.reset(options={"reset_mask": np.ones(3, bool)}) for envs in (ours, theirs)))


def test_a_masked_reset_leaves_the_others_alone():
    envs = make_vec(3, "All", autoreset_mode="Disabled", episode_seconds=0.04)
    envs.reset(seed=0)
    before = envs.step(actions(3))[0]
    after, info = envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert (before == after).all(axis=1).tolist() == [True, False, True]
    assert info["_frame"].tolist() == [False, True, False]
    assert envs.step(actions(3))[3].tolist() == [True, False, True]
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(actions(3))


def test_gymnasiums_vector_wrappers_apply():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(
        gym.wrappers.vector.NormalizeObservation(make_vec(4, episode_seconds=0.1))
    )
    envs = gym.wrappers.vector.DictInfoToList(envs)
    envs.reset(seed=0, options={"clip": "stand", "frame": 0})
    steps = [envs.step(np.zeros((4, 29))) for _ in range(5)]
    assert steps[-1][4][0]["episode"]["r"] == pytest.approx(sum(step[1][0] for step in steps))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"subteps": 3}, "unknown setting 'subteps'; did you mean 'substeps'"),
        ({"substeps": 0}, "substeps: input should be greater than or equal to 1, got 0"),
        ({"payload": float("nan")}, "payload: input should be a finite number"),
        ({"push_speed": [2]}, "push_speed: a range is two values"),
        ({"push_speed": (2, 1)}, "push_speed: a range is"),
        ({"observations": ["gyro", "root_error"]}, "unknown observation term 'root_error'"),
        ({"rewards": {"tork": Reward(weight=1)}}, "did you mean 'torque'"),
        ({"rewards": {"torque": {"wieght": 1}}}, "did you mean 'weight'"),
        ({"motions": []}, "empty"),
    ],
)
def test_a_bad_setting_gets_one_line(arguments, message):
    with pytest.raises(ValueError, match=message) as caught:
        make(**arguments)
    assert "\n" not in str(caught.value)


def test_bad_calls_are_refused_and_change_nothing():
    env, envs = make(), make_vec(2)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(actions(2))
    env.reset(options={"clip": "walk", "frame": 5}), envs.reset()
    for call, message in [
        (lambda: env.step(np.zeros(28)), r"shape \(29,\), got \(28,\)"),
        (lambda: envs.step(STILL), r"shape \(2, 29\), got \(29,\)"),
        (lambda: env.step(STILL * np.nan), "NaN"),
        (lambda: env.reset(options={"clip": "wlak"}), "did you mean 'walk'"),
        (lambda: env.reset(options={"clip": "stand", "frame": 200}), "limited to 199"),
        (lambda: env.reset(options={"frames": 1}), "unknown reset option"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert env.step(STILL)[4]["frame"] == 6
