"""The environment ids, each as its departure from the default `Config`. Ranges are the paper's Table III."""

from typing import Any

_TERRAIN = {"terrain_height": 0.3, "floor_friction": (0.3, 2.0)}
_PUSH = {"push_speed": (0.1, 1.0)}
_BODY = {"torso_mass": (-3.0, 6.0), "torso_com": 0.15, "joint_friction": (0.5, 2.0), "armature": (1.0, 1.05)}
_HARDWARE = {"joint_offset": 0.05, "sensor_noise": 1.0, "action_delay": (0.0, 0.02)}

PRESETS: dict[str, dict[str, Any]] = {
    "Tracking": {},
    "Terrain": _TERRAIN,
    "Push": _PUSH,
    "Payload": _BODY,
    "All": {**_TERRAIN, **_PUSH, **_BODY, **_HARDWARE},
}


def env_id(name: str) -> str:
    return f"Any2Track-G1-{name}-v0"


def short_name(env: str) -> str:
    """The key in `PRESETS` of an environment that is given by its short name or its full id, in any letter case."""
    for name in PRESETS:
        if str(env).lower() in (name.lower(), env_id(name).lower()):
            return name
    raise ValueError(f"unknown environment {env!r}; choose from {', '.join(PRESETS)}")


def preset(env: str) -> dict[str, Any]:
    return dict(PRESETS[short_name(env)])
