"""Finding an algorithm or a method, by its `any2track.algorithms` entry point or as `module:Class`."""

import inspect
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from any2track_algos.algorithm import Algorithm
from any2track_algos.common.settings import AlgorithmSettings
from any2track_envs.config import Config
from any2track_envs.registry import installed, load_plugin
from any2track_envs.validation import check_names

ENTRY_POINT_GROUP = "any2track.algorithms"
# A setting cannot have one of these names, since they all become arguments of one call.
_TAKEN = {"method", "motions", "fps", "env", "seed", "minutes", "steps", "out", "resume", "report", "started"}
_TAKEN |= {"like", "help"}


def method_names() -> list[str]:
    return sorted(installed(ENTRY_POINT_GROUP).names)


def method_name(method: str | type) -> str:
    """What a run records: a name, or `module:Class`."""
    if isinstance(method, str):
        return method
    if not isinstance(method, type):
        raise ValueError(f"a method is a name or a class, got {method!r}")
    path = f"{_script_name() if method.__module__ == '__main__' else method.__module__}:{method.__name__}"
    if getattr(sys.modules.get(method.__module__), method.__name__, None) is not method:
        raise ValueError(f"define {method.__name__} at the top level of a module, so that its runs can be loaded")
    return next((point.name for point in installed(ENTRY_POINT_GROUP) if point.value == path), path)


def _script_name() -> str:
    """The name by which another program would import the running script."""
    script = sys.modules["__main__"]
    return script.__spec__.name if script.__spec__ else Path(getattr(script, "__file__", None) or "__main__").stem


def import_plugin(module: str) -> ModuleType:
    """Import a module that the user named. It may lie in the working directory."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return import_module(module)
    except (Exception, SystemExit) as error:
        raise ValueError(f"the plug-in {module!r} failed to load: {type(error).__name__}: {error}") from error


def find_algorithm(name: str, optimizer: str | None = None, may_import: bool = True) -> type[Algorithm]:
    """A method is paired with `optimizer`, by default PPO.

    A name that comes from a file may not import anything that is not an installed entry point.
    """
    if ":" not in name:
        check_names("method", [name], method_names())
        return _as_algorithm(name, load_plugin(ENTRY_POINT_GROUP, name), optimizer)
    path, _, attribute = name.partition(":")
    module = sys.modules.get("__main__" if path == _script_name() else path)
    if not (module or may_import):
        raise ValueError(
            f"this run was trained by {name!r}, and opening a run imports nothing; "
            f"if you trust that module, import it first or pass --import {path}"
        )
    members = vars(module or import_plugin(path))
    if attribute not in members:
        raise ValueError(f"unknown method {name!r}: the module has no {attribute!r}")
    return _as_algorithm(name, members[attribute], optimizer)


def _as_algorithm(name: str, found: Any, optimizer: str | None) -> type[Algorithm]:
    if isinstance(found, type) and not issubclass(found, Algorithm):
        from any2track_algos.optimized import optimized  # torch, which an algorithm may not need

        found = optimized(found, optimizer or "ppo")
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise ValueError(f"unknown method {name!r}: it is no subclass of any2track_algos.Algorithm or Method")
    if inspect.isabstract(found):
        raise ValueError(f"the plug-in {name!r} lacks {' and '.join(sorted(found.__abstractmethods__))}")
    if not (isinstance(found.Settings, type) and issubclass(found.Settings, AlgorithmSettings)):
        raise ValueError(f"the Settings of the plug-in {name!r} must subclass Algorithm.Settings or Method.Settings")
    if taken := sorted(found.Settings.model_fields.keys() & {*_TAKEN, *Config.model_fields}):
        raise ValueError(f"the plug-in {name!r} has a setting {taken[0]!r}, a name that train already uses")
    return found
