"""One reference motion."""

import warnings
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from any2track_envs.robot import CONTROL_HZ, DEFAULT_POSE, JOINT_NAMES, JOINT_RANGE, NUM_JOINTS
from any2track_envs.state import State, state_vectors, with_feet_height

POSE_SIZE = 7 + NUM_JOINTS
XYZW_COLUMNS = np.r_[:3, 6, 3, 4, 5, 7:POSE_SIZE]  # takes poses with xyzw quaternions to wxyz
MAX_SECONDS = 4 * 3600
_MAX_HEIGHT = 10.0  # m; a standing G1's pelvis is at 79 in centimetres
_MAX_ANGLE = 2 * np.pi


class Motion:
    """Poses (T, 36) at `fps`: root position in m, root quaternion as wxyz, and 29 joint angles in MuJoCo order.

    `qpos` holds them at the control rate of 50 Hz, read-only.
    """

    fps = CONTROL_HZ
    name: str
    source = ""  # the file that it was read from
    qpos: np.ndarray

    def __init__(self, qpos: ArrayLike, fps: float = CONTROL_HZ, name: str = "motion") -> None:
        poses = np.array(qpos, dtype=np.float64, order="C")
        check_poses(poses)
        check_rate(fps)
        seconds = (len(poses) - 1) / fps
        if not 1 / CONTROL_HZ - 1e-9 <= seconds <= MAX_SECONDS:
            raise ValueError(
                f"a clip lasts from 0.02 s to 4 hours; {len(poses)} frames at {fps} fps last {seconds:g} s"
            )
        if stands_only_as(poses[:, XYZW_COLUMNS], poses):
            warnings.warn("this motion stands on the floor only if its quaternions are xyzw, not wxyz", stacklevel=2)
        self.name = name
        self.qpos = poses if fps == CONTROL_HZ else resample(poses, fps, CONTROL_HZ)
        self.qpos[:, 3:7] /= np.linalg.norm(self.qpos[:, 3:7], axis=1, keepdims=True)
        self.qpos.flags.writeable = False

    def __len__(self) -> int:
        return len(self.qpos)

    def __repr__(self) -> str:
        return f"Motion({self.name!r}, {self.duration:.2f} s)"

    @property
    def duration(self) -> float:
        return (len(self) - 1) / CONTROL_HZ

    @property
    def category(self) -> str:
        """The start of the name: `fallAndGetUp` for `fallAndGetUp2_subject3`."""
        return self.name.split("_")[0].rstrip("0123456789") or self.name

    def velocities(self) -> np.ndarray:
        """MuJoCo's `qvel` (T, 35), by central differences: linear in the world's frame, angular in the pelvis's."""
        spins = np.pad(_turns_between(self.qpos), ((1, 1), (0, 0)), mode="edge")
        rates = np.gradient(self.qpos, axis=0)
        return CONTROL_HZ * np.hstack([rates[:, :3], (spins[:-1] + spins[1:]) / 2, rates[:, 7:]])

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Its part of a `Library`'s `table` and `root`: a row for each frame, then the last pose at rest."""
        qpos, qvel = np.pad(self.qpos, ((0, 1), (0, 0)), mode="edge"), np.pad(self.velocities(), ((0, 1), (0, 0)))
        return with_feet_height(state_vectors(qpos, qvel)), qpos[:, :7].copy()


def check_rate(fps: object) -> None:
    if not (isinstance(fps, Real) and 0 < float(fps) < np.inf):
        raise ValueError(f"fps must be a positive number, got {fps!r}")


def check_poses(poses: np.ndarray) -> None:
    """Refuse what cannot be a G1's poses, naming the first frame at fault (counted from 0)."""
    if poses.ndim != 2 or poses.shape[1] != POSE_SIZE:
        raise ValueError(f"a motion is (frames, 36): position, quaternion and 29 joints; got shape {poses.shape}")
    if len(poses) < 2:
        raise ValueError(f"a motion needs at least 2 frames, got {len(poses)}")
    if not np.isfinite(poses).all():
        frame, column = np.argwhere(~np.isfinite(poses))[0]
        raise ValueError(f"frame {frame}, column {column} is {'NaN' if np.isnan(poses[frame, column]) else 'infinite'}")
    norms = np.linalg.norm(poses[:, 3:7], axis=1)
    if (off := abs(norms - 1) > 0.05).any():
        raise ValueError(f"frame {off.argmax()}: columns 3 to 6 are no unit quaternion (norm {norms[off][0]:.3g})")
    if (high := abs(poses[:, 2]) > _MAX_HEIGHT).any():
        raise ValueError(f"frame {high.argmax()}: root height {poses[high, 2][0]:g}; positions must be in metres")
    if (wide := abs(poses[:, 7:]) > _MAX_ANGLE).any():
        frame, joint = np.argwhere(wide)[0]
        raise ValueError(
            f"frame {frame}: {JOINT_NAMES[joint]} is {poses[frame, 7 + joint]:g}; angles must be in radians"
        )


def posed(poses: np.ndarray) -> State:
    """The states of a robot at rest in these poses."""
    return State(state_vectors(poses.copy(), np.zeros((len(poses), POSE_SIZE - 1))))


def lowest_heights(state: State) -> np.ndarray:
    """Of the body's lowest point in each frame, in m."""
    return (state.height + state.pose.rise).min(axis=1)


def standing_pose() -> np.ndarray:
    """The default stance at the origin, with its soles on the floor."""
    pose = np.r_[0, 0, 0, 1, 0, 0, 0, DEFAULT_POSE]
    pose[2] = -lowest_heights(posed(pose[None]))[0]
    return pose


def limit_excess(poses: np.ndarray) -> np.ndarray:
    """How far each joint is past its range, in rad."""
    return abs(poses[:, 7:] - poses[:, 7:].clip(*JOINT_RANGE.T))


def floor_gap(poses: np.ndarray) -> float:
    """The usual height of the body's lowest point, in m: near 0 for a motion that stands on the floor."""
    return float(np.median(lowest_heights(posed(poses[:: max(1, len(poses) // 200)]))))


def stands_only_as(reading: np.ndarray, other: np.ndarray) -> bool:
    """Whether, of two readings of the same poses, the first alone puts the body on the floor."""
    return abs(floor_gap(other)) > 0.1 and abs(floor_gap(reading)) < 0.05


def resample(poses: np.ndarray, fps: float, new_fps: float) -> np.ndarray:
    times = np.arange(len(poses)) / fps
    ticks = np.minimum(np.arange(int(times[-1] * new_fps + 1e-6) + 1) / new_fps, times[-1])
    resampled = CubicSpline(times, poses)(ticks)
    before = np.minimum((ticks * fps).astype(int), len(poses) - 2)
    partial_turns = (ticks * fps - before)[:, None] * _turns_between(poses)[before]  # slerp
    turned = _rotations(poses[before]) * Rotation.from_rotvec(partial_turns[:, None])
    resampled[:, 3:7] = turned.as_quat(scalar_first=True)[:, 0]
    return resampled


def _rotations(poses: np.ndarray) -> Rotation:
    """Of shape (T, 1): with a second axis SciPy vectorises, and is three times as fast."""
    return Rotation.from_quat(poses[:, None, 3:7], scalar_first=True)


def _turns_between(poses: np.ndarray) -> np.ndarray:
    """Rotation vectors (T - 1, 3) from each pose to the next, in the pelvis's frame."""
    rotations = _rotations(poses)
    return (rotations[:-1].inv() * rotations[1:]).as_rotvec()[:, 0]
