"""The verbs that HumanML3D's annotators (Guo et al., CVPR 2022) used for AMASS's clips."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

_AMASS_NAME = re.compile(r"(.*?)_(?:poses|stageii)(?![a-z])")
_VERB = re.compile(r"(?<![^ #])([a-z]+)/VERB")
# These say that there is a caption, not what the body does.
_EMPTY_VERBS = {"appear", "be", "begin", "continue", "do", "have", "make", "perform", "seem", "start", "take", "use"}
_MAX_CAPTION_BYTES = 2**16


def verbs_by_clip(folder: Path, names: Iterable[str]) -> dict[str, Counter[str]]:
    """For those of the clips that have a caption. Files of one name, such as two subjects' takes, share theirs."""
    files, texts, found = _caption_files(folder / "index.csv"), _texts(folder), {}
    for name in names:
        verbs = Counter[str]()
        for file in next((files[key] for key in _keys(name) if key in files), ()):
            if (texts / file).is_file():
                with (texts / file).open("rb") as stream:
                    verbs.update(_VERB.findall(stream.read(_MAX_CAPTION_BYTES).decode(errors="replace")))
        if telling := {verb: count for verb, count in verbs.items() if verb not in _EMPTY_VERBS}:
            found[name] = Counter(telling)
    return found


def _keys(name: str) -> Iterator[str]:
    """An AMASS file's name without its ending, then without each word in turn that a converter put before it."""
    if match := _AMASS_NAME.match(name.lower()):
        words = re.findall(r"[a-z0-9]+", match[1])
        yield from ("_".join(words[first:]) for first in range(len(words)))


def _caption_files(index: Path) -> dict[str, list[str]]:
    if not index.is_file():
        raise FileNotFoundError(f"{index.parent} has no index.csv; give the folder of HumanML3D's repository")
    files: dict[str, list[str]] = {}
    with index.open(encoding="utf-8-sig", newline="") as stream:
        rows = csv.DictReader(stream, restval="")
        if not {"source_path", "new_name"} <= {*(rows.fieldnames or ())}:
            raise ValueError(f"{index}: expected HumanML3D's comma-separated columns source_path and new_name")
        for row in rows:
            if key := next(_keys(Path(row["source_path"]).name), None):
                files.setdefault(key, []).append(f"{Path(row['new_name']).stem}.txt")
    return files


def _texts(folder: Path) -> Path | zipfile.Path:
    for parent in (folder, folder / "HumanML3D"):
        if (parent / "texts").is_dir():
            return parent / "texts"
        if zipfile.is_zipfile(parent / "texts.zip"):
            return zipfile.Path(parent / "texts.zip", "texts/")
    raise FileNotFoundError(f"{folder} has no captions: expected texts/ or texts.zip, there or in HumanML3D/")
