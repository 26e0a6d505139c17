"""From paths of the feet, the centre of mass and the upper body to whole-body poses."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from any2track_envs.robot import DEFAULT_POSE, JOINT_NAMES, MODEL, SIDES

ANKLE_HEIGHT = 0.035  # m, with the sole flat on the floor
_LEG_DOFS = np.arange(6, 18)
_TOLERANCE = 1e-7


@dataclass
class Score:
    """A row per frame of everything that a clip prescribes. Leg angles and the pelvis's place follow from it."""

    feet: np.ndarray  # (T, 2, 4): each ankle's x, y, height above standing, and yaw
    balance: np.ndarray  # (T, 2): where the centre of mass is, seen from above
    height: np.ndarray  # (T,) of the pelvis
    yaw: np.ndarray  # (T,) of the pelvis
    pitch: np.ndarray  # (T,) of the pelvis
    joints: np.ndarray  # (T, 29); the legs' are ignored

    def bend(self, joint: str, angle: np.ndarray) -> None:
        self.joints[:, JOINT_NAMES.index(joint)] += angle


def perform(score: Score) -> np.ndarray:
    """Poses (T, 36), each solved by Newton's method from the one before, so that planted feet stay exactly put."""
    data = mujoco.MjData(MODEL)
    data.qpos[7:] = DEFAULT_POSE
    turns = Rotation.from_euler("ZY", np.column_stack([score.yaw, score.pitch])).as_quat(scalar_first=True)
    poses = []
    for frame, turn in enumerate(turns):
        data.qpos[2], data.qpos[3:7], data.qpos[19:] = score.height[frame], turn, score.joints[frame, 12:]
        for _ in range(50):
            error, jacobian = _error(data, score.feet[frame], score.balance[frame])
            if abs(error).max() < _TOLERANCE:
                break
            change = np.linalg.solve(jacobian[:, np.r_[:2, _LEG_DOFS]], error)
            data.qpos[np.r_[:2, _LEG_DOFS + 1]] += change / max(1, abs(change).max() / 0.2)
        else:
            raise ValueError(f"the legs cannot reach the feet's places in frame {frame}")
        poses.append(data.qpos.copy())
    return np.array(poses)


def _error(data: mujoco.MjData, feet: np.ndarray, balance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far the centre of mass (2) and the feet (6 each) are from their goals, and the Jacobian of those."""
    mujoco.mj_kinematics(MODEL, data)
    mujoco.mj_comPos(MODEL, data)
    centre = np.empty((3, MODEL.nv))
    mujoco.mj_jacSubtreeCom(MODEL, data, centre, 1)
    errors, rows = [balance - data.subtree_com[1, :2]], [centre[:2]]
    for side, (x, y, lift, yaw) in zip(SIDES, feet, strict=True):
        foot, jacobian = data.body(f"{side}_ankle_roll_link"), np.empty((6, MODEL.nv))
        mujoco.mj_jacBody(MODEL, data, jacobian[:3], jacobian[3:], foot.id)
        twist = Rotation.from_rotvec([0, 0, yaw]) * Rotation.from_quat(foot.xquat, scalar_first=True).inv()
        errors += [[x, y, ANKLE_HEIGHT + lift] - foot.xpos, twist.as_rotvec()]
        rows.append(jacobian)
    return np.concatenate(errors), np.vstack(rows)
