import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from any2track_algos import Controller, load_policy
from any2track_envs import Motion, load_motion
from tests.helpers import ROOT, make, standing, yaw


def readings(env, turn=0):
    qpos, qvel = env.episodes.simulator.qpos[0], env.episodes.simulator.qvel[0]
    quaternion = (yaw(turn) * Rotation.from_quat(qpos[3:7], scalar_first=True)).as_quat(scalar_first=True)
    return quaternion, qvel[3:6], qpos[7:], qvel[6:]


@pytest.mark.parametrize("imu_heading", [0, 137])
def test_it_sends_the_targets_that_the_environment_would(trained_run, clips, imu_heading):
    policy, controller = load_policy(trained_run), Controller(trained_run)
    env = make(task=policy.task)
    for name in ("turn", "jump"):  # the second run shows that nothing is left of the first
        observation, _ = env.reset(options={"clip": name, "frame": 0})
        controller.reset(clips[name])
        for _ in range(120):
            target = controller.step(*readings(env, imu_heading))
            observation = env.step(policy(observation))[0]
            np.testing.assert_allclose(target, env.episodes.last_target[0], atol=2e-4)


@pytest.mark.filterwarnings("ignore:.*will jerk")
def test_past_the_end_it_holds_the_last_frame_at_rest(trained_run, clips):
    pose = clips["walk"].qpos[110]  # in mid-stride
    cut_off, held = Controller(trained_run), Controller(trained_run)
    cut_off.reset(Motion(clips["walk"].qpos[100:111]))
    held.reset(Motion(np.tile(pose, (500, 1))))
    at_rest = pose[3:7], np.zeros(3), pose[7:], np.zeros(29)
    for _ in range(100):
        targets = [controller.step(*at_rest) for controller in (cut_off, held)]
    np.testing.assert_allclose(*targets, atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*will jerk")
def test_bad_readings_are_refused(tiny_run):
    controller, good = Controller(tiny_run), [np.eye(4)[0], np.zeros(3), np.zeros(29), np.zeros(29)]
    with pytest.raises(ValueError, match="call reset"):
        controller.step(*good)
    with pytest.raises(ValueError, match="takes a Motion"):
        controller.reset(standing())
    controller.reset(Motion(standing()))
    for i, bad, message in [
        (0, np.zeros(4), "no unit quaternion"),
        (1, 0.0, "gyro must have shape"),
        (3, good[3] * np.nan, "qd holds a NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            controller.step(*good[:i], bad, *good[i + 1 :])
    assert np.isfinite(controller.step(*good)).all()


def test_a_run_stored_in_format_1_still_gives_the_same_targets():
    """Gains, observation terms and the action map are code, not data: this fails if a change would alter old runs."""
    stored = ROOT / "tests/data/run_format_1"
    recorded, controller = np.load(stored / "recorded.npz"), Controller(stored)
    controller.reset(load_motion(stored / "motion.npz"))
    targets = [controller.step(*np.split(row, [4, 7, 36])) for row in recorded["readings"]]
    np.testing.assert_allclose(targets, recorded["targets"], atol=1e-4)
    np.testing.assert_array_equal([controller.kp, controller.kd], recorded["gains"])
