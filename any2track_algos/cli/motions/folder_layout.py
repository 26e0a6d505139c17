"""Where each clip goes in a folder that mirrors its sources.

A place follows from the names alone, not from what was written before it, so that a command can be run again.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from any2track_envs.motion.conventions import LAFAN1_FPS, name_with_rate


class FolderLayout:
    def __init__(self, folder: Path, sources: Sequence[Path], given: Sequence[Path], csv: bool) -> None:
        """`given` are the folders that the user named, which keep their layout whatever they hold today."""
        self._csv, self._copies = csv, Counter[str]()
        root = os.path.commonpath(list(map(os.path.abspath, [*given, *(source.parent for source in sources)])))
        places = {source: folder / os.path.relpath(source.parent, root) / _safe(source.stem) for source in sources}
        namesakes = Counter(self._key(place) for place in places.values())
        self._places = {
            source: place.with_name(f"{place.name}_{source.suffix[1:]}") if namesakes[self._key(place)] > 1 else place
            for source, place in places.items()
        }
        owners: dict[str, Path] = {}
        for source, place in self._places.items():
            if (other := owners.setdefault(self._key(place), source)) != source:
                raise ValueError(f"{other} and {source} would both become {self._file(place)}; rename one")

    def of_file(self, source: Path) -> Path:
        """If it holds one clip."""
        return self._file(self._places[source])

    def of_clip(self, source: Path, name: str) -> Path:
        """A file of several clips becomes a folder. Call it once for each clip, in their order."""
        place = self._places[source] if name == source.stem else self._places[source] / _safe(name)
        self._copies[key := self._key(place)] += 1
        return (
            self._file(place) if self._copies[key] == 1 else self.of_clip(source, f"{name[:190]}_{self._copies[key]}")
        )

    def _file(self, place: Path) -> Path:
        return place.with_name(f"{name_with_rate(place.name, LAFAN1_FPS)}.csv" if self._csv else f"{place.name}.npz")

    def _key(self, place: Path) -> str:
        return str(self._file(place)).lower()  # some disks ignore case


def _safe(name: str) -> str:
    """A file may give its clips any names."""
    return re.sub(r'^\.|[\x00-\x1f/\\:*?"<>|]', "_", name)[:200]
