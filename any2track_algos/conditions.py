"""What a policy is scored under: an environment id and changes to its disturbances, as arguments of `evaluate`."""

from collections.abc import Mapping
from typing import Any

from any2track_envs.config import UNDISTURBING, Config, Task
from any2track_envs.core import check_terms
from any2track_envs.evaluation.run import trial_config
from any2track_envs.presets import PRESETS, short_name
from any2track_envs.validation import check_names, within

Condition = dict[str, Any]

TABLE_V_CONDITIONS: dict[str, Condition] = {env: {"env": env} for env in ("Tracking", "Terrain", "Push", "Payload")}
DISTURBANCE_SETTINGS = [name for name in Config.model_fields if name not in UNDISTURBING]
HEADLINE_METRICS = {"sr": "SR", "mpjpe": "MPJPE", "mpjve": "MPJVE"}


def checked_condition(name: str, given: Mapping[str, Any]) -> Condition:
    """Its `env` defaults to its name, if that is an environment's or if it gives nothing else."""
    is_named = not given or name.lower() in map(str.lower, PRESETS)
    condition = {**given, "env": short_name(given.get("env", name if is_named else "Tracking"))}
    check_names("setting", condition, ["env", *DISTURBANCE_SETTINGS])
    check_terms(world_of(condition))
    return condition


def checked_conditions(tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Condition]:
    conditions = {}
    for name, given in tables.items():
        with within(f"conditions.{name}"):
            conditions[name] = checked_condition(name, given)
    return conditions


def world_of(condition: Condition) -> Config:
    changes = dict(condition)
    return trial_config(changes.pop("env"), 0, Task(), changes)
