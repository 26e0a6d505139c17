"""What runs on the robot: sensor readings in, PD targets out."""

import os
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from numpy.typing import ArrayLike

from any2track_algos.deploy.stream import Playback, Stream
from any2track_algos.trained import TrainedPolicy, load_policy
from any2track_envs.motion.clip import Motion, standing_pose
from any2track_envs.player import Player
from any2track_envs.robot import CONTROL_DT, DEFAULT_POSE, JOINT_NAMES, KD, KP, NUM_JOINTS, TORQUE_LIMIT
from any2track_envs.state import Sensed, state_vectors
from any2track_envs.task.actions import ActionMap, clip_actions
from any2track_envs.task.errors import heading_error
from any2track_envs.task.observations import OBSERVATIONS, Observer, View

_MAX_SPEED = 1e4  # rad/s; a reading beyond it is garbage, which would stay in the policy's memory
_MAX_START_ERROR = 0.5  # rad


class Controller:
    """Call `reset` with a motion, then `step` at 50 Hz. Apply kp * (target - q) - kd * qd, within `torque_limit`."""

    _last_action: np.ndarray
    _last_target: np.ndarray
    _turn: np.ndarray | None  # cosine and sine, from the IMU's heading to the motion's

    def __init__(self, policy: str | os.PathLike[str]) -> None:
        """`policy` is an exported .onnx, a run folder, or a shipped policy such as "any2track-lafan1"."""
        self._policy = load_deployable(policy)
        self._observe = Observer(self._policy.task.observations, OBSERVATIONS)
        self._to_targets = ActionMap(self._policy.task)
        self.kp, self.kd, self.torque_limit = (values.astype(np.float64) for values in (KP, KD, TORQUE_LIMIT))
        self._frames_ahead = self._furthest_look()
        # A first step loads compiled code, and would miss its 20 ms.
        self.reset_stream(standing_pose())
        self.step([1, 0, 0, 0], np.zeros(3), DEFAULT_POSE, np.zeros(NUM_JOINTS))
        self._source: Playback | Stream | None = None

    @property
    def delay(self) -> float:
        """Seconds by which the robot follows a stream: as far as the policy looks ahead, and two frames."""
        return (self._frames_ahead + 2) * CONTROL_DT

    def reset(self, motion: Motion) -> None:
        """The next step aims at frame 1, and takes the way that the robot then faces as that of frame 0."""
        if not isinstance(motion, Motion):
            raise ValueError(
                f"reset takes a Motion, from Motion(qpos, fps) or load_motion(path); got {type(motion).__name__}"
            )
        self._begin(Playback(motion))

    def reset_stream(self, pose: ArrayLike) -> None:
        """Hold a pose (36,), laid out like a row of `Motion.qpos`, and then go on with those that `follow` is given."""
        self._begin(Stream(pose, self._frames_ahead))

    def follow(self, pose: ArrayLike) -> None:
        """Give a stream its next pose, once before each step."""
        if not isinstance(self._source, Stream):
            raise ValueError("call reset_stream(pose) before follow()")
        self._source.add(pose)

    def step(self, quat_wxyz: ArrayLike, gyro: ArrayLike, q: ArrayLike, qd: ArrayLike) -> np.ndarray:
        """PD targets (29,), from the pelvis IMU and the joints. Past the motion's end it holds the last frame."""
        if self._source is None:
            raise ValueError("call reset(motion) before step()")
        robot, reference = _sense(quat_wxyz, gyro, q, qd), self._source.lookahead()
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
        self._source.advance()
        return self._last_target[0].astype(np.float64)

    def _begin(self, source: Playback | Stream) -> None:
        self._source, self._act = source, Player(self._policy)
        self._last_action, self._last_target = self._to_targets.at_start(source.lookahead()(0))
        self._turn = None

    def _furthest_look(self) -> int:
        """In frames. The action always aims at the next one."""
        asked, frame, nothing = [1], Stream(standing_pose(), 0).lookahead()(0), np.zeros((1, NUM_JOINTS), np.float32)
        self._observe(View(frame, nothing, nothing, lambda ahead: asked.append(ahead) or frame))  # type: ignore[func-returns-value]
        return max(asked)


def load_deployable(policy: str | os.PathLike[str]) -> TrainedPolicy:
    if getattr(loaded := load_policy(policy), "oracle", False):
        raise ValueError(f"{policy} holds an oracle, which reads values that no robot measures")
    return loaded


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
