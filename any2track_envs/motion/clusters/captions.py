"""The verbs that HumanML3D's annotators (Guo et al., CVPR 2022) used for AMASS's clips."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

_AMASS_NAME = re.compile(r"(.*?)_(?:poses|stageii)(?![a-z])")
_WORD = re.compile(r"[a-z0-9]+")
_VERB = re.compile(r"(?<![^ #])([a-z]+)/VERB")
# These say that there is a caption, not what the body does.
_EMPTY_VERBS = {"appear", "be", "begin", "continue", "do", "have", "make", "perform", "seem", "start", "take", "use"}
_MAX_CAPTION_BYTES = 2**16

_Index = dict[tuple[str, ...], list[tuple[set[str], str]]]  # by a name's words: its folders' words, and a caption file


def verbs_by_clip(folder: Path, names: Iterable[str]) -> dict[str, Counter[str]]:
    """For those of the clips that have a caption. Files of one name, such as two subjects' takes, share theirs."""
    files, texts, found = _caption_files(folder / "index.csv"), _texts(folder), {}
    for name in names:
        verbs = Counter[str]()
        for file in _files_of(name, files):
            if (texts / file).is_file():
                with (texts / file).open("rb") as stream:
                    verbs.update(_VERB.findall(stream.read(_MAX_CAPTION_BYTES).decode(errors="replace")))
        if telling := {verb: count for verb, count in verbs.items() if verb not in _EMPTY_VERBS}:
            found[name] = Counter(telling)
    return found


def _files_of(name: str, index: _Index) -> list[str]:
    """A converter may have put words before AMASS's name. One of them must then be from the file's folders."""
    words = _words(name)
    for first in range(len(words)):
        added = {word for word in words[:first] if word.isalpha()}
        if files := [file for folders, file in index.get(words[first:], ()) if not first or added & folders]:
            return files
    return []


def _words(name: str) -> tuple[str, ...]:
    """Of an AMASS file's name, without its ending; none for another name."""
    return tuple(_WORD.findall(match[1])) if (match := _AMASS_NAME.match(name.lower())) else ()


def _caption_files(index: Path) -> _Index:
    if not index.is_file():
        raise FileNotFoundError(f"{index.parent} has no index.csv; give the folder of HumanML3D's repository")
    files: _Index = {}
    with index.open(encoding="utf-8-sig", newline="") as stream:
        rows = csv.DictReader(stream, restval="")
        if not {"source_path", "new_name"} <= {*(rows.fieldnames or ())}:
            raise ValueError(f"{index}: expected HumanML3D's comma-separated columns source_path and new_name")
        for row in rows:
            source = Path(row["source_path"].lower())
            folders = set(_WORD.findall(str(source.parent)))
            files.setdefault(_words(source.name), []).append((folders, f"{Path(row['new_name']).stem}.txt"))
    return files


def _texts(folder: Path) -> Path | zipfile.Path:
    for parent in (folder, folder / "HumanML3D"):
        if (parent / "texts").is_dir():
            return parent / "texts"
        if zipfile.is_zipfile(parent / "texts.zip"):
            return zipfile.Path(parent / "texts.zip", "texts/")
    raise FileNotFoundError(f"{folder} has no captions: expected texts/ or texts.zip, there or in HumanML3D/")
