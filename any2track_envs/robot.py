"""The G1's names, limits, gains and left-right symmetry. Figures are read from its MJCF."""

from importlib.resources import files

import mujoco
import numpy as np

CONTROL_HZ = 50
CONTROL_DT = 1 / CONTROL_HZ


def load_spec() -> mujoco.MjSpec:
    """A fresh, editable description of the robot alone."""
    return mujoco.MjSpec.from_string((files("any2track_robots") / "g1.xml").read_text())


MODEL = load_spec().compile()
NUM_JOINTS: int = MODEL.nu
JOINT_NAMES = tuple(MODEL.actuator(i).name for i in range(NUM_JOINTS))
LINK_NAMES = tuple(MODEL.body(i).name for i in range(1, MODEL.nbody))  # the pelvis, then the link that each joint moves
SIDES = "left", "right"
LEG_JOINTS, ARM_JOINTS = slice(0, 12), slice(15, None)
ANKLES = slice(6, 13, 6)  # the two ankle roll links, which carry the feet


def _links_named(*endings: str) -> np.ndarray:
    return np.flatnonzero([name.endswith(endings) for name in LINK_NAMES])


HANDS, SHOULDERS = _links_named("wrist_yaw_link"), _links_named("shoulder_pitch_link")
LIMBS = _links_named("knee_link", "ankle_roll_link", "elbow_link", "wrist_yaw_link")
KEY_POINTS = np.union1d(LIMBS, _links_named("hip_yaw_link", "shoulder_roll_link"))

KP = MODEL.actuator_gainprm[:, 0].astype(np.float32)
KD = -MODEL.actuator_biasprm[:, 2].astype(np.float32)
TORQUE_LIMIT = MODEL.actuator_forcerange[:, 1].astype(np.float32)
JOINT_RANGE = MODEL.jnt_range[1:].astype(np.float32)
SPEED_LIMIT = np.array(
    [32, 32, 32, 20, 37, 37] * 2 + [32, 37, 37] + [37] * 14, np.float32
)  # rad/s, as in the paper's code
DEFAULT_POSE = np.array(
    [-0.2, 0, 0, 0.4, -0.2, 0] * 2 + [0] * 3 + [0.1, 0.25, 0, 1.1, 0, 0, 0] + [0.1, -0.25, 0, 1.1, 0, 0, 0], np.float32
)


def _other_side(name: str) -> str:
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


_MIRROR_JOINT = [JOINT_NAMES.index(_other_side(name)) for name in JOINT_NAMES]
_MIRROR_SIGN = np.array([-1 if name.endswith(("roll", "yaw")) else 1 for name in JOINT_NAMES], np.float32)


def mirror_joints(values: np.ndarray) -> np.ndarray:
    """Joint values (..., 29) of the mirror image."""
    return values[..., _MIRROR_JOINT] * _MIRROR_SIGN
