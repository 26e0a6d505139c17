"""Keeping planted feet still and on the floor."""

import numpy as np
from scipy import ndimage

from any2track_envs.robot import MODEL

_CORNERS = [MODEL.geom(f"left_{part}_{edge}") for part in ("heel", "toe") for edge in ("outer", "inner")]
_SOLE = np.array([corner.pos - [0, 0, corner.size[0]] for corner in _CORNERS])  # in the foot's frame
_PLANTED_HEIGHT, _PLANTED_SPEED = 0.04, 0.4  # m and m/s
_LEAST_SECONDS = 0.06  # of a stance, and of a gap in one


def soles(places: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """The corners (..., 4, 3) of feet at `places` (..., 3)."""
    return places[..., None, :] + _SOLE @ turns.mT


def plant(places: np.ndarray, turns: np.ndarray, fps: float) -> np.ndarray:
    """The feet's places (T, 2, 3), shifted. What a stance needs fades into what the next one does during the swing."""
    return places + np.stack([_shift(corners, fps) for corners in soles(places, turns).swapaxes(0, 1)], axis=1)


def _shift(corners: np.ndarray, fps: float) -> np.ndarray:
    frames, height = np.arange(len(corners)), corners[..., 2].min(axis=1)
    weights = np.exp((height[:, None] - corners[..., 2]) / 0.005)  # a foot that rolls stands on its lowest corners
    moves = np.diff(corners, axis=0, prepend=corners[:1])
    slip = np.einsum("tc,tci->ti", weights / weights.sum(axis=1, keepdims=True), moves)
    planted = (height < _PLANTED_HEIGHT) & (fps * np.linalg.norm(slip, axis=1) < _PLANTED_SPEED)
    planted = ndimage.median_filter(planted, 2 * round(_LEAST_SECONDS * fps) + 1, mode="reflect")
    shift = np.zeros((len(corners), 3))
    if planted.any():
        for (stance,) in ndimage.find_objects(ndimage.label(planted)[0]):
            slid = np.cumsum(slip[stance, :2], axis=0)
            shift[stance] = np.c_[slid.mean(axis=0) - slid, -height[stance]]
        shift = np.stack([np.interp(frames, frames[planted], axis[planted]) for axis in shift.T], axis=1)
    shift[:, 2] = np.maximum(shift[:, 2], -height)
    return shift
