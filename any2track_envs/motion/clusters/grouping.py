"""Section III-A2 of the paper: LAFAN1 by its categories, and other clips by K-means."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count as naturals
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans, vq

from any2track_envs.motion.clip import Motion
from any2track_envs.motion.clusters.features import CLIP, meanings, movements
from any2track_envs.motion.conventions import LAFAN1_NAME

DEFAULT_COUNT = 6
_RESTARTS = 20


class Cluster(NamedTuple):
    motions: list[Motion]
    verbs: Counter[str]


def cluster_motions(
    motions: Sequence[Motion],
    count: int = DEFAULT_COUNT,
    verbs: Mapping[str, Counter[str]] | None = None,
    text_model: str = CLIP,
    seed: int = 0,
) -> dict[str, Cluster]:
    """LAFAN1's categories, and up to `count` clusters of the other clips. `verbs` are by the clips' names.

    Clips of one name stay together, since a name is all that a file of clusters holds.
    """
    clusters: dict[str, Cluster] = {}
    others: dict[str, list[Motion]] = {}
    for motion in motions:
        if LAFAN1_NAME.match(motion.name):
            clusters.setdefault(motion.category, Cluster([], Counter())).motions.append(motion)
        else:
            others.setdefault(motion.name, []).append(motion)
    said = [(verbs or {}).get(name, Counter()) for name in others]
    labels = _labels([namesakes[0] for namesakes in others.values()], said, count, text_model, seed) if others else []
    found = {label: Cluster([], Counter()) for label in labels}
    for label, namesakes, counts in zip(labels, others.values(), said, strict=True):
        found[label].motions.extend(namesakes)
        found[label].verbs.update(counts)
    for cluster in sorted(found.values(), key=lambda cluster: -len(cluster.motions)):
        clusters[_free_name(cluster, clusters)] = cluster
    return clusters


def _labels(motions: list[Motion], said: list[Counter[str]], count: int, text_model: str, seed: int) -> list[int]:
    """A clip with no caption joins the cluster that moves most like it."""
    captioned = np.array([bool(counts) for counts in said])
    if not captioned.any():
        return _k_means(movements(motions), count, seed).tolist()
    labels = np.zeros(len(motions), int)
    labels[captioned] = _k_means(meanings([counts for counts in said if counts], text_model), count, seed)
    if not captioned.all():
        moves, used = movements(motions), np.unique(labels[captioned])
        centres = np.array([moves[captioned & (labels == label)].mean(axis=0) for label in used])
        labels[~captioned] = used[vq(moves[~captioned], centres)[0]]
    return labels.tolist()


def _k_means(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    centres, _ = kmeans(points, min(count, len(points)), _RESTARTS, rng=seed)
    return vq(points, centres)[0]


def _free_name(cluster: Cluster, taken: Mapping[str, Cluster]) -> str:
    """Its top verb, if it has one."""
    stem = cluster.verbs.most_common(1)[0][0] if cluster.verbs else "group"
    names = (stem if number == 1 and cluster.verbs else f"{stem}{number}" for number in naturals(1))
    return next(name for name in names if name not in taken)
