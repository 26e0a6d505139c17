"""Flags that commands share, and a flag for every field of a group of settings."""

import argparse
import json
import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from any2track_algos.plugins import import_plugin
from any2track_envs.config import UNDISTURBING, Config
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.library import find_clip
from any2track_envs.presets import PRESETS
from any2track_envs.validation import Settings, check_names

WHOLE = (0, math.inf)


class _Import(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        import_plugin(values)


def add_import_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--import", action=_Import, metavar="MODULE", help="a module with your own methods or terms")


def add_motion_flags(parser: argparse.ArgumentParser, default: str = "built-in clips") -> None:
    parser.add_argument(
        "--motions", nargs="+", metavar="PATH", help=f"files, folders, globs or lafan1 (default: {default})"
    )
    parser.add_argument("--fps", type=float, help="frame rate of motion files that do not state theirs")


def add_clip_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clip", metavar="NAME", help="which of the motions, by name or by index from 0")
    parser.add_argument("--trim", nargs=2, type=float, default=WHOLE, metavar=("START", "END"), help="that clip, in s")


def chosen_clip(motions: Sequence[Motion], name: str | None) -> int:
    """By its name or its index; by default, the first."""
    names = [motion.name for motion in motions]
    return 0 if name is None else find_clip(names, int(name) if name.isdecimal() and name not in names else name)


def check_unwritten(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or pass --overwrite")


def add_world_flags(parser: argparse.ArgumentParser) -> None:
    parser.argument_default = argparse.SUPPRESS  # what is not given is left to the function that is called
    add_motion_flags(parser)
    parser.add_argument("--env", help=f"one of {', '.join(PRESETS)} (default: Tracking)")
    parser.add_argument("--seed", type=int, help="(default: 0)")
    add_import_flag(parser)


def add_trial_flags(parser: argparse.ArgumentParser) -> None:
    add_world_flags(parser)
    title = "disturbances, whose defaults --env changes"
    add_settings_flags(parser, title, Config, {"terrain_seed": "seed + 1"}, UNDISTURBING)


def add_settings_flags(
    parser: argparse.ArgumentParser,
    title: str,
    settings: type[Settings],
    defaults: Mapping[str, Any] | None = None,
    omit: Collection[str] = (),
) -> None:
    """Values stay text: the settings convert and check them."""
    group = parser.add_argument_group(title)
    for name, field in settings.model_fields.items():
        if name in omit:
            continue
        shape: dict[str, Any] = {"metavar": "X"}
        if get_origin(field.annotation) is tuple:
            is_range = ... not in get_args(field.annotation)
            shape = {"nargs": 2, "metavar": ("LOW", "HIGH")} if is_range else {"nargs": "+", "metavar": "X"}
        elif get_origin(field.annotation) is dict:
            shape = {"metavar": "JSON", "type": json.loads}
        default = (defaults or {}).get(name, field.default)
        shown = " ".join(map(str, default)) if isinstance(default, tuple | dict) else default
        text = f"{field.description or ''} (default: {shown})".replace("%", "%%")
        group.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=text, **shape)


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> dict[str, Any]:
    """The arguments that were given. An unknown flag's error suggests the likely one."""
    arguments, unknown = parser.parse_known_args(words)
    flags = [word.split("=")[0] for word in unknown if word.startswith("--")]
    check_names("setting", flags, parser._option_string_actions)
    if unknown:
        parser.error(f"unexpected argument {unknown[0]!r}")
    return vars(arguments)
