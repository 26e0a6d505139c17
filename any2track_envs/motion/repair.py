"""Mending a clip. Each function returns a new one."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from any2track_envs.motion.clip import Motion, lowest_heights, posed
from any2track_envs.robot import CONTROL_HZ, JOINT_RANGE
from any2track_envs.state import State

_BLEND_FRAMES = 2
_CROUCH = 0.45  # m, of the pelvis above the lowest point


def on_feet(state: State) -> np.ndarray:
    """The frames that say where the floor is. A lying body often dips or floats, by its retargeter's error."""
    return state.height[:, 0] - lowest_heights(state) > _CROUCH


def grounded(motion: Motion) -> Motion:
    """Shifted so that it usually touches the floor, and lifted where it still dips in. Jumps keep their height."""
    state = posed(motion.qpos)
    heights, standing = lowest_heights(state), on_feet(state)
    return out_of_floor(_raised(motion, -np.percentile(heights[standing] if standing.any() else heights, 30)))


def out_of_floor(motion: Motion) -> Motion:
    depth = maximum_filter1d(np.maximum(-lowest_heights(posed(motion.qpos)), 0), 2 * _BLEND_FRAMES + 1)
    return _raised(motion, gaussian_filter1d(depth, _BLEND_FRAMES, radius=_BLEND_FRAMES))


def within_limits(motion: Motion) -> Motion:
    return Motion(np.c_[motion.qpos[:, :7], motion.qpos[:, 7:].clip(*JOINT_RANGE.T)], name=motion.name)


def trimmed(motion: Motion, start: float, end: float) -> Motion:
    """From `start` to `end`, in s; an end past the clip's is the clip's."""
    if not 0 <= start < min(end, motion.duration):
        raise ValueError(f"cannot trim {motion.name}, which lasts {motion.duration:g} s, to {start:g} to {end:g} s")
    frames = slice(round(start * CONTROL_HZ), round(min(end, motion.duration) * CONTROL_HZ) + 1)
    return Motion(motion.qpos[frames], name=motion.name)


def _raised(motion: Motion, heights: float | np.ndarray) -> Motion:
    poses = motion.qpos.copy()
    poses[:, 2] += heights
    return Motion(poses, name=motion.name)
