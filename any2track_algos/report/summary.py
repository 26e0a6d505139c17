"""Everything that a report shows, as the plain data of `results.json`."""

from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from any2track_algos.conditions import HEADLINE_METRICS
from any2track_algos.matrix.cell import RUN, Cell
from any2track_algos.matrix.plan import MatrixPlan, Row
from any2track_algos.matrix.split import Part
from any2track_algos.report.paper import paper_beside
from any2track_algos.report.statistics import estimate, estimate_rate, linearised, significant
from any2track_envs.evaluation.metrics import ERRORS

FORMAT_VERSION = 1
_LEAST_DIFFERENCE = 0.005  # two copies of one policy differ steadily by their rounding, which is no finding

Summary = dict[str, Any]


class Sample(NamedTuple):
    """One method in one condition. Arrays are (seeds, trials)."""

    metrics: dict[str, np.ndarray]  # without an error that some seed never measured
    categories: np.ndarray  # (trials,)
    oracle: bool


def summarise(name: str, plan: MatrixPlan, root: Path, failures: dict[Cell, str]) -> Summary:
    """A score needs all of its seeds: leaving out those that failed would flatter it."""
    matrix, methods = plan.matrix, {}
    samples = {
        title: {condition: _sample(cells, root) for condition, cells in row.scorings.items()}
        for title, row in plan.rows.items()
    }
    for title, row in plan.rows.items():
        methods[title] = _method(row, samples[title], root)
    return {
        "name": name,
        "matrix": matrix.model_dump(mode="json", exclude={"format", "motions"})
        | {"conditions": {name: condition for name, (condition, _) in plan.columns.items()}},
        "motions": _described(plan.trained),
        "held_out": plan.held_out and _described(plan.held_out),
        "base_share": plan.base_share,
        "methods": methods,
        "comparisons": [
            comparison
            for condition in plan.columns
            for metric in HEADLINE_METRICS
            for comparison in _comparisons({title: row[condition] for title, row in samples.items()}, condition, metric)
        ],
        "paper": paper_beside(plan),
        "failures": [{"cell": cell.title, "error": fault} for cell, fault in failures.items()],
    }


def _described(part: Part) -> dict[str, Any]:
    return {"clips": part.size, "seconds": part.seconds, "fingerprint": part.fingerprint}


def _sample(cells: list[Cell], root: Path) -> Sample | None:
    if not all(cell.is_done(root) for cell in cells):
        return None
    results = [cell.read_result(root) for cell in cells]
    seeds = [result["trials"] for result in results]
    metrics = {"sr": 100.0 * np.array([[trial["success"] for trial in trials] for trials in seeds])}
    for name in ERRORS:
        sums, counts = (
            np.array([[trial[key][name] for trial in trials] for trials in seeds])
            for key in ("error_sums", "error_counts")
        )
        if (values := linearised(1000 * sums, counts)) is not None:
            metrics[name] = values
    return Sample(metrics, np.array([trial["category"] for trial in seeds[0]]), results[0]["oracle"])


def _method(row: Row, samples: dict[str, Sample | None], root: Path) -> dict[str, Any]:
    scored = {condition: sample for condition, sample in samples.items() if sample}
    return {
        "method": row.trainings[0].method,
        "oracle": row.oracle or any(sample.oracle for sample in scored.values()),
        "from_base": row.trainings[0].parent is not None,
        "runs": [_run(cell, root) for cell in row.trainings if cell.is_done(root)],
        "scores": {
            condition: {metric: _score(metric, values) for metric, values in sample.metrics.items()}
            for condition, sample in scored.items()
        },
        "sr_by_category": {condition: _by_category(sample) for condition, sample in scored.items()},
        "sr_by_strength": {
            name: [_score("sr", sample.metrics["sr"]) if (sample := _sample(cells, root)) else None for cells in steps]
            for name, steps in row.sweeps.items()
        },
    }


def _score(metric: str, values: np.ndarray) -> dict[str, Any]:
    mean, low, high, _ = estimate_rate(values) if metric == "sr" else estimate(values)
    interval = None if low is None or high is None else _rounded([max(low, 0), high])
    return {"mean": round(mean, 4), "interval": interval, "seeds": _rounded(values.mean(axis=1))}


def _by_category(sample: Sample) -> dict[str, Any]:
    chosen = {str(name): sample.categories == name for name in np.unique(sample.categories)}
    return {name: {"trials": int(of.sum()), **_score("sr", sample.metrics["sr"][:, of])} for name, of in chosen.items()}


def _run(cell: Cell, root: Path) -> dict[str, Any]:
    """A base's steps and curves come first."""
    own = cell.read_result(root)
    base: dict[str, Any] = cell.parent.read_result(root) if cell.parent else {"steps": 0, "resumed": 0, "curves": {}}
    curves = {
        name: base["curves"].get(name, []) + [[base["steps"] + step, value] for step, value in points]
        for name, points in own["curves"].items()
    }
    where = {"seed": cell.arguments["seed"], "folder": (cell.path / RUN).as_posix(), "code": cell.code}
    return where | {key: base[key] + own[key] for key in ("steps", "resumed")} | {"curves": curves}


def _comparisons(samples: dict[str, Sample | None], condition: str, metric: str) -> list[dict[str, Any]]:
    """Each pair's difference, the first less the second, paired by seed and by trial."""
    values = {name: sample.metrics[metric] for name, sample in samples.items() if sample and metric in sample.metrics}
    pairs = [(a, b, estimate(values[a] - values[b])) for a, b in combinations(values, 2)]
    pairs = [pair for pair in pairs if pair[2].p is not None]
    return [
        {"condition": condition, "metric": metric, "methods": [a, b], "difference": round(found.mean, 4)}
        | {
            "interval": _rounded([found.low, found.high]),
            "p": float(f"{found.p:.3g}"),
            "significant": verdict and abs(found.mean) >= _LEAST_DIFFERENCE,
        }
        for (a, b, found), verdict in zip(pairs, significant([pair[2].p or 0 for pair in pairs]), strict=True)
    ]


def _rounded(values: Any) -> list[float]:
    return np.round(values, 4).tolist()
