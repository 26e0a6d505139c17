"""The paper's figures for the rows and columns that a matrix shares with one of its tables."""

import tomllib
from math import isfinite
from typing import Any

from any2track_algos.conditions import HEADLINE_METRICS
from any2track_algos.matrix.plan import MatrixPlan
from any2track_algos.matrix.spec import BENCHMARKS, PAPER_PREFIX
from any2track_envs.presets import PRESETS


def paper_beside(plan: MatrixPlan) -> dict[str, Any] | None:
    """A row is matched by its name, and a column by being one of the four environments, unchanged, or by its name."""
    table = tomllib.loads((BENCHMARKS / f"{PAPER_PREFIX}{plan.matrix.paper}.toml").read_text())
    about = table.pop("about")
    columns = {name: given["env"] for name, given in plan.matrix.conditions.items() if len(given) == 1}
    columns = {name: name for name in plan.matrix.conditions if name not in PRESETS} | columns
    scores = {
        row: {
            name: {
                metric: value
                for metric, value in zip(HEADLINE_METRICS, table[row][env], strict=True)
                if isfinite(value)
            }
            for name, env in columns.items()
            if env in table[row]
        }
        for row in plan.rows
        if row in table
    }
    return about | {"scores": scores} if any(scores.values()) else None
