"""What in a clip a robot on flat ground cannot follow."""

from typing import NamedTuple

import mujoco
import numpy as np

from any2track_envs.motion.clip import Motion, limit_excess, lowest_heights, posed
from any2track_envs.motion.repair import on_feet
from any2track_envs.robot import ANKLES, CONTROL_HZ, MODEL
from any2track_envs.state import world_axes

_AIRBORNE = 0.06  # m
_LEAST_STEP = 0.09  # m, of a stair
_LONGEST_FLIGHT = CONTROL_HZ  # frames; no jump lasts a second
_FLAT_FOOT = 0.02  # m between a sole's highest corner and the floor
_LIMIT_SLACK = 0.01  # rad
_BALANCE_STRIDE, _RESTING_SPEED, _OVERHANG = 5, 0.15, 0.1  # frames, m/s and m
_COMPASS = np.array([[np.cos(angle), np.sin(angle)] for angle in np.linspace(0, 2 * np.pi, 16, endpoint=False)]).T


class Quality(NamedTuple):
    penetration: float  # the deepest that the body dips into the floor, in m
    floating: float  # seconds spent off the floor for longer than a jump
    sliding: float | None  # mean speed of a foot that is flat on the floor, in m/s; None if none ever is
    beyond_limits: float  # share of frames in which a joint is past its limit
    scene: str | None  # the missing thing that it seems to need


def assess(motion: Motion) -> Quality:
    state = posed(motion.qpos)
    heights = lowest_heights(state)
    floor = max(np.percentile(heights, 10), 0)  # a clip that floats throughout needs grounding, not a scene
    ankles = (state.pose.links[:, ANKLES] @ world_axes(state).mT + motion.qpos[:, None, :3])[..., :2]
    flat = state.feet_height.reshape(-1, 2, 4).max(axis=2) < max(np.median(heights), 0) + _FLAT_FOOT
    speeds = CONTROL_HZ * np.linalg.norm(np.diff(ankles, axis=0), axis=2)[flat[1:] & flat[:-1]]
    raised = _frames_in_long_spells(on_feet(state) & (heights > floor + _LEAST_STEP), _LONGEST_FLIGHT)
    return Quality(
        penetration=float(max(-heights.min(), 0)),
        floating=_frames_in_long_spells(heights > _AIRBORNE, _LONGEST_FLIGHT) / CONTROL_HZ,
        sliding=float(speeds.mean()) if len(speeds) else None,
        beyond_limits=float((limit_excess(motion.qpos) > _LIMIT_SLACK).any(axis=1).mean()),
        scene="raised ground" if raised else "a seat" if _rests_on_nothing(motion) else None,
    )


def _frames_in_long_spells(flags: np.ndarray, least: int) -> int:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    lengths = edges[1::2] - edges[::2]
    return int(lengths[lengths > least].sum())


def _rests_on_nothing(motion: Motion) -> bool:
    """Whether it keeps still for a second with its centre of mass well outside of all that touches the floor."""
    data, centres, overhangs = mujoco.MjData(MODEL), [], []
    for data.qpos in motion.qpos[::_BALANCE_STRIDE]:
        mujoco.mj_kinematics(MODEL, data)
        mujoco.mj_comPos(MODEL, data)
        bottoms = data.geom_xpos[:, 2] - MODEL.geom_rbound
        touching = bottoms < max(bottoms.min(), 0) + _AIRBORNE
        reach = data.geom_xpos[touching, :2] @ _COMPASS + MODEL.geom_size[touching, 1, None]
        centres.append(data.subtree_com[1, :2].copy())
        overhangs.append((centres[-1] @ _COMPASS - reach.max(axis=0)).max())
    speeds = np.linalg.norm(np.diff(centres, axis=0, prepend=centres[:1]), axis=1) * CONTROL_HZ / _BALANCE_STRIDE
    resting = (np.array(overhangs) > _OVERHANG) & (speeds < _RESTING_SPEED)
    return _frames_in_long_spells(resting, CONTROL_HZ // _BALANCE_STRIDE) > 0
