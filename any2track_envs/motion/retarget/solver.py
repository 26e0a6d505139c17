"""Joint angles that meet the goals, frame by frame, by mink's differential inverse kinematics."""

import copy
from itertools import accumulate

import mink
import numpy as np
from scipy.spatial.transform import Rotation

from any2track_envs.motion.clip import POSE_SIZE
from any2track_envs.motion.retarget.goals import Goals
from any2track_envs.robot import DEFAULT_POSE, JOINT_NAMES, MODEL, SIDES

_MOST_ITERATIONS, _FRESH_ITERATIONS = 4, 30
_SETTLED = 0.05  # rad; after a step this small, what is left to gain is of its square
# Past a hip's or a shoulder's gimbal lock lies a second solution, in which a limb can get caught at its limits.
# So hips keep to a human's range, and a poor fit is tried anew from the default pose.
_HIP_REACH = 1.4  # rad, of roll and yaw
_POOR_FIT, _RETRY_FRAMES = 0.5, 8
_TOP_SPEED = 16  # rad/s


def solve(goals: Goals, fps: float) -> np.ndarray:
    """Poses (T, 36). Feet outweigh everything, so the pelvis gives way where the legs cannot reach."""
    aims = _aims(goals)
    fit, poses = _Fit([task for task, _ in aims]), np.empty((len(goals.pelvis), POSE_SIZE))
    for frame in range(len(poses)):
        for task, targets in aims:
            task.set_target(mink.SE3(targets[frame]))
        fresh = np.r_[goals.pelvis[frame], aims[0][1][frame, :4], DEFAULT_POSE]
        poses[frame] = fit.improve(poses[frame - 1], _MOST_ITERATIONS, 0.02) if frame else fit.improve(fresh)
        if frame % _RETRY_FRAMES == 0 and (cost := fit.cost()) > _POOR_FIT:
            other = fit.improve(fresh)
            poses[frame] = other if fit.cost() < 0.6 * cost else poses[frame]
    joints, most = poses[:, 7:], _TOP_SPEED / fps
    poses[:, 7:] = (_followed(joints, most) + _followed(joints[::-1], most)[::-1]) / 2
    return poses


class _Fit:
    def __init__(self, tasks: list[mink.Task]) -> None:
        model, posture = copy.copy(MODEL), mink.PostureTask(MODEL, cost=0.08)
        hips = [i for i, name in enumerate(JOINT_NAMES, 1) if name.endswith(("hip_roll", "hip_yaw"))]
        model.jnt_range[hips] = model.jnt_range[hips].clip(-_HIP_REACH, _HIP_REACH)
        posture.set_target(np.r_[model.qpos0[:7], DEFAULT_POSE])
        self._robot, self._tasks, self._limits = (
            mink.Configuration(model),
            [posture, *tasks],
            [mink.ConfigurationLimit(model)],
        )

    def improve(self, pose: np.ndarray, iterations: int = _FRESH_ITERATIONS, damping: float = 0.3) -> np.ndarray:
        self._robot.update(pose)
        for _ in range(iterations):
            step = mink.solve_ik(self._robot, self._tasks, 1, "daqp", damping, limits=self._limits)
            self._robot.integrate_inplace(step, 1)
            if abs(step).max() < _SETTLED:
                break
        return self._robot.q

    def cost(self) -> float:
        """Of the pose that was last returned."""
        return sum(np.square(task.cost * task.compute_error(self._robot)).sum() for task in self._tasks)


def _followed(angles: np.ndarray, most: float) -> np.ndarray:
    """The same, where they change by less than `most` a frame; a jump between solutions becomes a ramp."""
    return np.array(list(accumulate(angles, lambda last, now: now.clip(last - most, last + most))))


def _aims(goals: Goals) -> list[tuple[mink.FrameTask | mink.RelativeFrameTask, np.ndarray]]:
    """Each task, with its targets (T, 7) as wxyz and place. Costs are per m and per rad."""

    def targets(places: np.ndarray, turns: np.ndarray = goals.pelvis_turn) -> np.ndarray:
        return np.c_[Rotation.from_matrix(turns).as_quat(scalar_first=True), places]

    def in_world(link: str, place_cost: float, turn_cost: float) -> mink.FrameTask:
        return mink.FrameTask(link, "body", place_cost, turn_cost)

    def on_torso(link: str) -> mink.RelativeFrameTask:
        return mink.RelativeFrameTask(link, "body", "torso_link", "body", 5, 0)

    # A turn that costs nothing still bends a task's error, so it must not depend on where the body faces.
    unturned = np.broadcast_to(np.eye(3), goals.pelvis_turn.shape)
    aims: list[tuple[mink.FrameTask | mink.RelativeFrameTask, np.ndarray]] = [
        (in_world("pelvis", 5, 2), targets(goals.pelvis, goals.pelvis_turn)),
        (in_world("torso_link", 0, 1.5), targets(goals.pelvis, goals.torso_turn)),
    ]
    for i, side in enumerate(SIDES):
        aims += [
            (in_world(f"{side}_ankle_roll_link", 50, 4), targets(goals.feet[:, i], goals.feet_turn[:, i])),
            (in_world(f"{side}_knee_link", 2, 0), targets(goals.knees[:, i])),
            (on_torso(f"{side}_elbow_link"), targets(goals.elbows[:, i], unturned)),
            (on_torso(f"{side}_wrist_yaw_link"), targets(goals.wrists[:, i], unturned)),
        ]
    return aims
