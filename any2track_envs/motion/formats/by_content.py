"""Telling the formats apart: the suffix says what kind of file it is, and its keys say whose."""

from collections.abc import Callable, Iterable
from pathlib import Path

from any2track_envs.motion.containers.arrays import open_npz, read_npy
from any2track_envs.motion.containers.pickled import read_pickle
from any2track_envs.motion.containers.table import read_table
from any2track_envs.motion.formats import amass_g1, asap, beyondmimic, bones_seed, gmr, lafan1_csv, locomujoco, native
from any2track_envs.motion.recording import Recording, UnknownFormatError


def _read_csv(path: Path) -> list[Recording]:
    header, table = read_table(path)
    return [(bones_seed if bones_seed.KEY in map(str.lower, header) else lafan1_csv).read(header, table)]


def _read_npz(path: Path) -> list[Recording]:
    with open_npz(path) as arrays:
        for module in (native, beyondmimic, amass_g1, locomujoco):
            if module.KEY in arrays:
                return module.read(arrays)
        if "poses" in arrays and "trans" in arrays:
            raise ValueError("this is a human's motion (SMPL), not a G1's; it needs `any2track motions retarget` first")
        raise _unknown(arrays)


def _read_pkl(path: Path) -> list[Recording]:
    values = read_pickle(path)
    if gmr.KEY in values:
        return [gmr.read(values)]
    if any(isinstance(clip, dict) and asap.KEY in clip for clip in values.values()):
        return asap.read(values)
    raise _unknown(values)


def _unknown(keys: Iterable[str]) -> ValueError:
    return UnknownFormatError(f"no known motion format has these entries: {', '.join(keys)[:200] or '(none)'}")


READERS: dict[str, Callable[[Path], list[Recording]]] = {
    ".csv": _read_csv,
    ".npy": lambda path: [amass_g1.read_array(read_npy(path))],
    ".npz": _read_npz,
    ".pkl": _read_pkl,
}
