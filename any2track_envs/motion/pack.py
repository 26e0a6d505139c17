"""Many clips in one file, laid out as a `Library` holds them. It is mapped, not loaded, so processes share it.

The file is a library's `table`, then its `root`, then an index in JSON, then the index's length in 8 bytes.
"""

import json
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from any2track_envs.motion.clip import Motion
from any2track_envs.state import REFERENCE_SIZE, Reference
from any2track_envs.validation import Settings, within

SUFFIX = ".motions"
_TABLE, _ROOT = np.dtype(("<f4", REFERENCE_SIZE)), np.dtype(("<f8", 7))
_MAX_INDEX_BYTES = 2**28


class _Index(Settings):
    format: Literal[1]
    clips: list[tuple[str, int]] = Field(min_length=1)  # name and frames
    checksums: tuple[int, int]  # CRC-32 of the table and of the root


class Pack:
    def __init__(self, path: Path, checksums: tuple[int, int] | None = None) -> None:
        """`checksums` are those that another process has already verified."""
        with within(path):
            self.path, (index, size) = path.absolute(), _read_index(path)
            self._checksums, rows = index.checksums, sum(frames + 1 for _, frames in index.clips)
            if size != rows * (_TABLE.itemsize + _ROOT.itemsize) or min(frames for _, frames in index.clips) < 2:
                raise ValueError("damaged: its size is not what its index says")
            self.table = np.asarray(np.memmap(path, _TABLE, "r", 0, rows))
            self.root = np.asarray(np.memmap(path, _ROOT, "r", self.table.nbytes, rows))
            if self._checksums != (checksums or (zlib.crc32(self.table.data), zlib.crc32(self.root.data))):
                raise ValueError("damaged or replaced: its checksum does not match")
        ends = np.cumsum([frames + 1 for _, frames in index.clips]).tolist()
        self.motions = [
            _PackedMotion(self, name, slice(end - frames - 1, end))
            for (name, frames), end in zip(index.clips, ends, strict=True)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Pack, (self.path, self._checksums)


class _PackedMotion(Motion):
    def __init__(self, pack: Pack, name: str, rows: slice) -> None:
        self.pack, self.name, self.source, self._rows = pack, name, str(pack.path), rows

    def __len__(self) -> int:
        return self._rows.stop - self._rows.start - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Motion, (self.qpos, self.fps, self.name)  # the receiver may not have the file

    @property
    def qpos(self) -> np.ndarray:  # type: ignore[override]
        table, root = self.rows()
        qpos = np.hstack([root[:-1], Reference(table[:-1]).joint_pos])
        qpos.flags.writeable = False
        return qpos

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self.pack.table[self._rows], self.pack.root[self._rows]


def pack_of(motions: Sequence[Motion]) -> Pack | None:
    """The pack whose clips these are, all of them and in order."""
    pack = motions[0].pack if isinstance(motions[0], _PackedMotion) else None
    return pack if pack and list(motions) == pack.motions else None


def write_pack(path: Path, motions: Iterable[Motion]) -> None:
    """It holds one clip in memory at a time."""
    clips, checksums = [], [0, 0]
    with path.open("wb") as file, tempfile.TemporaryFile(dir=path.parent) as roots:
        for motion in motions:
            clips.append((motion.name, len(motion)))
            for i, (part, target) in enumerate(zip(motion.rows(), (file, roots), strict=True)):
                target.write(part.data)
                checksums[i] = zlib.crc32(part.data, checksums[i])
        if not clips:
            raise ValueError("no clips are left to write")
        roots.seek(0)
        shutil.copyfileobj(roots, file)
        index = json.dumps({"format": 1, "clips": clips, "checksums": checksums}).encode()
        file.write(index + len(index).to_bytes(8, "little"))


def _read_index(path: Path) -> tuple[_Index, int]:
    """And the number of bytes before it."""
    with path.open("rb") as file:
        end = file.seek(max(path.stat().st_size - 8, 0))
        if not 0 < (length := int.from_bytes(file.read(), "little")) <= min(end, _MAX_INDEX_BYTES):
            raise ValueError("damaged or cut off: it has no index")
        file.seek(end - length)
        if not isinstance(index := json.loads(file.read(length)), dict):
            raise ValueError("damaged: its index is no table")
        return _Index(**index), end - length
