"""BONES-SEED's CSV: named columns, in centimetres and degrees, with Euler angles for the root."""

import numpy as np
from scipy.spatial.transform import Rotation

from any2track_envs.motion.recording import Recording, by_names, side_by_side

KEY = "root_rotatex"
_ROOT = [f"root_{change}{axis}" for change in ("translate", "rotate") for axis in "xyz"]
_FPS = 120


def read(header: list[str], table: np.ndarray) -> Recording:
    names = [cell.lower() for cell in header]
    joints = np.radians(by_names(table, names, "the header"))
    if missing := [name for name in _ROOT if name not in names]:
        raise ValueError(f"the header has no {missing[0]}")
    if "frame" in names and (jumps := np.diff(table[:, names.index("frame")]) != 1).any():
        raise ValueError(f"frames are missing after number {table[jumps.argmax(), names.index('frame')]:g}")
    root = table[:, [names.index(name) for name in _ROOT]]
    if not 3 < abs(root[:, 2]).max() < 600 or 0 < abs(joints).max() < np.radians(3.2):
        raise ValueError("this format is in centimetres and degrees, and the values here cannot be")
    turns = Rotation.from_euler("xyz", root[:, 3:], degrees=True).as_quat(scalar_first=True)
    return Recording(
        "BONES-SEED CSV", side_by_side(root[:, :3] / 100, turns, joints), ("wxyz",), ("named",), usual_fps=_FPS
    )
