"""Where a human's motion asks the G1's links to be."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from any2track_envs.motion.retarget.footing import plant, soles
from any2track_envs.motion.retarget.human import Human

# The G1's proportions, in m. The leg is a little short of its full reach, where the knee has no hold.
_LEG, _HIP_DROP, _UPPER_ARM, _FOREARM = 0.645, 0.103, 0.186, 0.184
_OUTWARDS = np.array([1, -1])[:, None]
_SHOULDERS = np.array([[0.004, 0.141, 0.245], [0.004, -0.141, 0.245]])  # in the torso's frame
_WIDER_KNEES, _WIDER_FEET = 0.04, 0.025  # its legs are further apart than a human's of its size
_STEEPEST_FOOT = np.radians(40)  # from ankle to toe, when it stands flat
_MOST_TWIST = np.radians(50)  # of a foot against its knee
_SMOOTHING_SECONDS = 0.015


class Goals(NamedTuple):
    """Turns are matrices of the G1's axes: forwards, left and up. Pairs are left, then right."""

    pelvis: np.ndarray
    pelvis_turn: np.ndarray
    torso_turn: np.ndarray
    knees: np.ndarray
    feet: np.ndarray
    feet_turn: np.ndarray
    elbows: np.ndarray  # in the torso's frame, like the wrists
    wrists: np.ndarray


def goals_for(human: Human) -> Goals:
    """The legs and the path are scaled as one, so that a still foot stays still. The arms keep their directions."""
    leg = np.median(_length(human.knee - human.hip) + _length(human.ankle - human.knee))
    hip, knee, ankle, shoulder, elbow, wrist = (
        gaussian_filter1d(_LEG / leg * places, _SMOOTHING_SECONDS * human.fps, axis=0, mode="nearest")
        for places in human[:6]
    )
    flat = _flat_feet(knee, ankle, human.fps)
    pelvis_turn, torso_turn = _trunk_turns(human, shoulder.mean(axis=1) - hip.mean(axis=1))
    feet_turn = np.stack([_foot_turn(human, side, flat[:, side]) for side in range(2)], axis=1)
    floor = np.median(soles(ankle, feet_turn)[flat][..., 2].min(axis=-1))
    origin = np.array([*hip[0].mean(axis=0)[:2], floor])
    loose = ankle - origin + _WIDER_FEET * _OUTWARDS * feet_turn[..., 1]
    feet = plant(loose, feet_turn, human.fps)
    lift = gaussian_filter1d((feet - loose)[..., 2].mean(axis=1), 0.2 * human.fps)[:, None] * [0, 0, 1]
    elbows = _SHOULDERS + _UPPER_ARM * _unit(elbow - shoulder) @ torso_turn
    return Goals(
        pelvis=hip.mean(axis=1) - origin + _HIP_DROP * pelvis_turn[..., 2] + lift,
        pelvis_turn=pelvis_turn,
        torso_turn=torso_turn,
        knees=knee - origin + _WIDER_KNEES * _OUTWARDS * pelvis_turn[:, None, :, 1] + lift[:, None],
        feet=feet,
        feet_turn=feet_turn,
        elbows=elbows,
        wrists=elbows + _FOREARM * _unit(wrist - elbow) @ torso_turn,
    )


def _flat_feet(knee: np.ndarray, ankle: np.ndarray, fps: float) -> np.ndarray:
    """The moments (T, 2) that look most like standing: the foot low and slow, under an upright shin."""
    height = ankle[..., 2] - np.percentile(ankle[..., 2], 5)
    unrest = (
        0.1 * fps * _length(np.gradient(ankle, axis=0)) + abs(height) + np.maximum(0.9 - _unit(knee - ankle)[..., 2], 0)
    )
    return unrest <= np.percentile(unrest, 15, axis=0)


def _trunk_turns(human: Human, spine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of pelvis and torso. The G1's back is stiff, so it leans as the whole spine does, not as the chest."""

    def nearest_axis(turn: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Rigs differ in which of a bone's axes runs up the spine and which across, but it is always one of them."""
        local = _within(turn, _unit(direction))
        return turn @ (np.sign(local) * (abs(local) == abs(local).max()))

    hips = nearest_axis(human.pelvis_turn, human.hip[:, 0] - human.hip[:, 1])
    shoulders = nearest_axis(human.chest_turn, human.shoulder[:, 0] - human.shoulder[:, 1])
    pelvis = _axes(np.cross(hips, up := nearest_axis(human.pelvis_turn, spine)), up)
    usual_spine = _within(pelvis, _unit(spine)) * [1, 0, 1]  # they also differ in how far the pelvis is tipped
    return pelvis @ _axes(np.array([1, 0, 0]), usual_spine), _axes(np.cross(shoulders, spine), spine)


def _foot_turn(human: Human, side: int, flat: np.ndarray) -> np.ndarray:
    """A rig's foot slopes as it likes, so level is taken from how it stands."""
    hip, knee, ankle, toe, shin_turn, turn = (
        part[:, side] for part in (human.hip, human.knee, human.ankle, human.toe, human.shin_turn, human.foot_turn)
    )
    to_toe, up = _unit(_within(turn, toe - ankle)), _unit(np.median(turn[flat, 2], axis=0))
    foot, shin = turn @ _axes(to_toe, up), _unit(knee - ankle)
    hinge = shin_turn @ _within(shin_turn, np.cross(knee - hip, ankle - knee))  # the knee's axis, to the left
    twisted = np.vecdot(foot[..., 1], hinge) < np.cos(_MOST_TWIST) * _length(hinge)
    if abs(to_toe @ up) < np.sin(_STEEPEST_FOOT) and twisted.mean() < 0.1:
        return foot
    # It is on tiptoe throughout, or its markers flipped. Then it points where the knee does, and is level when low.
    height = ankle[:, 2] - np.percentile(ankle[:, 2], 5)
    nearness = np.clip(2 - height / (0.2 * _length(knee - ankle)), 0, 1) * shin[:, 2].clip(0)
    up = shin + nearness[:, None] * ([0, 0, 1] - shin)
    return _axes(np.cross(hinge, up), up)


def _within(turn: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The sum of vectors (T, 3) in the world, each seen from its frame."""
    return np.einsum("tij,ti->j", turn, vectors)


def _axes(forwards: np.ndarray, up: np.ndarray) -> np.ndarray:
    left = _unit(np.cross(up, forwards))
    return np.stack([np.cross(left, _unit(up)), left, _unit(up)], axis=-1)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    if not (length := _length(vectors)[..., None]).all():
        raise ValueError("a limb of the skeleton has no length, or no direction")
    return vectors / length
