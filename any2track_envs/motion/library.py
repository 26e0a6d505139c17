"""Many clips in one table, so that a batch of goals is one look-up."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from any2track_envs.motion.clip import Motion
from any2track_envs.motion.pack import Pack, pack_of
from any2track_envs.state import REFERENCE_SIZE, Reference, world_axes
from any2track_envs.validation import check_names


class Library:
    """Frames are addressed by their row in the table.

    After each clip's last frame comes a row that holds that pose at rest. Looking past the end stops
    there, so it never shows the next clip.
    """

    def __init__(self, motions: Sequence[Motion]) -> None:
        self.names = np.array([motion.name for motion in motions], dtype=object)
        self.categories = [motion.category for motion in motions]
        self.lengths = np.array([len(motion) for motion in motions])
        self.first_row = np.cumsum(self.lengths + 1) - (self.lengths + 1)
        self.clip_of_row = np.repeat(np.arange(len(motions), dtype=np.int32), self.lengths + 1)
        self.rest_row = (self.first_row + self.lengths)[self.clip_of_row]
        self._latest: tuple[bytes, dict[int, Reference]] = b"", {}
        self._pack = pack_of(motions)
        if self._pack:
            self.table, self.root = self._pack.table, self._pack.root
            return
        self.table = np.empty((len(self.clip_of_row), REFERENCE_SIZE), np.float32)
        self.root = np.empty((len(self.table), 7))  # position and quaternion
        for motion, first in zip(motions, self.first_row, strict=True):
            rows = slice(first, first + len(motion) + 1)
            self.table[rows], self.root[rows] = motion.rows()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Another process maps the same pack, in place of getting a copy."""
        return (_mapped, (self._pack,)) if self._pack else super().__reduce_ex__(protocol)

    def ahead(self, rows: np.ndarray, frames: int | np.ndarray) -> np.ndarray:
        return np.minimum(rows + frames, self.rest_row[rows])

    def frames_left(self, rows: np.ndarray) -> np.ndarray:
        return self.rest_row[rows] - 1 - rows

    def lookahead(self, rows: np.ndarray) -> Callable[[int], Reference]:
        """A function from a number of frames to the reference that far past `rows`.

        The latest answers are kept, since the goal that was just observed is the one that the next step is scored on.
        """
        if (key := rows.tobytes()) != self._latest[0]:
            self._latest = key, {}
        rows, known = rows.copy(), self._latest[1]

        def reference(frames: int) -> Reference:
            if frames not in known:
                known[frames] = Reference(self.table.take(self.ahead(rows, frames), axis=0))
            return known[frames]

        return reference

    def simulator_state(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """MuJoCo's `qpos` and `qvel` of these frames."""
        frame = Reference(self.table[rows])
        world_velocity = (world_axes(frame) @ frame.lin_vel[:, :, None])[:, :, 0]
        return np.hstack([self.root[rows], frame.joint_pos]), np.hstack(
            [world_velocity, frame.ang_vel, frame.joint_vel]
        )


def _mapped(pack: Pack) -> Library:
    return Library(pack.motions)


def find_clip(names: Sequence[str] | np.ndarray, clip: str | int) -> int:
    """A clip's index, from its name or its index."""
    if isinstance(clip, int | np.integer):
        if not 0 <= clip < len(names):
            raise ValueError(f"clip index {clip} is outside 0 to {len(names) - 1}")
        return int(clip)
    check_names("clip", [clip], names)
    if len(matches := [i for i, name in enumerate(names) if name == clip]) > 1:
        raise ValueError(f"clips {matches} are all named {clip!r}; choose one by its index")
    return matches[0]
