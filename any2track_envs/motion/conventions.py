"""Settling what a file leaves unsaid: its quaternions' order, its joints' order and its rate."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from any2track_envs.motion.clip import XYZW_COLUMNS, limit_excess, lowest_heights, posed
from any2track_envs.motion.recording import Recording
from any2track_envs.robot import NUM_JOINTS
from any2track_envs.state import world_axes
from any2track_envs.validation import check_names

QUATERNIONS = {"wxyz": np.arange(7), "xyzw": XYZW_COLUMNS[:7]}
_ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28]
JOINT_ORDERS = {"mujoco": np.arange(NUM_JOINTS), "isaac": np.argsort(_ISAAC)}

LAFAN1_FPS = 30
LAFAN1_NAME = re.compile(r"(dance|fallAndGetUp|fight|fightAndSports|jumps|run|sprint|walk)\d_subject\d", re.IGNORECASE)
_RATE_IN_NAME = re.compile(
    r"(?<!\d)fps_?(\d+(?:\.\d+)?)|(?<![\d.])(\d+(?:\.\d+)?)(?:_?hz|fps|_fps(?!_?\d))|poses_(\d+)_jpos|_([1-9]\d+)_jpos",
    re.IGNORECASE,
)
_NTSC_POINT = re.compile(r"(?<=29)_(?=97)|(?<=59)_(?=94)|(?<=23)_(?=976)|(?<=119)_(?=88)")
_SAMPLES = 60
# A wrong reading's misfit is usually several times the right one's. The margins, in m, come from windows of LAFAN1.
_AS_GOOD, _CLEARLY_BETTER, _NOISE = 1.25, 1.5, 0.01
_FLOOR_SLACK, _LYING_SLACK, _LYING_HEIGHT = 0.03, 0.12, 0.4  # retargeted falls dip and float
_MOST_EXCESS = 0.25  # rad, summed over the joints, in most frames
_FAR, _ON_BODIES = 0.12, 0.03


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
        return _NOISE + min(self.absolute, _FAR) + self.relative


def choose_reading(
    recording: Recording, fps: float, quaternion: str | None, joint_order: str | None, insist: bool
) -> Reading:
    """The format's usual one, unless the data clearly speak for another.

    What the caller gives settles a doubt. To `insist` on it sets the data's voice aside too.
    """
    check_names("quaternion order", filter(None, [quaternion]), QUATERNIONS)
    check_names("joint order", filter(None, [joint_order]), JOINT_ORDERS)
    every = [Reading(*choice) for choice in product(recording.quaternions, recording.joint_orders)]
    if len(every) == 1:
        return every[0]
    choices = _narrowed(recording.quaternions, quaternion), _narrowed(recording.joint_orders, joint_order)
    allowed = [Reading(*choice) for choice in product(*choices)]
    misfits = {reading: _misfit(recording, reading, fps) for reading in every}
    chosen = (None if insist else _decided(every, misfits)) or _decided(allowed, misfits)
    if recording.links is not None and (distance := misfits[chosen or allowed[0]].absolute) > _ON_BODIES:
        raise ValueError(f"its stored bodies are {distance:.2f} m from where a G1 has them, with its joints read so")
    if chosen and not joint_order and _far_past_limits(recording, chosen):
        raise ValueError(
            "its joints are far past their limits in mujoco's order and in isaac's. Name them, as a CSV's header "
            "does, or insist with joint_order= (--joint-order)"
        )
    if not chosen:
        raise ValueError(
            "the data do not say how to read it. Say whether its quaternions are xyzw or wxyz, and its joints in "
            f"mujoco's or isaac's order: load_motions(path, quaternion={every[0].quaternion!r}, joint_order='mujoco'), "
            "or `any2track motions convert` with --quaternion and --joint-order"
        )
    return chosen


def _far_past_limits(recording: Recording, reading: Reading) -> bool:
    guessed = reading.joint_order != "named" and recording.links is None
    return guessed and np.median(limit_excess(reading.of(recording.poses)).sum(axis=1)) > _MOST_EXCESS


def _decided(readings: list[Reading], misfits: dict[Reading, _Misfit]) -> Reading | None:
    """The first is the usual one. None if the data leave a doubt."""
    winner = min(readings, key=lambda reading: misfits[reading].total)
    usual, best = misfits[readings[0]], misfits[winner]
    if usual.total <= _AS_GOOD * best.total + _NOISE / 2:
        stillest = min(misfits[reading].relative for reading in readings)
        settled = usual.absolute < _FAR / 2 or usual.relative < _CLEARLY_BETTER * stillest + _NOISE / 2
        return readings[0] if settled else None
    clear = usual.total >= _CLEARLY_BETTER * best.total + _NOISE / 2 and best.absolute < _FLOOR_SLACK
    return winner if clear and best.relative <= usual.relative + _NOISE / 2 else None


def choose_rate(recording: Recording, name: str, fps: float | None, insist: bool) -> tuple[float, str]:
    """The rate, and where it is from. To `insist` on `fps` refuses a name that contradicts it."""
    if recording.fps is not None:
        if 0 < recording.fps < 1:
            raise ValueError(f"its rate is {recording.fps:g} fps; is that the time between frames?")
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
    """None if it states none, or two."""
    stated = {float(rate[rate.lastindex or 0]) for rate in _RATE_IN_NAME.finditer(_NTSC_POINT.sub(".", name))}
    return stated.pop() if len(stated) == 1 else LAFAN1_FPS if LAFAN1_NAME.match(name) and not stated else None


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
    excess = limit_excess(poses).sum(axis=1).mean()
    sliding = np.median(np.linalg.norm(later - now, axis=-1).min(axis=1))  # of the stillest link
    slack = np.where(state.height[:, 0] < _LYING_HEIGHT, _LYING_SLACK, _FLOOR_SLACK)
    off_floor = np.maximum(abs(lowest_heights(state)) - slack, 0)
    return _Misfit(np.median(off_floor), sliding + 0.4 * excess)
