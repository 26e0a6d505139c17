"""Settling what a file leaves unsaid: its quaternions' order, its joints' order and its rate."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from any2track_envs.motion.clip import XYZW_COLUMNS, posed
from any2track_envs.motion.recording import Recording
from any2track_envs.robot import JOINT_RANGE, NUM_JOINTS
from any2track_envs.state import world_axes
from any2track_envs.validation import check_names

QUATERNIONS = {"wxyz": np.arange(7), "xyzw": XYZW_COLUMNS[:7]}
_ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28]
JOINT_ORDERS = {"mujoco": np.arange(NUM_JOINTS), "isaac": np.argsort(_ISAAC)}

LAFAN1_FPS = 30
_LAFAN1_NAME = re.compile(r"(dance|fallAndGetUp|fight|fightAndSports|jumps|run|sprint|walk)\d_subject\d", re.IGNORECASE)
_RATE_IN_NAME = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)(?:_?fps|_?hz|_jpos)", re.IGNORECASE)
_SAMPLES = 60
_ON_FLOOR = 0.05  # m
# Over windows of LAFAN1, a wrong reading's misfit is usually 6 to 11 times the right one's.
_AS_GOOD, _CLEARLY_BETTER = 1.1, 1.5
_LEAST_MISFIT = 0.01  # m; keeps a ratio of two tiny misfits from deciding anything


class Reading(NamedTuple):
    quaternion: str
    joint_order: str

    def of(self, poses: np.ndarray) -> np.ndarray:
        joints = JOINT_ORDERS["mujoco" if self.joint_order == "named" else self.joint_order]
        return poses[:, np.r_[QUATERNIONS[self.quaternion], 7 + joints]]


class _Misfit(NamedTuple):
    """In m."""

    absolute: float  # how far the body is from the floor, or from the stored links
    relative: float = 0  # what a shifted floor cannot explain: sliding, and joints past their limits

    @property
    def total(self) -> float:
        return _LEAST_MISFIT + min(self.absolute, 0.15) + self.relative


def choose_reading(recording: Recording, fps: float, quaternion: str | None, joint_order: str | None) -> Reading:
    """The format's usual one, unless the data clearly speak for another. What the caller gives is taken as it is."""
    check_names("quaternion order", filter(None, [quaternion]), QUATERNIONS)
    check_names("joint order", filter(None, [joint_order]), JOINT_ORDERS)
    choices = (_narrowed(recording.quaternions, quaternion), _narrowed(recording.joint_orders, joint_order))
    readings = [Reading(*choice) for choice in product(*choices)]
    if len(readings) == 1:
        return readings[0]
    misfits = {reading: _misfit(recording, reading, fps) for reading in readings}
    usual, best = readings[0], min(readings, key=lambda reading: misfits[reading].total)
    doubt = "the data do not say how to read it"
    if recording.links is not None and misfits[best].absolute > 0.03:
        doubt = f"its stored bodies are {misfits[best].absolute:.2f} m from where a G1 with these joints has them"
    elif misfits[usual].total <= _AS_GOOD * misfits[best].total:
        stillest = min(misfit.relative for misfit in misfits.values())
        if (
            misfits[usual].absolute < _ON_FLOOR
            or misfits[usual].relative < _CLEARLY_BETTER * stillest + _LEAST_MISFIT / 2
        ):
            return usual
    elif (
        misfits[usual].total >= _CLEARLY_BETTER * misfits[best].total
        and misfits[best].absolute < _ON_FLOOR
        and misfits[best].relative <= misfits[usual].relative + _LEAST_MISFIT / 2
    ):
        return best
    raise ValueError(
        f"{doubt}. Say whether its quaternions are xyzw or wxyz, and its joints in mujoco's or isaac's order: "
        f"load_motion(path, quaternion={usual.quaternion!r}, joint_order='mujoco'), "
        "or `any2track motions convert` with --quaternion and --joint-order"
    )


def choose_rate(recording: Recording, name: str, fps: float | None, insist: bool) -> tuple[float, str]:
    """The rate, and where it is from. To `insist` on `fps` refuses a name that contradicts it."""
    if recording.fps is not None:
        return recording.fps, "the file"
    if (implied := rate_in_name(name)) is not None:
        if insist and fps not in (None, implied):
            raise ValueError(f"its name means {implied:g} fps, but fps is {fps}; put its rate in its name, as _60fps")
        return implied, "its name"
    if recording.usual_fps and not (insist and fps is not None):
        return recording.usual_fps, "its data set"
    if fps is None:
        raise ValueError("it does not state its frame rate; pass fps (LAFAN1's is 30) or name it like walk_30fps")
    return fps, "fps"


def rate_in_name(name: str) -> float | None:
    stated = _RATE_IN_NAME.search(name)
    return float(stated[1]) if stated else LAFAN1_FPS if _LAFAN1_NAME.match(name) else None


def name_with_rate(name: str, fps: float) -> str:
    """A name that means `fps`, and no other rate."""
    return name if rate_in_name(name) == fps else f"{_RATE_IN_NAME.sub('', name).rstrip('_')}_{fps:g}fps"


def _narrowed(possible: tuple[str, ...], given: str | None) -> tuple[str, ...]:
    """What names or the format itself settle cannot be overridden."""
    return (given,) if given and len(possible) > 1 else possible


def _misfit(recording: Recording, reading: Reading, fps: float) -> _Misfit:
    gap = int(np.clip(fps / 10, 1, len(recording.poses) - 1))  # frames over which sliding is measured
    frames = np.unique(np.linspace(0, len(recording.poses) - 1 - gap, _SAMPLES).astype(int))
    poses = reading.of(recording.poses[np.r_[frames, frames + gap]])
    state = posed(poses)
    now, later = np.split(state.pose.links @ world_axes(state).mT + poses[:, None, :3], 2)
    if recording.links is not None:
        distances = np.linalg.norm(now[:, :, None] - recording.links[frames, None], axis=-1)
        return _Misfit(min(distances.min(axis=1).mean(), distances.min(axis=2).mean()))  # it may store more, or fewer
    excess = abs(poses[:, 7:] - poses[:, 7:].clip(*JOINT_RANGE.T)).sum(axis=1).mean()
    sliding = np.median(np.linalg.norm(later - now, axis=-1).min(axis=1))  # of the stillest link
    return _Misfit(np.median(abs((state.height + state.pose.rise).min(axis=1))), sliding + 0.1 * excess)
