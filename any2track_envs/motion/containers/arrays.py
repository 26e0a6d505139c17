"""NumPy's own files, and checked access to the named values of any file."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from any2track_envs.motion.recording import UnknownFormatError

MAX_UNPACKED_BYTES = 2**30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, TokenError, NotImplementedError, RuntimeError)


@contextmanager
def open_npz(path: Path) -> Iterator[Mapping[str, Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError("it unpacks to more than the limit of 1 GiB")
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except _DAMAGE as error:
        raise ValueError(f"damaged npz file: {error}") from None


def read_npy(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except _DAMAGE as error:
        raise ValueError(f"damaged npy file: {error}") from None
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise UnknownFormatError("it holds pickled objects, which are not read; a motion is (frames, 36)") from None


def numbers(values: Mapping[str, Any], key: str, *shape: int | tuple[int, ...] | None) -> np.ndarray:
    """Each length of `shape` is a number, a choice of numbers, or None for any."""
    if key not in values:
        raise ValueError(f"it has no {key!r}")
    array = values[key]
    if not (isinstance(array, np.ndarray) and array.dtype.kind in "iuf"):
        raise ValueError(f"{key} must be an array of numbers, got {getattr(array, 'dtype', type(array).__name__)}")
    fits = (wanted is None or length in np.ravel(wanted) for length, wanted in zip(array.shape, shape, strict=False))
    if array.ndim != len(shape) or not all(fits):
        expected = ", ".join("any" if wanted is None else " or ".join(map(str, np.ravel(wanted))) for wanted in shape)
        raise ValueError(f"{key} has shape {array.shape}; expected ({expected})")
    return array.astype(float)


def number(values: Mapping[str, Any], key: str) -> float | None:
    """None if the file has none."""
    value = _unless_pickled(values, key)
    if value is None:
        return None
    if not (
        isinstance(value, int | float | np.ndarray) and np.size(value) == 1 and np.asarray(value).dtype.kind in "iuf"
    ):
        raise ValueError(f"{key} must be one number")
    return float(np.asarray(value).item())


def names(values: Mapping[str, Any], key: str) -> list[str] | None:
    """None if the file has none, or only as pickled objects."""
    value = _unless_pickled(values, key)
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return list(value)
    return value.astype(str).ravel().tolist() if isinstance(value, np.ndarray) and value.dtype.kind in "SU" else None


def _unless_pickled(values: Mapping[str, Any], key: str) -> Any:
    try:
        return values.get(key)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        return None
