"""The sequence and its watchdogs on a clock of the test's own, and the blends."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from any2track_algos import Controller
from any2track_algos.deploy.g1.messages import Keys, Reading
from any2track_algos.deploy.g1.pilot import Pilot, dry_run
from any2track_algos.deploy.g1.routine import Routine
from any2track_algos.deploy.g1.supervisor import PATIENCE, Answer, Phase, Supervisor
from any2track_envs import Motion
from any2track_envs.motion.clip import lowest_heights, posed
from any2track_envs.robot import DEFAULT_POSE, KD, KP
from tests.helpers import lying, standing, turned, yaw

NONE = np.zeros(29)
CALM = Reading(0, 5, np.eye(4)[0], NONE[:3], DEFAULT_POSE + 0.4, NONE, NONE, np.full((29, 2), 40), NONE, Keys(0))
FACE_DOWN = Rotation.from_euler("y", 90, degrees=True).as_quat(scalar_first=True)


def run(seconds, reading=lambda now: {}, answers=lambda now: True, gravity=(0, 0, -1), sag=lambda now: 0):
    """The time, phase and command of each control step."""
    supervisor, steps = Supervisor(0, CALM._replace(**reading(0)), KP, KD, PATIENCE), []
    for tick in range(1, round(500 * seconds)):
        supervisor.hear(now := tick / 500, CALM._replace(**{"tick": tick} | reading(now)))
        supervisor.watch(now)
        if supervisor.stopped or ((question := supervisor.question(now)) and answers(now)):
            acting = not supervisor.stopped and question.started
            answer = Answer(Phase.PLAY, DEFAULT_POSE, DEFAULT_POSE, np.array(gravity), sag(now)) if acting else None
            steps.append((now, supervisor.command(now, answer), supervisor.phase))
    return steps


def damped_at(steps):
    return next((now for now, command, _ in steps if not command.kp.any()), None)


def test_it_ramps_from_where_the_robot_is_and_waits_for_a_fresh_press():
    steps = run(3, lambda now: {"keys": Keys.A if now < 1.5 or now > 2 else Keys(0)})
    targets = np.array([command.target for _, command, _ in steps])
    assert abs(np.diff([CALM.q, *targets], axis=0)).max() < 0.02 * 0.7
    assert len(steps) == 150
    firsts = {phase: now for now, _, phase in steps[::-1]}
    assert firsts == pytest.approx({Phase.RAMP: 0, Phase.WAIT: 1, Phase.PLAY: 2}, abs=0.03)


@given(st.floats(0.1, 1.5), st.sampled_from(["hang", "tick", "keys", "quat_wxyz", "q"]))
def test_any_moments_fault_is_damped_within_100_ms_and_for_good(when, fault):
    bad = {"tick": 0, "keys": Keys.L2 | Keys.B, "quat_wxyz": FACE_DOWN, "q": NONE + np.nan}
    steps = run(
        when + 0.4,
        lambda now: {fault: bad[fault]} if fault in bad and when <= now < when + 0.15 else {},
        lambda now: fault != "hang" or now < when,
    )
    assert when <= damped_at(steps) < when + 0.1
    assert all(not command.kp.any() and command.kd.all() for now, command, _ in steps if now >= damped_at(steps))


def test_lying_down_is_no_fall_if_the_reference_does_too():
    def reading(now):
        return {"keys": Keys.A if now > 1.1 else Keys(0)} | ({"quat_wxyz": halfway} if now > 1.1 else {})

    halfway = Rotation.from_euler("y", 40, degrees=True).as_quat(scalar_first=True)
    later = lambda now: reading(now) | ({"quat_wxyz": FACE_DOWN} if now > 1.3 else {})  # noqa: E731
    assert damped_at(run(1.6, later, gravity=(0.94, 0, -0.34))) is None
    assert damped_at(run(1.6, later)) == pytest.approx(1.3, abs=0.01)


@given(st.floats(-180, 180), st.integers(0, 250), st.sampled_from([1, -1]))
def test_a_routine_stands_at_both_ends_and_never_jumps(clips, degrees, first, sign):
    qpos = turned(clips["turn_walking"].qpos[first : first + 60], yaw(degrees))
    qpos[:, 3:7] *= sign
    routine = Routine(Motion(qpos))
    whole, playing = routine.motion, [frame for frame in range(400) if routine.at(frame)[0] == Phase.PLAY]
    np.testing.assert_allclose(whole.qpos[playing], qpos, atol=1e-12)
    np.testing.assert_allclose(whole.qpos[[0, -1], 7:], [DEFAULT_POSE] * 2, atol=1e-6)
    np.testing.assert_allclose(lowest_heights(posed(whole.qpos[[0, -1]])), 0, atol=1e-4)
    assert abs(whole.velocities()).max() < 1.2 * abs(Motion(qpos).velocities()).max() + 1
    assert routine.at(10**6)[0] == Phase.BALANCE


def test_a_collapse_is_damped_but_not_a_stumble_and_a_dead_imu_at_once():
    pressed = lambda now: {"keys": Keys.A if now > 1.1 else Keys(0)}  # noqa: E731
    assert damped_at(run(1.6, pressed, sag=lambda now: 0.4 * (1.3 < now < 1.34))) is None
    assert 1.3 < damped_at(run(1.6, pressed, sag=lambda now: 0.4 * (now > 1.3))) < 1.4
    assert damped_at(run(0.1, lambda now: {"quat_wxyz": np.zeros(4)})) < 0.01


def test_sag_is_how_far_the_pelvis_has_sunk(exported, clips):
    deepest = clips["squat"].qpos[clips["squat"].qpos[:, 2].argmin()]
    pilot = Pilot(Controller(exported), Routine(clips["stand"]))
    with pytest.warns(UserWarning, match="first frame"):
        answer = pilot.answer(CALM._replace(quat_wxyz=deepest[3:7], q=deepest[7:]))
    assert answer.sag == pytest.approx(standing()[0, 2] - deepest[2], abs=0.005)


def test_a_dry_run_tells_a_motion_that_the_robot_can_do_from_one_that_it_cannot(exported, clips):
    assert dry_run(Controller(exported), Routine(clips["kick"])) is None
    leaning = np.vstack(
        [turned(standing(1), Rotation.from_euler("y", a)) for a in -1.5 * np.sin(np.linspace(0, np.pi, 150))]
    )
    assert "the robot is" in dry_run(Controller(exported), Routine(Motion(leaning)))


def test_a_motion_that_starts_on_the_floor_is_refused():
    with pytest.raises(ValueError, match="starts on the floor"):
        Routine(lying())
