"""Data sets that are known by name, and kept in Hugging Face's cache."""

from pathlib import Path
from typing import NamedTuple


class Dataset(NamedTuple):
    repository: str
    folder: str
    clips: int
    frames: int  # rows, in all of its files
    licence: str


DATASETS = {
    "lafan1": Dataset(
        "lvhaidong/LAFAN1_Retargeting_Dataset",
        "g1",
        clips=40,
        frames=264_705,
        licence="LAFAN1 is Ubisoft La Forge's, retargeted to the G1 by Unitree. Its licence is CC BY-NC-ND 4.0 "
        "(https://creativecommons.org/licenses/by-nc-nd/4.0/): credit it, make no commercial use of it, "
        "and share no altered version.",
    )
}


def fetch(name: str, again: bool = False) -> Path:
    """Download what is not yet in the cache, and check that all of it is there."""
    dataset, folder = DATASETS[name], _snapshot(name, force_download=again)
    rows = [len(path.read_bytes().splitlines()) for path in folder.glob("*.csv")]
    if (len(rows), sum(rows)) != (dataset.clips, dataset.frames):
        raise ValueError(
            f"{folder} has {len(rows)} clips of {sum(rows):,} frames, and {name} has {dataset.clips} of "
            f"{dataset.frames:,}; download it anew with --again"
        )
    return folder


def fetched(name: str) -> Path:
    """Its folder. This never uses the network."""
    try:
        if len(list((folder := _snapshot(name, local_files_only=True)).glob("*.csv"))) == DATASETS[name].clips:
            return folder
    except OSError:
        pass
    raise FileNotFoundError(f"{name} is neither a folder here nor downloaded; run: any2track motions fetch {name}")


def _snapshot(name: str, **options: bool) -> Path:
    from huggingface_hub import snapshot_download  # slow to import

    dataset = DATASETS[name]
    root = snapshot_download(
        dataset.repository, repo_type="dataset", allow_patterns=f"{dataset.folder}/*.csv", **options
    )  # type: ignore[call-overload]
    return Path(root, dataset.folder)
