"""One HTML page that needs no other file, no script and no network."""

import json
from typing import Any

import jinja2

from any2track_algos.conditions import HEADLINE_METRICS
from any2track_algos.report import figures, layout
from any2track_algos.report.summary import Summary


def html(summary: Summary) -> str:
    loader = jinja2.PackageLoader("any2track_algos.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template("page.html.jinja").render(
        **summary,
        metrics=HEADLINE_METRICS,
        lines=layout.measured_lines(summary),
        paper_lines={line.name: line for line in layout.paper_lines(summary)},
        notes=layout.notes(summary),
        paper_notes=layout.paper_notes(summary),
        differences=_both_ways(summary),
        settings=json.dumps(summary["matrix"], indent=1, ensure_ascii=False),
        learning_curves=figures.learning_curves(summary),
        strength_curves=figures.strength_curves(summary) if summary["matrix"]["sweeps"] else None,
    )


def _both_ways(summary: Summary) -> dict[tuple[str, ...], dict[str, Any]]:
    """By condition, metric, row and column."""
    differences = {}
    for pair in summary["comparisons"]:
        for sign in (1, -1):
            value = sign * pair["difference"]
            verdict = "better" if (value > 0) == (pair["metric"] == "sr") else "worse"
            differences[pair["condition"], pair["metric"], *pair["methods"][::sign]] = {
                "value": value,
                "interval": [sign * end for end in pair["interval"][::sign]],
                "p": pair["p"],
                "verdict": verdict if pair["significant"] else "",
            }
    return differences
