"""A vector for each clip, from what is said of it or from how it moves."""

from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from any2track_envs.motion.clip import Motion
from any2track_envs.robot import ARM_JOINTS, LEG_JOINTS
from any2track_envs.state import Reference
from any2track_envs.task.errors import ground_velocity

CLIP = "sentence-transformers/clip-ViT-B-32"


def meanings(verbs: Sequence[Counter[str]], text_model: str) -> np.ndarray:
    """Unit vectors: the mean embedding of each clip's verbs, by how often they are used."""
    if not find_spec("sentence_transformers"):
        raise ValueError('captions need a text model, from the extra of that name: pip install ".[text]"')
    from sentence_transformers import SentenceTransformer

    try:
        model = SentenceTransformer(text_model, device="cpu")
    except OSError as error:
        raise ValueError(f"cannot load the text model {text_model!r}: {str(error).splitlines()[0]}") from None
    words = sorted({verb for counts in verbs for verb in counts})
    embedding = dict(zip(words, model.encode(words, normalize_embeddings=True), strict=True))
    sums = np.array([sum(count * embedding[verb] for verb, count in counts.items()) for counts in verbs])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def movements(motions: Sequence[Motion]) -> np.ndarray:
    """Standardised over these clips. Roots tame the few that are far livelier than the rest."""
    features = np.sqrt([_movement(Reference(motion.rows()[0][:-1])) for motion in motions], dtype=float)
    return (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)


def _movement(frames: Reference) -> list[float]:
    return [
        np.abs(frames.height).mean(),
        frames.height.std(),
        np.linalg.norm(frames.gravity[:, :2], axis=1).mean(),  # leaning
        np.linalg.norm(ground_velocity(frames), axis=1).mean(),
        np.abs((frames.lin_vel * frames.gravity).sum(axis=1)).mean(),  # rising and sinking
        np.abs((frames.ang_vel * frames.gravity).sum(axis=1)).mean(),  # turning
        frames.feet_height.max(axis=1).clip(0).mean(),
        np.abs(frames.joint_vel[:, LEG_JOINTS]).mean(),
        np.abs(frames.joint_vel[:, ARM_JOINTS]).mean(),
    ]
