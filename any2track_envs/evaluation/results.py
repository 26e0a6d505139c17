"""From trials to scores with 95% intervals."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from any2track_envs.evaluation.metrics import ERRORS

FORMAT_VERSION = 1
_Z_95 = 1.959964

Interval = tuple[float, float]


@dataclass(frozen=True)
class TrialResult:
    clip: str
    category: str
    frame: int
    success: bool
    steps: int  # before a failure
    error_sums: dict[str, float]  # in m
    error_counts: dict[str, int]


@dataclass(frozen=True)
class Scores:
    """`sr` is in %, `mpjve` in mm per frame and the other errors in mm. An error with no step to measure is None."""

    trials: int
    sr: float
    mpjpe: float | None
    mpjve: float | None
    mpjpe_root: float | None
    mpjpe_global: float | None
    drift: float | None
    intervals: dict[str, Interval | None]

    @classmethod
    def of(cls, results: list[TrialResult]) -> Self:
        successes = sum(result.success for result in results)
        errors, intervals = {}, dict[str, Interval | None](sr=wilson_interval(successes, len(results)))
        for name in ERRORS:
            sums = 1000 * np.array([result.error_sums[name] for result in results])
            errors[name], intervals[name] = _pooled_mean(sums, np.array([r.error_counts[name] for r in results]))
        return cls(len(results), 100 * successes / len(results), **errors, intervals=intervals)


class Evaluation:
    """The scores over all trials, as attributes (`sr`, `mpjpe`, ...), and `by_category`, and each trial's `results`."""

    def __init__(self, results: list[TrialResult], protocol: dict[str, Any]) -> None:
        self.results, self.protocol = results, protocol
        self.scores = Scores.of(results)
        groups: dict[str, list[TrialResult]] = {}
        for result in results:
            groups.setdefault(result.category, []).append(result)
        self.by_category = {name: Scores.of(groups[name]) for name in sorted(groups)}

    def __getattr__(self, name: str) -> Any:
        if name not in Scores.__dataclass_fields__:
            raise AttributeError(f"'Evaluation' object has no attribute {name!r}")
        return getattr(self.scores, name)

    def __repr__(self) -> str:
        shown = [f"{name}={value:.2f}" for name in ("sr", *ERRORS) if (value := getattr(self, name)) is not None]
        return f"Evaluation(trials={self.trials}, {', '.join(shown)})"

    def to_dict(self) -> dict[str, Any]:
        """The protocol and the scores, ready for JSON."""
        by_category = {name: asdict(scores) for name, scores in self.by_category.items()}
        return {"format": FORMAT_VERSION, **asdict(self.scores), "by_category": by_category, "protocol": self.protocol}


def wilson_interval(successes: float, trials: int) -> Interval:
    """Wilson's interval, in %: unlike the normal one, it holds near 0 and 100."""
    centre = successes + _Z_95**2 / 2
    half = _Z_95 * (successes * (trials - successes) / trials + _Z_95**2 / 4) ** 0.5
    scale = 100 / (trials + _Z_95**2)
    return max(0.0, scale * (centre - half)), min(100.0, scale * (centre + half))


def _pooled_mean(sums: np.ndarray, counts: np.ndarray) -> tuple[float | None, Interval | None]:
    """The mean over all steps. Steps of one trial are not independent, so its interval treats trials as the samples."""
    measured = np.count_nonzero(counts)
    if not measured:
        return None, None
    mean = float(sums.sum() / counts.sum())
    if measured == 1:
        return mean, None
    half = float(_Z_95 * np.sqrt(((sums - mean * counts) ** 2).sum() * measured / (measured - 1)) / counts.sum())
    return mean, (max(0.0, mean - half), mean + half)
