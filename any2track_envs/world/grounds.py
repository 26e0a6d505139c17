"""Kinds of ground by name, as changes to a `Config`."""

from typing import Any

from any2track_envs.presets import PRESETS

_FLAT = {"terrain_height": 0, "terrain_shape": "noise", "ground_softness": 0}
GROUNDS: dict[str, dict[str, Any]] = {
    "Flat": _FLAT,
    "Rough": _FLAT | {"terrain_height": PRESETS["Terrain"]["terrain_height"]},
    "Boards and foam": {"terrain_height": 0.06, "terrain_shape": "boards", "ground_softness": 1},
}
