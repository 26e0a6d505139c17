"""A moving tree of joints, in its file's own units and axes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


class Skeleton(NamedTuple):
    names: Sequence[str]
    parents: Sequence[int]  # each comes before its children; the root's is -1
    places: np.ndarray  # (T, joints, 3), in the world
    turns: np.ndarray  # (T, joints, 3, 3), from each joint's frame to the world's
    fps: float
    up: str  # the world's axis, as the format has it

    @classmethod
    def from_local(
        cls, names: Sequence[str], parents: Sequence[int], offsets: np.ndarray, turns: np.ndarray, fps: float, up: str
    ) -> Self:
        """`offsets` and `turns` are each joint's within its parent. They are overwritten."""
        for joint, parent in enumerate(parents):
            if parent >= 0:
                offsets[:, joint] = offsets[:, parent] + np.einsum("tij,tj->ti", turns[:, parent], offsets[:, joint])
                turns[:, joint] = turns[:, parent] @ turns[:, joint]
        return cls(names, parents, offsets, turns, fps, up)

    def common_ancestor(self, first: int, second: int) -> int:
        while first != second:
            first, second = min(first, second), self.parents[max(first, second)]
        return first
