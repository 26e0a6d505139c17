"""Means over seeds and trials, with uncertainty from both. Every array is (seeds, trials).

All seeds meet the same trials, so the two are crossed random effects, and neither can be pooled into the other.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from any2track_envs.evaluation.results import wilson_interval

LEVEL = 0.05


class Estimate(NamedTuple):
    mean: float
    low: float | None = None  # of the 95% interval, which a single trial does not have
    high: float | None = None
    p: float | None = None  # two-sided, against a mean of 0


def linearised(sums: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
    """Values whose mean over trials is a seed's mean over steps, and whose spread is that mean's (the delta method)."""
    steps = counts.mean(axis=1, keepdims=True)
    if not steps.all():
        return None
    means = sums.mean(axis=1, keepdims=True) / steps
    return means + (sums - means * counts) / steps


def estimate(values: np.ndarray) -> Estimate:
    """A t interval from the two-way analysis of variance. One seed gives the uncertainty of the trials alone."""
    (seeds, trials), mean = values.shape, float(values.mean())
    if trials == 1:
        return Estimate(mean)
    by_seed, by_trial = values.mean(axis=1), values.mean(axis=0)
    parts = [(by_trial.var(ddof=1) / trials, trials - 1)]  # of the mean's variance, with their degrees of freedom
    if seeds > 1:
        freedom = (seeds - 1) * (trials - 1)
        residual = ((values - by_seed[:, None] - by_trial + mean) ** 2).sum() / freedom / values.size
        # Both means hold the residual's share. It counts once, and it counts even where they show less by chance.
        of_seeds = max((by_seed.var(ddof=1) / seeds, seeds - 1), (residual, freedom))
        parts = [of_seeds, (max(parts[0][0] - residual, 0), trials - 1)]
    variance = sum(part for part, _ in parts)
    if variance < 1e-20:
        return Estimate(mean, mean, mean, float(abs(mean) < 1e-9))
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)  # Satterthwaite's
    half = float(stats.t.isf(LEVEL / 2, freedom) * variance**0.5)
    return Estimate(mean, mean - half, mean + half, float(2 * stats.t.sf(abs(mean) / variance**0.5, freedom)))


def estimate_rate(percents: np.ndarray) -> Estimate:
    """Of values that are 0 or 100. Near either end they show little spread, so it is never narrower than Wilson's."""
    mean, low, high, _ = estimate(percents)
    least, most = wilson_interval(mean / 100 * percents.shape[1], percents.shape[1])
    if low is None or high is None:
        return Estimate(mean, least, most)
    return Estimate(mean, max(min(low, least), 0), min(max(high, most), 100))


def significant(p_values: list[float]) -> list[bool]:
    """Among so many pairs some differ by chance, so the false discovery rate is held to `LEVEL`."""
    return (stats.false_discovery_control(p_values) < LEVEL).tolist() if p_values else []
