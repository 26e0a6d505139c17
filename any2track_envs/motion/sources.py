"""From names, folders and globs to motion files."""

import glob
import os
from collections.abc import Collection, Iterable
from importlib.resources import files
from pathlib import Path

from any2track_envs.motion import pack
from any2track_envs.motion.datasets import DATASETS, fetched
from any2track_envs.motion.formats.by_content import READERS

BUILTIN = "builtin"
SUFFIXES = (*READERS, pack.SUFFIX)


def is_name(source: object, folder: Path = Path()) -> bool:
    """Whether it stands for the built-in clips, or for a data set that no path in `folder` is called like."""
    return source == BUILTIN or (
        isinstance(source, str) and source.lower() in DATASETS and not (folder / source).exists()
    )


def find_motion_files(source: str | os.PathLike[str]) -> list[Path]:
    if is_name(source):
        source = str(files("any2track_motions")) if source == BUILTIN else fetched(str(source).lower())
    return find_files(source, SUFFIXES)


def relative_to_file(file: Path, sources: Iterable[str]) -> list[str]:
    """The motions that a file names, whose relative paths start at that file's folder."""
    return [
        source if is_name(source, file.parent) else str(file.parent / Path(source).expanduser()) for source in sources
    ]


def find_files(source: str | os.PathLike[str], suffixes: Collection[str]) -> list[Path]:
    if not os.fspath(source):
        raise ValueError("the path of the motions is empty")
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    pattern = str(Path(glob.escape(str(path)), "**", "*") if path.is_dir() else path)
    matches = sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207, Path.glob takes no absolute pattern
    if not matches and not path.is_dir():
        raise FileNotFoundError(f"no such file or folder of motions: {path}")
    found = [match for match in matches if match.suffix.lower() in suffixes and match.is_file()]
    if not found:
        raise FileNotFoundError(f"no motion files ({', '.join(suffixes)}) in {path}")
    return found
