"""The choreography of the built-in clips. Each starts and ends standing still."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.linalg import solve_banded

from any2track_envs.motion.builtin.puppet import Score, perform
from any2track_envs.motion.clip import Motion
from any2track_envs.robot import CONTROL_DT, CONTROL_HZ, DEFAULT_POSE, SIDES

_GRAVITY = 9.81
_HALF_STANCE = 0.105  # m
_SOLE_CENTRE = 0.03  # m ahead of the ankle
_STANDING, _WALKING = 0.76, 0.74  # pelvis heights
_PENDULUM = 0.68  # height of the centre of mass
_PAUSE = 0.8  # s of standing at each end


def generate() -> list[Motion]:
    scores = {
        "stand": _standing(4)[1],
        "walk": _stepping([(0.24, 0, 0)] * 14),
        "walk_backward": _stepping([(-0.16, 0, 0)] * 10),
        "turn": _stepping([(0, 0, 0.3)] * 6 + [(0, 0, -0.3)] * 6),
        "turn_walking": _stepping([(0.18, 0, 0.2)] * 12),
        "sidestep": _stepping([(0, 0.14, 0), (0, 0, 0)] * 3 + [(0, 0, 0), (0, -0.14, 0)] * 3),
        "squat": _squat(),
        "wave": _wave(),
        "kick": _kick(),
        "jump": _jump(),
    }
    return [Motion(perform(score), name=name) for name, score in scores.items()]


def _ease(times: np.ndarray, *keys: tuple[float, float | np.ndarray]) -> np.ndarray:
    """A curve that comes to rest at each (time, value), and holds the first and last."""
    at, values = np.array([key[0] for key in keys]), np.array([key[1] for key in keys], float)
    return CubicHermiteSpline(at, values, np.zeros_like(values))(np.clip(times, at[0], at[-1]))


def _balance(pressure: np.ndarray) -> np.ndarray:
    """The path of an inverted pendulum whose centre of pressure follows `pressure` (T, 2), from rest to rest."""
    coupling = _PENDULUM / _GRAVITY / CONTROL_DT**2
    bands = np.array([[-coupling], [1 + 2 * coupling], [-coupling]]).repeat(len(pressure), axis=1)
    bands[1, [0, -1]] -= coupling
    return solve_banded((1, 1), bands, pressure)


def _footprint(side: int, body: np.ndarray) -> np.ndarray:
    """Where foot 0 (left) or 1 stands under a body at (x, y, yaw)."""
    x, y, yaw = body
    out = _HALF_STANCE * (1 - 2 * side)
    return np.array([x - out * np.sin(yaw), y + out * np.cos(yaw), 0, yaw])


def _sole_centre(foot: np.ndarray) -> np.ndarray:
    return foot[:2] + _SOLE_CENTRE * np.array([np.cos(foot[3]), np.sin(foot[3])])


def _standing(seconds: float) -> tuple[np.ndarray, Score]:
    times = np.arange(round(seconds * CONTROL_HZ) + 1) * CONTROL_DT
    feet = np.tile([_footprint(side, np.zeros(3)) for side in (0, 1)], (len(times), 1, 1))
    balance, joints = np.tile([_SOLE_CENTRE, 0], (len(times), 1)), np.tile(DEFAULT_POSE, (len(times), 1))
    return times, Score(feet, balance, _STANDING + 0 * times, 0 * times, 0 * times, joints.astype(float))


def _stepping(strides: Sequence[tuple[float, float, float]], swing: float = 0.4, shift: float = 0.1) -> Score:
    """Alternate steps, left first. Each moves the body (forward, left, anticlockwise); a last one closes the feet."""
    strides = [*strides, (0, 0, 0)]
    end = _PAUSE + len(strides) * (swing + shift)
    times, score = _standing(end + _PAUSE)
    body, planted = np.zeros(3), list(score.feet[0].copy())
    paths, pressure = [[(0.0, foot)] for foot in planted], [(_PAUSE - 0.3, score.balance[0])]
    lift = np.zeros((len(times), 2))
    for step, (forward, left, turn) in enumerate(strides):
        side, start, (cos, sin) = step % 2, _PAUSE + step * (swing + shift), (np.cos(body[2]), np.sin(body[2]))
        body = body + np.array([forward * cos - left * sin, forward * sin + left * cos, turn])
        paths[side] += [(start, planted[side]), (start + swing, _footprint(side, body))]
        pressure += [(start, _sole_centre(planted[1 - side])), (start + swing, _sole_centre(planted[1 - side]))]
        # Steep at first, so that the foot is off the floor before it travels.
        lift[:, side] += 0.06 * np.sin(np.pi * np.clip((times - start) / swing, 0, 1))
        planted[side] = _footprint(side, body)
    pressure.append((end + 0.2, (_sole_centre(planted[0]) + _sole_centre(planted[1])) / 2))
    score.feet = np.stack([_ease(times, *path) for path in paths], axis=1)
    score.feet[:, :, 2] = lift
    score.balance = _balance(_ease(times, *pressure))
    score.yaw = score.feet[:, :, 3].mean(axis=1)
    score.height = _ease(times, (0.2, _STANDING), (_PAUSE, _WALKING), (end, _WALKING), (end + 0.6, _STANDING))
    gap = score.feet[:, 0] - score.feet[:, 1]
    left_lead = gap[:, 0] * np.cos(score.yaw) + gap[:, 1] * np.sin(score.yaw)
    score.bend("left_shoulder_pitch", left_lead)
    score.bend("right_shoulder_pitch", -left_lead)
    return score


def _squat() -> Score:
    times, score = _standing(7)
    depth = _ease(times, (0.6, 0), (1.6, 0.6), (2.6, 0), (3.0, 0), (4.3, 1), (4.8, 1), (6.2, 0))
    score.height -= 0.22 * depth
    score.pitch += 0.55 * depth
    for side in SIDES:
        score.bend(f"{side}_shoulder_pitch", -1.5 * depth)
    return score


def _wave() -> Score:
    times, score = _standing(8)
    for side, sign, start in (("right", -1, 0.5), ("left", 1, 4.0)):
        raised = _ease(times, (start, 0), (start + 0.8, 1), (start + 2.6, 1), (start + 3.4, 0))
        score.bend(f"{side}_shoulder_pitch", -1.4 * raised)
        score.bend(f"{side}_shoulder_roll", sign * 0.5 * raised)
        score.bend(f"{side}_elbow", -1.1 * raised)
        score.bend(f"{side}_shoulder_yaw", sign * raised * (0.4 + 0.4 * raised**2 * np.sin(9 * (times - start))))
        score.bend("waist_yaw", sign * 0.2 * raised)
    return score


def _kick() -> Score:
    times, score = _standing(4.4)
    between, on_left = score.balance[0], _sole_centre(score.feet[0, 0])
    score.balance = _balance(_ease(times, (0.8, between), (1.3, on_left), (2.9, on_left), (3.4, between)))
    score.feet[:, 1, 0] = _ease(times, (1.5, 0), (1.8, -0.04), (2.15, 0.38), (2.65, 0))
    score.feet[:, 1, 2] = _ease(times, (1.35, 0), (1.8, 0.05), (2.15, 0.2), (2.8, 0))
    score.feet[:, 1, 1] += _ease(times, (1.5, 0), (2.15, 0.09), (2.7, 0))  # inwards, within the ankle's roll
    score.height = _ease(times, (0.6, _STANDING), (1.3, _WALKING), (2.9, _WALKING), (3.6, _STANDING))
    score.bend("left_shoulder_pitch", -1.5 * score.feet[:, 1, 0])
    score.bend("right_shoulder_pitch", 1.2 * score.feet[:, 1, 0])
    return score


def _jump(flight: float = 0.28, take_off: float = 1.6) -> Score:
    times, score = _standing(3.6)
    landing, speed, crouch = take_off + flight, _GRAVITY * flight / 2, 0.63
    at = [0, 0.7, take_off - 0.2, take_off, landing, landing + 0.2, landing + 0.9, times[-1]]
    heights = [_STANDING, _STANDING, crouch, _STANDING, _STANDING, crouch, _STANDING, _STANDING]
    # With these speeds at its ends, the cubic in flight is free fall's parabola.
    score.height = CubicHermiteSpline(at, heights, [0, 0, 0, speed, -speed, 0, 0, 0])(times)
    score.feet[:, :, 2] = np.maximum(score.height - _STANDING, 0)[:, None]
    score.pitch = 2.5 * np.maximum(_STANDING - score.height, 0)
    swing = _ease(times, (0.7, 0), (take_off - 0.25, 0.5), (take_off + 0.1, -0.8), (landing + 0.9, 0))
    for side in SIDES:
        score.bend(f"{side}_shoulder_pitch", swing)
        score.bend(f"{side}_shoulder_roll", (1 if side == "left" else -1) * 0.8 * score.pitch)  # clear of the thighs
    return score
