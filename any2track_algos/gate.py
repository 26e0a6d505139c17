"""A policy's recorded scores on fixed trials, and whether new ones are worse."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from any2track_algos.common.storage import read_json, write_json
from any2track_algos.conditions import HEADLINE_METRICS, TABLE_V_CONDITIONS, Condition, checked_conditions
from any2track_envs.evaluation.run import MAX_TRIALS, evaluate
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.loading import fingerprint
from any2track_envs.motion.sources import BUILTIN, is_name, relative_to_file
from any2track_envs.presets import preset
from any2track_envs.validation import Settings, within

FORMAT_VERSION = 1


def varied(env: str) -> Condition:
    """An environment in which no two trials are alike.

    Without noise, all trials of a short clip are one trial, and rounding could tip them together. And such a clip
    would end before its first push.
    """
    return {"env": env, "sensor_noise": 0.5} | ({"push_interval": [1, 3]} if "push_speed" in preset(env) else {})


_FIRST_CONDITIONS = {env: varied(env) for env in TABLE_V_CONDITIONS}


class Tolerance(Settings):
    """How much worse a score may be."""

    sr_points: NonNegativeFloat = 5
    mpjpe_percent: NonNegativeFloat = 10
    mpjve_percent: NonNegativeFloat = 10

    def limit(self, metric: str, recorded: float) -> float:
        if metric == "sr":
            return recorded - self.sr_points
        return recorded * (1 + getattr(self, f"{metric}_percent") / 100)


class Recorded(Settings):
    sr: Annotated[float, Field(ge=0, le=100)]
    mpjpe: NonNegativeFloat | None  # None if every trial failed at its first step
    mpjve: NonNegativeFloat | None


class Finding(NamedTuple):
    condition: str
    metric: str
    recorded: float
    limit: float
    measured: float | None

    @property
    def is_worse(self) -> bool:
        if self.measured is None:
            return True
        return self.measured < self.limit - 1e-9 if self.metric == "sr" else self.measured > self.limit + 1e-9


class Baseline(Settings):
    motions: Annotated[tuple[str, ...], Field(min_length=1)] = (BUILTIN,)
    fps: PositiveFloat | None = None
    fingerprint: str = ""  # of what the scores were measured on
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 200
    seed: NonNegativeInt = 0
    conditions: Annotated[dict[str, Condition], Field(min_length=1)] = _FIRST_CONDITIONS
    tolerance: Tolerance = Tolerance()
    scores: dict[str, Recorded] = Field(default={})

    @classmethod
    def read(cls, path: Path) -> Self:
        baseline = read_json(path, FORMAT_VERSION, cls)
        with within(path):
            conditions = checked_conditions(baseline.conditions)
        return baseline.replace(motions=relative_to_file(path, baseline.motions), conditions=conditions)

    def write(self, path: Path) -> None:
        """Motions are stored relative to the file, so that it holds in any checkout."""
        relative = [
            source if is_name(source) else Path(os.path.relpath(Path(source).expanduser(), path.parent)).as_posix()
            for source in self.motions
        ]
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, FORMAT_VERSION, self.replace(motions=relative).model_dump(mode="json"))

    def fingerprint_with(self, motions: list[Motion]) -> str:
        trials = json.dumps([fingerprint(motions), self.trials, self.seed, self.conditions], sort_keys=True)
        return hashlib.sha256(trials.encode()).hexdigest()[:16]

    def measure(self, policy: Any, motions: list[Motion], progress: Callable[[float], None]) -> dict[str, Recorded]:
        scores: dict[str, Recorded] = {}

        def advance(share: float) -> None:
            progress((len(scores) + share) / len(self.conditions))

        for name, condition in self.conditions.items():
            found = evaluate(policy, motions, trials=self.trials, seed=self.seed, progress=advance, **condition)
            values = {metric: getattr(found, metric) for metric in HEADLINE_METRICS}
            scores[name] = Recorded(**{metric: value and round(value, 4) for metric, value in values.items()})
        return scores

    def compare(self, measured: dict[str, Recorded]) -> list[Finding]:
        return [
            Finding(name, metric, recorded, self.tolerance.limit(metric, recorded), getattr(measured[name], metric))
            for name in self.conditions
            for metric, recorded in self.scores[name]
            if recorded is not None
        ]
