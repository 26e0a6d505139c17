"""A motion with a way in from standing, and a way back out."""

import numpy as np
from scipy.spatial.transform import Rotation

from any2track_algos.deploy.g1.supervisor import Phase
from any2track_envs.motion.clip import Motion, lowest_heights, posed
from any2track_envs.robot import CONTROL_DT, CONTROL_HZ, DEFAULT_POSE, JOINT_RANGE
from any2track_envs.state import State

_STAND_FRAMES, _BLEND_FRAMES = CONTROL_HZ // 2, 3 * CONTROL_HZ // 2
_GLIDE_SECONDS = 0.15  # over which the speed of a clip's first or last frame dies away
_LOWEST_PELVIS, _MOST_LEAN = 0.5, 0.8  # m and rad


class Routine:
    def __init__(self, motion: Motion) -> None:
        way_in, way_out = (
            _way_to_standing(motion.qpos[1::-1], "starts")[::-1],
            _way_to_standing(motion.qpos[-2:], "ends"),
        )
        self.clip_frames = len(motion)
        self.motion = Motion(np.vstack([way_in, motion.qpos, way_out]), name=motion.name)
        self._states = posed(self.motion.qpos)
        self._statures = self._states.height[:, 0] - lowest_heights(self._states)
        self._ends = np.cumsum([len(way_in), len(motion), len(way_out)])

    def at(self, frame: int) -> tuple[Phase, np.ndarray, np.ndarray, float]:
        """The phase, and the reference's joint angles, gravity, and pelvis height above its lowest point."""
        phase = (Phase.BLEND_IN, Phase.PLAY, Phase.BLEND_OUT, Phase.BALANCE)[
            np.searchsorted(self._ends, frame, "right")
        ]
        frame = min(frame, len(self.motion) - 1)  # after the end it stands
        return phase, self._states.joint_pos[frame], self._states.gravity[frame], self._statures[frame]


def _way_to_standing(last_two: np.ndarray, which: str) -> np.ndarray:
    """The poses that follow two frames."""
    before, last = last_two.copy()
    state: State = posed(last[None])
    if last[2] < _LOWEST_PELVIS or -state.gravity[0, 2] < np.cos(_MOST_LEAN):
        raise ValueError(f"the motion {which} on the floor, and no blend leads from there to standing; trim it")
    before[3:7] *= np.sign(before[3:7] @ last[3:7])
    times = CONTROL_DT * np.arange(1, _BLEND_FRAMES + _STAND_FRAMES + 1)[:, None]
    gliding = last + (last - before) / CONTROL_DT * _GLIDE_SECONDS * -np.expm1(-times / _GLIDE_SECONDS)
    low, high = JOINT_RANGE.T
    gliding[:, 7:] = gliding[:, 7:].clip(np.minimum(low, last[7:]), np.maximum(high, last[7:]))
    heading = Rotation.from_quat(gliding[-1, 3:7], scalar_first=True).as_euler("ZYX")[0]
    upright = Rotation.from_euler("z", heading).as_quat(scalar_first=True)
    standing = np.r_[gliding[-1, :3], np.copysign(1, upright @ last[3:7]) * upright, DEFAULT_POSE]
    done = np.minimum(times / (CONTROL_DT * _BLEND_FRAMES), 1)
    poses = gliding + done * done * (3 - 2 * done) * (standing - gliding)
    poses[:, 3:7] /= np.linalg.norm(poses[:, 3:7], axis=1, keepdims=True)
    clearance = lowest_heights(state) * np.exp(-times[:, 0] / _GLIDE_SECONDS)
    poses[:, 2] += clearance - lowest_heights(posed(poses))
    return poses
