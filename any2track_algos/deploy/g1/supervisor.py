"""What the robot is told from moment to moment, and every reason to go to damping. It has no clock or link."""

from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from any2track_algos.deploy.g1.messages import Command, Keys, Reading
from any2track_envs.robot import CONTROL_DT, DEFAULT_POSE, JOINT_NAMES, JOINT_RANGE

PATIENCE = 0.06  # s without a state or an answer; with a control step, still under 100 ms
STOP_BUTTON = "the stop button was pressed"
_RAMP_SPEED, _LEAST_RAMP_SECONDS = 0.4, 0.5  # rad/s, of the joint with the furthest to go
_HOTTEST = (85, 120)  # of a motor's casing and winding, as Unitree advises
_MOST_TILT = 0.8  # rad, from the reference's
_MOST_SAG, _SAG_STEPS = 0.3, 3  # m, for so many steps in a row
# A PD law asks for torque with a target past the joint's range, so only what is far past it is wild.
_MOST_PAST_RANGE, _MOST_FROM_JOINT = 1.6, 3.0  # rad
_UPRIGHT = np.array([0, 0, -1])


class Phase(StrEnum):
    RAMP = "ramp"
    WAIT = "wait"
    BLEND_IN = "blend in"
    PLAY = "play"
    BLEND_OUT = "blend out"
    BALANCE = "balance"
    DAMPING = "damping"


class Question(NamedTuple):
    """One each control step. Until the operator starts it, the policy only shows that it is alive."""

    reading: Reading
    started: bool


class Answer(NamedTuple):
    phase: Phase
    target: np.ndarray
    reference_q: np.ndarray  # of the frame that the reading is of
    reference_gravity: np.ndarray
    sag: float  # how much nearer the pelvis is to the body's lowest point than the reference's, in m


class Supervisor:
    """Times are in s, on any clock. Once `stopped` has a reason, every command is damping."""

    def __init__(self, now: float, first: Reading, kp: np.ndarray, kd: np.ndarray, patience: float) -> None:
        self.reading, self.phase = first, Phase.RAMP
        self.stopped: str | None = None
        self.answer: Answer | None = None
        self.heard = self.next_step = self._began = now
        self._asked: float | None = None
        self._first, self._gains, self._patience, self.started = first, (kp, kd), patience, False
        self._sagging = 0
        self._check_reading(first)

    def stop(self, reason: str) -> None:
        self.stopped, self.phase = self.stopped or reason, Phase.DAMPING

    def hear(self, now: float, reading: Reading) -> None:
        if reading.tick == self.reading.tick:
            return
        pressed = reading.keys & ~self.reading.keys  # a button that was held all along starts nothing
        self.reading, self.heard = reading, now
        self.started |= self.phase == Phase.WAIT and Keys.A in pressed
        self._check_reading(reading)

    def watch(self, now: float) -> None:
        if now - self.heard > self._patience:
            self.stop("the robot's state is stale")
        if self._asked is not None and now - self._asked > self._patience:
            self.stop("the policy does not answer")

    def question(self, now: float) -> Question | None:
        """For the policy, if a step is due. After a late one, the next few come sooner, but never in a burst."""
        if self.stopped or self._asked is not None or now < self.next_step:
            return None
        self._asked, self.next_step = now, max(self.next_step + CONTROL_DT, now + CONTROL_DT / 2)
        return Question(self.reading, self.started)

    def command(self, now: float, answer: Answer | None) -> Command:
        """With the policy's `answer`, which is None until it has started."""
        self._asked = None
        if answer:
            self._check_target(answer.target)
            self._sagging = self._sagging + 1 if answer.sag > _MOST_SAG else 0
            if self._sagging >= _SAG_STEPS:
                self.stop("the robot is collapsing")
        if self.stopped:
            return Command.damping(self._first.variant)
        if answer:
            self.answer, self.phase = answer, answer.phase
        return Command(self._first.variant, answer.target if answer else self._ramp(now), *self._gains)

    def _ramp(self, now: float) -> np.ndarray:
        way = DEFAULT_POSE - self._first.q
        done = min((now - self._began) / max(abs(way).max() / _RAMP_SPEED, _LEAST_RAMP_SECONDS), 1)
        self.phase = Phase.WAIT if done == 1 else Phase.RAMP
        return self._first.q + done * done * (3 - 2 * done) * way

    def _check_reading(self, reading: Reading) -> None:
        if Keys.SELECT in reading.keys or Keys.L2 | Keys.B in reading.keys:
            self.stop(STOP_BUTTON)
        if not np.isfinite(np.r_[reading.quat_wxyz, reading.gyro, reading.q, reading.qd]).all():
            self.stop("a sensor's reading is not finite")
        if abs(reading.quat_wxyz @ reading.quat_wxyz - 1) > 0.2:
            self.stop("the IMU gives no unit quaternion")
        self._check_joints(reading.faults != 0, "reports a fault")
        self._check_joints((reading.temperatures >= _HOTTEST).any(axis=1), "is overheating")
        if reading.gravity @ (self.answer.reference_gravity if self.answer else _UPRIGHT) < np.cos(_MOST_TILT):
            self.stop("the robot is falling" if self.answer else "the robot is not upright; hang it from its hoist")

    def _check_target(self, target: np.ndarray) -> None:
        self._check_joints(~np.isfinite(target), "got a target that is not finite")
        past_range, from_joint = abs(target - target.clip(*JOINT_RANGE.T)), abs(target - self.reading.q)
        self._check_joints((past_range > _MOST_PAST_RANGE) | (from_joint > _MOST_FROM_JOINT), "got a wild target")

    def _check_joints(self, bad: Any, fault: str) -> None:
        if bad.any():
            self.stop(f"{JOINT_NAMES[bad.argmax()]} {fault}")
