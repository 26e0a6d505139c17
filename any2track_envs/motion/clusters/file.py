"""The file of clusters, which users may edit: TOML, with a list of clips' names for each cluster."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import tomli_w
from pydantic import AfterValidator, Field

from any2track_envs.motion.clusters.grouping import Cluster
from any2track_envs.validation import Settings, within

MAX_CLUSTERS = 256
_MAX_FILE_BYTES = 2**26
_TOP_VERBS = 5
_HEAD = "# Move, rename, split or join as you like. Each clip belongs to one cluster.\nformat = 1\n\n[clusters]\n"


def _disjoint(clusters: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    homes: dict[str, str] = {}
    for name, clips in clusters.items():
        for clip in clips:
            if homes.setdefault(clip, name) != name:
                raise ValueError(f"{clip!r} is in both {homes[clip]!r} and {name!r}")
    return clusters


Members = Annotated[dict[str, tuple[str, ...]], Field(max_length=MAX_CLUSTERS), AfterValidator(_disjoint)]


class _Contents(Settings):
    format: Literal[1] = 1
    clusters: Members


def read_clusters(path: Path) -> dict[str, tuple[str, ...]]:
    if not path.is_file():
        raise FileNotFoundError(f"no such file of clusters: {path}; `any2track motions cluster` writes one")
    with within(path):
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError("larger than the limit of 64 MiB")
        return _Contents(**tomllib.loads(path.read_text("utf-8-sig"))).clusters


def clusters_text(clusters: Mapping[str, Cluster]) -> str:
    """Sizes and verbs are comments, so that an edit cannot contradict them."""
    parts = [_HEAD]
    for name, cluster in clusters.items():
        count, minutes, verbs = describe(cluster)
        clips = list(dict.fromkeys(motion.name for motion in cluster.motions))
        parts.append(
            f"# Clips: {count}, lasting {minutes} minutes. {verbs}".rstrip() + f"\n{tomli_w.dumps({name: clips})}"
        )
    return "\n".join(parts)


def describe(cluster: Cluster) -> tuple[str, str, str]:
    """How many clips, how many minutes, and the top verbs."""
    verbs = ", ".join(verb for verb, _ in cluster.verbs.most_common(_TOP_VERBS))
    return f"{len(cluster.motions):,}", f"{sum(motion.duration for motion in cluster.motions) / 60:.1f}", verbs
