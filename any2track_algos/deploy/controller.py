"""What runs on the robot: sensor readings in, PD targets out."""

import os
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from numpy.typing import ArrayLike

from any2track_algos.plugins import load_policy
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.library import Library
from any2track_envs.player import Player
from any2track_envs.robot import DEFAULT_POSE, JOINT_NAMES, KD, KP, NUM_JOINTS, TORQUE_LIMIT
from any2track_envs.state import Sensed, state_vectors
from any2track_envs.task.actions import ActionMap, clip_actions
from any2track_envs.task.errors import heading_error
from any2track_envs.task.observations import OBSERVATIONS, Observer, View

_MAX_SPEED = 1e4  # rad/s; a reading beyond it is garbage, which would stay in the policy's memory
_MAX_START_ERROR = 0.5  # rad


class Controller:
    """Call `reset` with a motion, then `step` at 50 Hz. Apply kp * (target - q) - kd * qd, within `torque_limit`."""

    def __init__(self, policy: str | os.PathLike[str]) -> None:
        """`policy` is a run folder, or a shipped policy such as "any2track-lafan1"."""
        self._policy = load_policy(policy)
        if getattr(self._policy, "oracle", False):
            raise ValueError(
                f"{policy} holds an oracle, which reads values that no robot measures; train it to its end"
            )
        self._observe = Observer(self._policy.task.observations, OBSERVATIONS)
        self._to_targets = ActionMap(self._policy.task)
        self.kp, self.kd, self.torque_limit = (values.astype(np.float64) for values in (KP, KD, TORQUE_LIMIT))
        # A first step loads compiled code, and would miss its 20 ms.
        self.reset(Motion(np.tile(np.r_[0, 0, 0.78, 1, 0, 0, 0, DEFAULT_POSE], (2, 1))))
        self.step([1, 0, 0, 0], np.zeros(3), DEFAULT_POSE, np.zeros(NUM_JOINTS))
        self._library: Library | None = None

    def reset(self, motion: Motion) -> None:
        """The next step aims at frame 1, and takes the way that the robot then faces as that of frame 0."""
        if not isinstance(motion, Motion):
            raise ValueError(
                f"reset takes a Motion, from Motion(qpos, fps) or load_motion(path); got {type(motion).__name__}"
            )
        self._library = Library([motion])
        self._row = np.zeros(1, np.int64)
        self._last_action = np.zeros((1, NUM_JOINTS), np.float32)
        self._last_target = self._to_targets(self._last_action, self._library.lookahead(self._row)(0))
        self._act = Player(self._policy)
        self._turn: np.ndarray | None = None

    def step(self, quat_wxyz: ArrayLike, gyro: ArrayLike, q: ArrayLike, qd: ArrayLike) -> np.ndarray:
        """PD targets (29,), from the pelvis IMU and the joints. Past the motion's end it holds the last frame."""
        if self._library is None:
            raise ValueError("call reset(motion) before step()")
        robot, reference = _sense(quat_wxyz, gyro, q, qd), self._library.lookahead(self._row)
        if self._turn is None:
            _check_start(robot, reference(0))
            cos_sin = heading_error(robot, reference(0))[0]
            angle = np.arctan2(cos_sin[1], cos_sin[0])
            self._turn = np.array([np.cos(angle), np.sin(angle)])
        robot.heading = self._turn[0] * robot.heading + self._turn[1] * robot.leftward
        with _one_thread():
            actions = self._act(self._observe(View(robot, self._last_action, self._last_target, reference)))
        if np.isnan(actions).any():
            raise ValueError("the policy put out a NaN")
        self._last_action = clip_actions(actions)
        self._last_target = self._to_targets(self._last_action, reference(1))
        self._row = self._library.ahead(self._row, 1)
        return self._last_target[0].astype(np.float64)


def _one_thread() -> AbstractContextManager[None]:
    """On a busy computer, torch's threads wait for each other for longer than a control step."""
    if "torch" not in sys.modules:
        return nullcontext()
    from any2track_algos.common.threads import torch_threads

    return torch_threads(1)


def _check_start(robot: Sensed, first: Sensed) -> None:
    errors = abs(robot.joint_pos - first.joint_pos)[0]
    if errors.max() > _MAX_START_ERROR:
        joint = JOINT_NAMES[errors.argmax()]
        warnings.warn(f"{joint} is {errors.max():.1f} rad from the motion's first frame, and will jerk", stacklevel=3)


def _sense(quat_wxyz: ArrayLike, gyro: ArrayLike, q: ArrayLike, qd: ArrayLike) -> Sensed:
    qpos, qvel = np.zeros((1, 7 + NUM_JOINTS)), np.zeros((1, 6 + NUM_JOINTS))
    slots = (
        ("quat_wxyz", quat_wxyz, qpos[0, 3:7]),
        ("gyro", gyro, qvel[0, 3:6]),
        ("q", q, qpos[0, 7:]),
        ("qd", qd, qvel[0, 6:]),
    )
    for name, reading, slot in slots:
        if np.shape(reading) != slot.shape:
            raise ValueError(f"{name} must have shape {slot.shape}, got {np.shape(reading)}")
        slot[:] = reading
        if not np.isfinite(slot).all():
            raise ValueError(f"{name} holds a NaN or an infinity")
    if abs(qpos[0, 7:]).max() > 2 * np.pi or abs(qvel).max() > _MAX_SPEED:
        raise ValueError("no G1 reads that: q is in rad, and gyro and qd in rad/s")
    if abs(qpos[0, 3:7] @ qpos[0, 3:7] - 1) > 0.2:
        raise ValueError(f"quat_wxyz is no unit quaternion: {qpos[0, 3:7]}")
    return Sensed(state_vectors(qpos, qvel))
