"""The paper's figures for the rows and columns that a matrix shares with its Table V."""

import tomllib
from typing import Any

from any2track_algos.conditions import HEADLINE_METRICS
from any2track_algos.matrix.plan import MatrixPlan
from any2track_algos.matrix.spec import PAPER_TABLE

SOURCE = 'Table V of "Track Any Motions under Any Disturbances" (arXiv 2509.13833)'
_DIFFERENCES = (
    "The paper trained with PPO on 8 GPUs, for billions of steps, on LAFAN1. It reports no seeds and no intervals.",
    "Its protocol is unpublished. The trials, the rule for failure and the frame of the errors here are inferred.",
    "Push has the pushes that it trains with. Those that it tests with must be harder, so do not compare that column.",
    "The robot's model, the baselines' networks and the default task are this project's own.",
)


def paper_beside(plan: MatrixPlan) -> dict[str, Any] | None:
    """A row is matched by its name, and a column by being one of the four environments, unchanged."""
    table = tomllib.loads(PAPER_TABLE.read_text())
    columns = {name: given["env"] for name, given in plan.matrix.conditions.items() if len(given) == 1}
    scores = {
        row: {
            name: dict(zip(HEADLINE_METRICS, table[row][env], strict=True))
            for name, env in columns.items()
            if env in table[row]
        }
        for row in plan.rows
        if row in table
    }
    return {"source": SOURCE, "differences": list(_DIFFERENCES), "scores": scores} if any(scores.values()) else None
