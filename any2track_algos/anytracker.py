"""`anytracker` and its two ablations, from section III-A of the paper (arXiv 2509.13833)."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from any2track_algos.common.settings import Share
from any2track_algos.common.task import ABSOLUTE_ACTIONS, ABSOLUTE_PACE, SMOOTH_TARGETS, TASK
from any2track_algos.distillation.student import CommonShare, Student, StudentSettings
from any2track_algos.ppo import Ppo
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.clusters.file import MAX_CLUSTERS, Members, read_clusters
from any2track_envs.motion.clusters.grouping import DEFAULT_COUNT, cluster_motions


def _contents(clusters: Any) -> Any:
    """A run keeps what the file said, so an edit cannot change it midway."""
    return read_clusters(Path(clusters).expanduser()) if isinstance(clusters, str | os.PathLike) else clusters


class AnyTracker(Student):
    """The paper's general tracker: a specialist for each cluster of motions, distilled into one generalist."""

    class Settings(StudentSettings):
        clusters: Annotated[Members | None, BeforeValidator(_contents)] = None
        """A file from `motions cluster`. Without it, LAFAN1 goes by category, and other clips by how they move."""
        cluster_count: Annotated[int, Field(ge=1, le=MAX_CLUSTERS // 2)] = DEFAULT_COUNT
        """Clusters of those other clips."""
        common_share: CommonShare = 0.5
        """Share of the budget that trains one tracker on all clips, from which specialists go on; none with init."""
        distill_share: Share = 0.15
        """Share of the budget in which the generalist learns."""

    has_history = False

    def check_motions(self, motions: Sequence[Motion]) -> None:
        if self.settings.clusters is not None:
            placed = {clip for clips in self.settings.clusters.values() for clip in clips}
            if lost := [motion.name for motion in motions if motion.name not in placed]:
                alike = get_close_matches(lost[0], sorted(placed - {motion.name for motion in motions}), n=1)
                hint = f"; is it misspelt as {alike[0]!r}?" if alike else ""
                raise ValueError(f"clusters: {len(lost)} of the clips are in none of them, such as {lost[0]!r}{hint}")

    def groups(self, motions: Sequence[Motion], common: Any) -> dict[str, list[int]]:
        clusters = self.settings.clusters or {
            name: [motion.name for motion in cluster.motions]
            for name, cluster in cluster_motions(motions, self.settings.cluster_count).items()
        }
        home = {clip: name for name, clips in clusters.items() for clip in clips}
        groups: dict[str, list[int]] = {name: [] for name in clusters}
        for index, motion in enumerate(motions):
            groups[home[motion.name]].append(index)
        return {name: clips for name, clips in groups.items() if clips}


class NoCanonicalActions(AnyTracker):
    """AnyTracker without the canonical action space: an action is a pose, on one scale for every joint."""

    task_defaults = ABSOLUTE_ACTIONS | {
        "rewards": {name: term for name, term in TASK["rewards"].items() if name != "action_rate"} | SMOOTH_TARGETS
    }
    optimizer_defaults = ABSOLUTE_PACE
    takes_init = False


class NoDistillation(Ppo):
    """AnyTracker without specialists: one tracker learns every clip, as in ppo."""
