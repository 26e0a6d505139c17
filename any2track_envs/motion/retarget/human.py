"""The few joints of a skeleton that the robot follows, with z up."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from any2track_envs.motion.retarget.skeleton import Skeleton
from any2track_envs.robot import SIDES
from any2track_envs.validation import check_names

_PARTS = ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
ROLES = [f"{side}_{part}" for side in SIDES for part in _PARTS]
_FAMILIES = [  # how sides and parts are spelt, in lower case
    (("left", "right"), ("upleg", "leg", "foot", "arm", "forearm", "hand")),  # LAFAN1, MotionBuilder, Mixamo
    (("left", "right"), _PARTS),  # 3ds Max
    (("l", "r"), ("thigh", "shin", "foot", "shldr", "forearm", "hand")),  # Daz
    (("left_", "right_"), _PARTS),  # SMPL
]
_TO_Z_UP = {"y": [2, 0, 1], "z": [0, 1, 2]}
_MOST_FPS = 60  # faster captures are thinned


class Human(NamedTuple):
    """Places are (T, 2, 3), left then right. Turns are the bones' own frames, whose axes may point any way."""

    hip: np.ndarray
    knee: np.ndarray
    ankle: np.ndarray
    shoulder: np.ndarray
    elbow: np.ndarray
    wrist: np.ndarray
    toe: np.ndarray
    shin_turn: np.ndarray  # (T, 2, 3, 3)
    foot_turn: np.ndarray
    pelvis_turn: np.ndarray  # (T, 3, 3)
    chest_turn: np.ndarray
    fps: float


def find_human(skeleton: Skeleton, joints: Mapping[str, str], up: str | None, alone: bool = True) -> Human:
    """`joints` gives the skeleton's name for any of `ROLES` that its spelling does not.

    Unless its file is read `alone`, what is given may be meant for others, and yields to its names and data.
    """
    check_names("up axis", filter(None, [up]), _TO_Z_UP)
    joints = {role: name for role, name in joints.items() if alone or name in skeleton.names}
    pairs = _find_roles(skeleton, joints).reshape(2, -1).T
    hips, knees, ankles, shoulders, _, _ = pairs
    if not all(ankle in skeleton.parents for ankle in ankles):
        raise ValueError("each ankle needs a toe or an End Site after it")
    toes = [list(skeleton.parents).index(ankle) for ankle in ankles]
    step = max(int(np.ceil(skeleton.fps / _MOST_FPS - 0.01)), 1)
    frames, axes = slice(int(_starts_at_rest(skeleton)), None, step), _TO_Z_UP[_up_axis(skeleton, pairs, up, alone)]
    places, turns = skeleton.places[frames][..., axes], skeleton.turns[frames][..., axes, :]
    if len(places) < 2:
        raise ValueError("it is too short")
    trunk = [turns[:, skeleton.common_ancestor(*pair)] for pair in (hips, shoulders)]
    return Human._make(
        [*(places[:, pair] for pair in (*pairs, toes)), turns[:, knees], turns[:, ankles], *trunk, skeleton.fps / step]
    )


def _up_axis(skeleton: Skeleton, pairs: np.ndarray, given: str | None, alone: bool) -> str:
    hips, _, _, shoulders, _, _ = pairs
    spine = skeleton.places[:, shoulders].mean(axis=1) - skeleton.places[:, hips].mean(axis=1)
    lean = dict(zip("xyz", (spine / np.linalg.norm(spine, axis=1, keepdims=True).clip(1e-9)).mean(axis=0), strict=True))
    up = given or skeleton.up
    if lean["z" if up == "y" else "y"] <= max(lean[up], 0) + 0.3:
        return up
    if not given:
        raise ValueError(f"the body lies on its side with {up} up; say which axis is up, with --up y or z")
    if not alone and up != skeleton.up:
        return skeleton.up
    warnings.warn(f"with {up} up, the body lies down for most of the clip", stacklevel=4)
    return up


def _find_roles(skeleton: Skeleton, given: Mapping[str, str]) -> np.ndarray:
    check_names("role", given, ROLES)
    check_names("joint", given.values(), skeleton.names)
    indices = {name.lower().rpartition(":")[2]: i for i, name in enumerate(skeleton.names)}  # as mixamorig:LeftArm
    spellings = ([side + part for side in sides for part in parts] for sides, parts in _FAMILIES)
    nearest = max(spellings, key=lambda names: sum(name in indices for name in names))
    found = {role: indices[name] for role, name in zip(ROLES, nearest, strict=True) if name in indices}
    found |= {role: list(skeleton.names).index(name) for role, name in given.items()}
    if missing := [role for role in ROLES if role not in found]:
        known = ", ".join(name for name in skeleton.names if name != "(end)")[:600]
        raise ValueError(
            f"unknown skeleton; name its joints with --joints {' '.join(f'{role}=NAME' for role in missing)} "
            f"(it has {known})"
        )
    chains = np.array([found[role] for role in ROLES])
    for limb, (first, second, third) in zip(ROLES[::3], chains.reshape(-1, 3), strict=True):
        pairs = (first, second), (second, third)
        if any(upper == lower or skeleton.common_ancestor(upper, lower) != upper for upper, lower in pairs):
            raise ValueError(f"the three joints from {limb} on do not follow each other in the skeleton")
    return chains


def _starts_at_rest(skeleton: Skeleton) -> bool:
    """Converters often put a T-pose before the first real frame."""
    moves = np.linalg.norm(np.diff(skeleton.places[:6], axis=0), axis=-1).max(axis=1)
    return len(moves) > 1 and moves[0] > 2 * moves[1:].max() + 0.02 * np.ptp(skeleton.places[0], axis=0).max()
