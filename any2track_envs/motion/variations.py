"""Altered pieces of clips, so that a tracker meets more than its data set's habits."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from any2track_envs.motion.clip import Motion, posed
from any2track_envs.robot import ARM_JOINTS, CONTROL_HZ, JOINT_RANGE, LEG_JOINTS, mirror_joints

_MARK = "_varied"
_PIECE_FRAMES = 10 * CONTROL_HZ
_SPEED, _LEG_AMPLITUDE, _UPPER_AMPLITUDE = (0.8, 1.2), (0.75, 1.1), (0.5, 1.5)
_STANDING_SHARE = 0.15
_UPRIGHT = 0.5  # m; with the pelvis lower, hands and knees may bear weight, and have to stay where they are
_FLAT_SOLES, _CALM_ROOT = 0.03, 0.1  # m of spread in height, and m/s


def variations(clips: Sequence[Motion], seconds: float, rng: np.random.Generator) -> list[Motion]:
    """About `seconds` of pieces at other speeds and amplitudes, half of them mirrored. Some stand still."""
    lengths = np.array([len(clip) for clip in clips])
    pieces: list[Motion] = []
    while seconds > 0:
        clip = clips[rng.choice(len(clips), p=lengths / lengths.sum())]
        first = rng.integers(max(len(clip) - _PIECE_FRAMES, 0) + 1)
        poses = clip.qpos[first : first + _PIECE_FRAMES]
        if poses[:, 2].min() > _UPRIGHT:
            poses = scaled(poses, rng.uniform(*_LEG_AMPLITUDE), rng.uniform(*_UPPER_AMPLITUDE))
        if rng.random() < _STANDING_SHARE and len(stances := _stances(clip)):
            poses = standing(rng.choice(stances), poses, moving_arms=rng.random() < 0.5)
        poses = mirrored(poses) if rng.random() < 0.5 else poses
        speed = min(rng.uniform(*_SPEED), len(poses) - 1)  # a clip lasts at least one step
        pieces.append(Motion(poses, speed * CONTROL_HZ, f"{clip.name}{_MARK}{len(pieces)}"))
        seconds -= pieces[-1].duration
    return pieces


def original_name(name: str) -> str:
    """Of the clip that a piece was made from."""
    return name.rpartition(_MARK)[0]


def mirrored(poses: np.ndarray) -> np.ndarray:
    return np.hstack([poses[:, :7] * [1, -1, 1, 1, -1, 1, -1], mirror_joints(poses[:, 7:])])


def scaled(poses: np.ndarray, legs: float, upper_body: float) -> np.ndarray:
    """Swing the joints less or more about their means. Travel follows the legs, and the feet keep their clearance."""
    changed, mean = poses.copy(), poses[:, 7:].mean(axis=0)
    factors = np.where(np.arange(len(mean)) < LEG_JOINTS.stop, legs, upper_body)
    changed[:, 7:] = np.clip(mean + factors * (poses[:, 7:] - mean), *JOINT_RANGE.T)
    changed[:, :2] *= legs
    lift = posed(poses).feet_height.min(axis=1) - posed(changed).feet_height.min(axis=1)
    changed[:, 2] += gaussian_filter1d(lift, 2)  # the lowest corner changes in jumps
    return changed


def standing(stance: np.ndarray, poses: np.ndarray, moving_arms: bool) -> np.ndarray:
    """Hold one `stance` for as long as `poses` last. The arms may still follow those."""
    held = np.tile(stance, (len(poses), 1))
    if moving_arms:
        held[:, 7:][:, ARM_JOINTS] = poses[:, 7:][:, ARM_JOINTS]
    return held


def _stances(clip: Motion) -> np.ndarray:
    """Poses that can be held: upright, at rest, with both soles flat on the floor."""
    soles = posed(clip.qpos).feet_height
    speed = CONTROL_HZ * np.linalg.norm(np.gradient(clip.qpos[:, :3], axis=0), axis=1)
    grounded = (np.ptp(soles, axis=1) < _FLAT_SOLES) & (abs(soles.min(axis=1)) < _FLAT_SOLES)
    return clip.qpos[grounded & (speed < _CALM_ROOT) & (clip.qpos[:, 2] > _UPRIGHT)]
