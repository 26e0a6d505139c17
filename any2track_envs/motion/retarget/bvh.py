"""Biovision's BVH: a tree of joints in text, then a line of channels for each frame."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from any2track_envs.motion.containers.table import read_text
from any2track_envs.motion.retarget.skeleton import Skeleton

_SECTIONS = re.compile(r"HIERARCHY(.*?)\bMOTION\s+Frames:\s*(\d+)\s+Frame\s+Time:\s*(\S+)", re.DOTALL | re.IGNORECASE)
_CHANNEL = re.compile(r"[xyz](position|rotation)")
_MAX_JOINT_FRAMES = 20_000_000
_LEAST_SECONDS = 1e-4


class _Joint(NamedTuple):
    name: str
    parent: int
    offset: list[float]
    channels: list[str]


def read(path: Path) -> Skeleton:
    text = read_text(path)
    if not (sections := _SECTIONS.match(text, max(text[:4096].upper().find("HIERARCHY"), 0))):
        raise ValueError("not a BVH file: expected HIERARCHY, then MOTION with Frames and Frame Time")
    joints, frames, seconds = _joints(iter(sections[1].split())), int(sections[2]), float(sections[3])
    if not (_LEAST_SECONDS <= seconds <= 1 and 2 <= frames <= _MAX_JOINT_FRAMES / len(joints)):
        limit = f"at least 2 frames and at most {_MAX_JOINT_FRAMES // len(joints):,}"
        raise ValueError(f"it has {frames} frames of {seconds:g} s; expected a positive time of at most 1 s, {limit}")
    table, width = np.loadtxt(text[sections.end() :].splitlines(), ndmin=2), sum(len(j.channels) for j in joints)
    if table.shape != (frames, width):
        raise ValueError(f"it announces {frames} frames of {width} values, and has {len(table)} of {table.shape[1]}")
    if not np.isfinite(table).all():
        raise ValueError(f"frame {np.argwhere(~np.isfinite(table))[0, 0]} holds a NaN or an infinity")
    offsets = np.tile(np.array([joint.offset for joint in joints]), (frames, 1, 1))
    turns, columns = np.tile(np.eye(3), (frames, len(joints), 1, 1)), iter(table.T)
    for i, joint in enumerate(joints):
        for channel, values in zip(joint.channels, columns, strict=False):
            if channel.endswith("position"):
                offsets[:, i, "xyz".index(channel[0])] = values
            else:
                turns[:, i] @= Rotation.from_euler(channel[0], values[:, None], degrees=True).as_matrix()
    fps = round(1 / seconds) if abs(1 / seconds / max(round(1 / seconds), 1) - 1) < 5e-4 else 1 / seconds  # as 0.033333
    return Skeleton.from_local([j.name for j in joints], [j.parent for j in joints], offsets, turns, fps, "y")


def _joints(words: Iterator[str]) -> list[_Joint]:
    joints: list[_Joint] = []
    inside: list[int] = []
    for word in words:
        keyword = word.upper()
        if keyword in ("JOINT", "END") if inside else keyword == "ROOT" and not joints:
            name = " ".join(iter(lambda: next(words, "{"), "{"))
            joints.append(_Joint(name if keyword != "END" else "(end)", inside[-1] if inside else -1, [], []))
            inside.append(len(joints) - 1)
        elif inside and keyword == "OFFSET":
            joints[inside[-1]].offset.extend(map(float, islice(words, 3)))
        elif inside and keyword == "CHANNELS":
            joints[inside[-1]].channels.extend(map(str.lower, islice(words, int(next(words, "0")))))
        elif inside and word == "}":
            inside.pop()
        else:
            raise ValueError(f"unexpected {word[:30]!r} in the hierarchy")
    if inside or not joints:
        raise ValueError("the hierarchy is cut off")
    for joint in joints:
        if (
            len(joint.offset) != 3
            or not np.isfinite(joint.offset).all()
            or not all(map(_CHANNEL.fullmatch, joint.channels))
        ):
            raise ValueError(f"{joint.name} needs one OFFSET of 3 values, and channels like Xposition and Zrotation")
    return joints
