"""From a caller's arguments to the plan of a run, new or resumed."""

import math
import os
import platform
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from typing import Any

from any2track_algos.algorithm import Algorithm
from any2track_algos.common.budget import Limit
from any2track_algos.common.mlp_policy import Mlp, MlpPolicy
from any2track_algos.common.run_folder import CHECKPOINT, Plan, RunFolder
from any2track_algos.common.settings import DeviceSettings, MethodSettings
from any2track_algos.plugins import find_algorithm
from any2track_algos.trained import load_policy
from any2track_envs.config import Config
from any2track_envs.core import check_terms
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.loading import MotionSource, load_motions
from any2track_envs.motion.sources import BUILTIN, is_name
from any2track_envs.presets import preset, short_name
from any2track_envs.validation import check_names

DEFAULT_MINUTES = 10
_RECORDED_PACKAGES = ("any2track", "gymnasium", "mujoco", "numba", "numpy", "torch")
TRACKERS_TASK = ("observations", "action_origin", "action_scale", "velocity_feedforward")


def plan_run(
    method: str, motions: MotionSource, given: dict[str, Any], stored: Plan | None
) -> tuple[Plan, list[Motion]]:
    """Check the arguments that were `given`, and load the motions.

    What is not given comes from the `stored` plan, if the run is resumed, or else from the defaults.
    Only the budget and the device of a stored plan may change.
    """
    given, kept = dict(given), stored.settings if stored else {}
    if "like" in given:
        given = _copied(RunFolder.find(given.pop("like")).read_plan(), method, given)
    found = find_algorithm(method, kept.get("optimizer") or given.get("optimizer"))
    limits = {name: given.pop(name) for name in Limit.model_fields if name in given}
    budget = Limit(**limits) if limits else stored.budget if stored else Limit(minutes=DEFAULT_MINUTES)
    env = short_name(given.pop("env", stored.env if stored else "Tracking"))
    seed, fps = given.pop("seed", stored.seed if stored else 0), given.pop("fps", stored.fps if stored else None)
    if stored and stored.method != method:
        raise ValueError(f"cannot resume with method={method!r}: the run has {stored.method!r}")
    config, settings = choose_settings(found, env, given, stored)
    if isinstance(settings, DeviceSettings) and settings.device == "cuda" and not _has_gpu():
        raise ValueError("device: torch finds no GPU; give --device cpu, or install a build of torch with CUDA")
    if stored and motions is None:
        if stored.motions is None:
            raise ValueError("this run was given its motions as objects; pass them again to resume it")
        motions = stored.motions
    clips = load_motions(motions, fps)
    if not stored:
        found(settings).check_motions(config, clips)
    versions = [stored.versions, *stored.resumed_with] if stored else []
    versions += [] if _versions() in versions else [_versions()]
    plan = Plan(
        method=method,
        settings=settings.model_dump(mode="json"),
        env=env,
        config=config,
        seed=seed,
        budget=budget,
        motions=_paths(motions),
        fps=fps,
        clips=[(clip.name, len(clip), abs(clip.qpos).mean()) for clip in clips],
        versions=versions[0],
        resumed_with=versions[1:],
    )
    if stored:
        _check_unchanged(stored, plan)
    return plan, clips


