"""One piece of a matrix's work, and its place on disk."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from any2track_algos.common.storage import read_json, write_json

FORMAT_VERSION = 1
RUN, RESULT, PROGRESS, ERROR = "run", "result.json", "progress", "error.txt"
STOPPED = "stopped"  # in place of what went wrong


@dataclass(frozen=True, eq=False)
class Cell:
    """A training if it has a `method`, and otherwise a scoring of its `parent`.

    Its folder is named by all that decides its result, and lies inside its parent's. So a changed setting finds an
    empty folder, and deleting a training deletes what was made from it.
    """

    title: str
    parent: "Cell | None"  # the training that it scores, or starts from
    method: str | None
    arguments: dict[str, Any]  # of `train` or `evaluate`
    data: str  # the motions' fingerprint
    code: str  # the `code_version` of `modules`
    modules: tuple[str, ...]  # of the plug-ins that it uses
    cores: int
    core_minutes: float  # an estimate
    clips: tuple[int, ...] | None = None  # those of the motions that it uses, if not all; `data` is then theirs

    @cached_property
    def path(self) -> Path:
        """Within the results' folder."""
        cores = self.cores if "minutes" in self.arguments else None  # they decide only how far a minute goes
        identity = json.dumps([self.method, sorted(self.arguments.items()), self.data, self.code, cores], default=str)
        key = hashlib.sha256(identity.encode()).hexdigest()[:16]
        return (self.parent.path if self.parent else Path("cells")) / key

    def is_done(self, root: Path) -> bool:
        return (root / self.path / RESULT).is_file()

    def share_done(self, root: Path) -> float:
        try:
            return 1 if self.is_done(root) else float((root / self.path / PROGRESS).read_text())
        except (FileNotFoundError, ValueError):  # not begun, or being written
            return 0

    def read_result(self, root: Path) -> dict[str, Any]:
        return read_json(root / self.path / RESULT, FORMAT_VERSION, dict)

    def write_result(self, root: Path, result: dict[str, Any]) -> None:
        write_json(root / self.path / RESULT, FORMAT_VERSION, result)
