"""Where converted clips go: one file, a pack, or a folder that mirrors the sources'."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

from any2track_algos.cli.flags import check_unwritten
from any2track_algos.cli.motions.folder_layout import FolderLayout
from any2track_envs.motion import pack
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.conventions import LAFAN1_FPS, rate_in_name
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
        self._sources = {source.resolve() for source in sources}
        self._suffix = self.path.suffix.lower()
        if self._suffix in _FILES:
            self._check_no_source(self.path)
            check_unwritten(self.path, self._overwrite)
        if self._suffix in CLIP_SUFFIXES and len(sources) > 1:
            raise ValueError(
                f"{self.path} holds one clip; for {len(sources)} files give a folder or a {pack.SUFFIX} file"
            )
        if self._csv and self._suffix in (pack.SUFFIX, ".npz"):
            raise ValueError(f"--csv contradicts {self.path}")
        if self._suffix[1:].isalpha() and self._suffix not in _FILES and not self.path.is_dir():
            raise ValueError(f"cannot write {self._suffix} files; OUT is a folder, or ends in {', '.join(_FILES)}")
        folders = [path for source in arguments.sources if (path := Path(source).expanduser()).is_dir()]
        for folder in folders:
            if self.path.resolve().is_relative_to(folder.resolve()):
                raise ValueError(f"{self.path} is within one of the sources, which would then hold each clip twice")
        self._layout = None if self._suffix in _FILES else FolderLayout(self.path, sources, folders, self._csv)
        # So the same command goes on after an interruption.
        kept = self._layout if not self._overwrite else None
        self.unwritten = [source for source in dict.fromkeys(sources) if not (kept and kept.of_file(source).exists())]
        if done := len({*sources}) - len(self.unwritten):
            print(f"Left as they are, since {self.path} already has them: {done} files. --overwrite redoes them.")

    def write(self, clips: Iterable[tuple[Path, Motion]]) -> None:
        """Each clip comes with its source."""
        durations = []

        def counted(motion: Motion) -> Motion:
            durations.append(motion.duration)
            return motion

        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self._layout:
            for source, motion in clips:
                self._check_no_source(path := self._layout.of_clip(source, motion.name))
                if path.exists() and not self._overwrite:
                    print(f"Left as it is: {path}. --overwrite redoes it.")
                else:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    save_motion(path, counted(motion))
        elif self._suffix == pack.SUFFIX:
            save_pack(self.path, (counted(motion) for _, motion in clips))
        else:
            if len(motions := [motion for _, motion in clips]) != 1:
                raise ValueError(f"{self.path} holds one clip, and there are {len(motions)}")
            save_motion(self.path, counted(motions[0]))
            if self._suffix == ".csv" and not rate_in_name(self.path.stem):
                print(f"Its name does not say that it has {LAFAN1_FPS} fps, so read it with --fps {LAFAN1_FPS}.")
        print(f"Clips written to {self.path}: {len(durations)}, lasting {sum(durations) / 60:.1f} minutes.")

    def _check_no_source(self, path: Path) -> None:
        if path.resolve() in self._sources:
            raise FileExistsError(f"{path} is one of the sources, which are never changed; choose another OUT")
