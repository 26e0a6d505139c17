"""Files that a kill cannot leave half written, and JSON that carries its format's version."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from any2track_envs.replacing import replacing
from any2track_envs.validation import within

T = TypeVar("T")


def replace_file(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, version: int, content: Mapping[str, Any]) -> None:
    replace_file(path, (json.dumps({"format": version, **content}, indent=1) + "\n").encode())


def read_json(path: Path, version: int, build: Callable[..., T]) -> T:
    """`build` gets the file's keys as arguments."""
    with within(f"cannot read {path}"):
        stored = json.loads(path.read_bytes())
        found = stored.pop("format", None) if isinstance(stored, dict) else None
        if found != version:
            raise ValueError(f"its format is {found!r}, and this release reads {version}")
        return build(**stored)