def _copied(model: Plan, method: str, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that would repeat the run of `model`, but for its motions and for those that are `given`."""
    if model.method != method:
        raise ValueError(f"like: that run's method is {model.method!r}, not {method!r}")
    if "env" in given:
        raise ValueError("like: that run's disturbances are all copied, so leave out env; change them one by one")
    copied = {"env": model.env, "seed": model.seed, **model.settings, **dict(model.config), "device": None}
    copied["observations"] = _chosen_observations(model)
    budget = {} if given.keys() & Limit.model_fields else dict(model.budget)
    return {name: value for name, value in (copied | budget).items() if value is not None} | given


def _chosen_observations(plan: Plan) -> tuple[str, ...]:
    """A run's terms, without those that its method appends."""
    added = find_algorithm(plan.method, may_import=False).added_observations
    return tuple(term for term in plan.config.observations if term not in added)


def choose_settings(
    found: type[Algorithm], env: str, given: dict[str, Any], stored: Plan | None = None
) -> tuple[Config, Any]:
    """The task and the algorithm's settings."""
    check_names("setting", given, [*Config.model_fields, *found.Settings.model_fields])
    inherited, defaults = {}, {}
    if "init" in given and issubclass(found.Settings, MethodSettings):
        if not found.takes_init:
            raise ValueError("init: this method has observations or actions of its own, which that tracker lacks")
        given["init"] = str((RunFolder(given["init"]) if stored else RunFolder.find(given["init"])).path.absolute())
        if not stored:
            inherited, defaults = _inherited(given["init"]), _learner_widths(given["init"], found)
    given = defaults | inherited | given
    changes = {name: given.pop(name) for name in Config.model_fields if name in given}
    config = (stored.config if stored else Config(**{**found.config, **preset(env)})).replace(**changes)
    values = (stored.settings if stored else {}) | given
    if issubclass(found.Settings, DeviceSettings):
        if values.get("device", "auto") == "auto":
            values["device"] = "cuda" if _has_gpu() else "cpu"
        values = (found.Settings.on_gpu if values["device"] == "cuda" else {}) | values
    settings = found.Settings(**values)
    for name, value in inherited.items():
        if (dict(config) | dict(settings))[name] != value:
            raise ValueError(f"{name} comes from the tracker in init, which has {value!r}; leave it out")
    if not stored or "observations" in changes:
        config = config.replace(observations=config.observations + found.added_observations)
    check_terms(config)
    found(settings).check(config)
    return config, settings


def _has_gpu() -> bool:
    import torch  # slow, and an algorithm of another framework does without it

    return torch.cuda.is_available()


def _inherited(init: str) -> dict[str, Any]:
    """The settings that a run must share with the tracker that it starts from."""
    tracker, plan = load_tracker(init), RunFolder(init).read_plan()
    inherited = {name: getattr(plan.config, name) for name in TRACKERS_TASK}
    inherited["observations"] = _chosen_observations(plan)
    inherited["policy_widths"] = tuple(len(bias) for bias in tracker.biases[:-1])
    if plan.settings.get("mirrored") is False:
        inherited["mirrored"] = False
    return inherited


def _learner_widths(init: str, found: type[Algorithm]) -> dict[str, Any]:
    """`bptt` takes over a world model and a critic of its own sizes only, and its defaults differ between devices."""
    run, names = RunFolder(init), {"model_widths", "critic_widths"}
    theirs = run.read_plan().settings
    has_them = run.has(CHECKPOINT) and names <= theirs.keys() & found.Settings.model_fields
    return {name: theirs[name] for name in names if has_them}


def load_tracker(run: str) -> Mlp:
    """The network that `init` names."""
    policy = load_policy(run).policy
    if isinstance(policy, MlpPolicy):
        return policy.network
    if getattr(getattr(policy, "method", None), "has_frozen_base", False):
        return policy.method.tracker.to_plain()
    raise ValueError(f"init: {run} is no plain tracker; give a run of ppo or bptt, or of any2track for its base")


def _paths(motions: MotionSource) -> list[str] | None:
    parts = motions if isinstance(motions, list | tuple) else [BUILTIN if motions is None else motions]
    if not all(isinstance(part, str | os.PathLike) for part in parts):
        return None
    return [str(part) if is_name(part) else str(Path(str(part)).expanduser().absolute()) for part in parts]


def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _RECORDED_PACKAGES}}


def _check_unchanged(stored: Plan, plan: Plan) -> None:
    for theirs, ours in zip_longest(stored.clips, plan.clips, fillvalue=("", 0, 0.0)):
        if theirs[:2] != ours[:2] or not math.isclose(theirs[2], ours[2], rel_tol=1e-9):  # machines round differently
            raise ValueError(f"a run cannot go on with other motions: these differ at {theirs[0] or ours[0]!r}")
    old, new = ({"env": p.env, "seed": p.seed, **p.settings, **dict(p.config)} for p in (stored, plan))
    for name, value in old.items():
        if new.get(name) != value and name != "device":
            raise ValueError(f"cannot resume with {name}={new.get(name)!r}: the run has {value!r}")
