"""Where converted clips go: one file, a pack, or a folder that mirrors the sources'."""

import argparse
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from any2track_envs.motion import pack
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.conventions import LAFAN1_FPS, name_with_rate, rate_in_name
from any2track_envs.motion.saving import CLIP_SUFFIXES, save_motion, save_pack

_FILES = (*CLIP_SUFFIXES, pack.SUFFIX)


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="IN", help="files, folders or globs")
    parser.add_argument("out", metavar="OUT", help=f"a folder, a clip's .npz or .csv, or a {pack.SUFFIX} file for all")
    parser.add_argument("--csv", action="store_true", help="fill a folder with LAFAN1's CSV in place of our .npz")
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist, but never a source")


class Output:
    def __init__(self, arguments: argparse.Namespace, sources: Sequence[Path]) -> None:
        self.path, self._csv, self._overwrite = Path(arguments.out).expanduser(), arguments.csv, arguments.overwrite
        self._root = Path(os.path.commonpath([os.path.abspath(source.parent) for source in sources]))  # noqa: PTH100
        self._sources, self._written = {source.resolve() for source in sources}, set[str]()
        self._suffix = self.path.suffix.lower()
        if self._suffix in _FILES:
            self._check_no_source(self.path)
            if self.path.exists() and not self._overwrite:
                raise FileExistsError(f"{self.path} exists; choose another OUT, or pass --overwrite")
        if self._suffix in CLIP_SUFFIXES and len(sources) > 1:
            raise ValueError(
                f"{self.path} holds one clip; for {len(sources)} files give a folder or a {pack.SUFFIX} file"
            )
        if self._csv and self._suffix in (pack.SUFFIX, ".npz"):
            raise ValueError(f"--csv contradicts {self.path}")
        if self._suffix[1:].isalpha() and self._suffix not in _FILES and not self.path.is_dir():
            raise ValueError(f"cannot write {self._suffix} files; OUT is a folder, or ends in {', '.join(_FILES)}")
        for folder in (Path(source).expanduser().resolve() for source in arguments.sources):
            if folder.is_dir() and self.path.resolve().is_relative_to(folder):
                raise ValueError(f"{self.path} is within one of the sources, which would then hold each clip twice")
        # So the same command goes on after an interruption. Of walk.csv and walk.pkl, either may have been reached.
        namesakes = Counter(self._path_of(source, source.stem.lower()) for source in sources)
        self.unwritten = [
            source
            for source in sources
            if self._overwrite or namesakes[self._path_of(source, source.stem.lower())] > 1 or not self._has(source)
        ]
        if done := len(sources) - len(self.unwritten):
            print(f"Left as they are, since {self.path} already has them: {done} files. --overwrite redoes them.")

    def write(self, clips: Iterable[tuple[Path, Motion]]) -> None:
        """Each clip comes with its source."""
        durations = []

        def counted(motion: Motion) -> Motion:
            durations.append(motion.duration)
            return motion

        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self._suffix == pack.SUFFIX:
            save_pack(self.path, (counted(motion) for _, motion in clips))
        elif self._suffix in CLIP_SUFFIXES:
            if len(motions := [motion for _, motion in clips]) != 1:
                raise ValueError(f"{self.path} holds one clip, and there are {len(motions)}")
            save_motion(self.path, counted(motions[0]))
            if self._suffix == ".csv" and not rate_in_name(self.path.stem):
                print(f"Its name does not say that it has {LAFAN1_FPS} fps, so read it with --fps {LAFAN1_FPS}.")
        else:
            for source, motion in clips:
                if (path := self._place(source, motion)).exists() and not self._overwrite:
                    print(f"Left as it is: {path}. --overwrite redoes it.")
                else:
                    save_motion(path, counted(motion))
        print(f"Clips written to {self.path}: {len(durations)}, lasting {sum(durations) / 60:.1f} minutes.")

    def _has(self, source: Path) -> bool:
        return self._suffix not in _FILES and self._path_of(source, source.stem).exists()

    def _path_of(self, source: Path, clip: str) -> Path:
        name = re.sub(r'^\.|[\x00-\x1f/\\:*?"<>|]', "_", clip)[:200]  # a file may have given it any name
        name = f"{name_with_rate(name, LAFAN1_FPS)}.csv" if self._csv else f"{name}.npz"
        return self.path / os.path.relpath(source.parent, self._root) / name

    def _place(self, source: Path, motion: Motion) -> Path:
        path, copies = self._path_of(source, motion.name), 1
        while str(path).lower() in self._written:  # as from walk.csv and walk.pkl
            path = self._path_of(source, f"{motion.name[:190]}_{(copies := copies + 1)}")
        self._check_no_source(path)
        self._written.add(str(path).lower())
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _check_no_source(self, path: Path) -> None:
        if path.resolve() in self._sources:
            raise FileExistsError(f"{path} is one of the sources, which are never changed; choose another OUT")
