"""The project's own format: an npz with `any2track_motion` (the format's version), `fps` and `qpos`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from any2track_envs.motion.clip import Motion

VERSION = 1
_VERSION_KEY = "any2track_motion"
_MAX_UNPACKED_BYTES = 2**30


def read(path: Path, fps: float | None) -> Motion:
    """The file states its own rate, so `fps` is not used."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError("it unpacks to more than the limit of 1 GiB")
        with np.load(path, allow_pickle=False) as arrays:
            if _VERSION_KEY not in arrays:
                raise ValueError(f"not an Any2Track motion: it has no {_VERSION_KEY!r} entry")
            if (version := arrays[_VERSION_KEY].item()) != VERSION:
                raise ValueError(f"motion format {version!r} is unknown to this release, which reads {VERSION}")
            return Motion(arrays["qpos"], arrays["fps"].item(), name=path.stem)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, MemoryError) as error:
        raise ValueError(f"damaged npz file: {error}") from None


def write(path: Path, motion: Motion) -> None:
    with path.open("wb") as file:
        np.savez_compressed(file, any2track_motion=VERSION, fps=motion.fps, qpos=motion.qpos)
