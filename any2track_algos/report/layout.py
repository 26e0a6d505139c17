"""Table V's layout, which every format shares: a line for each method, and three metrics for each condition."""

from typing import NamedTuple

from any2track_algos.conditions import HEADLINE_METRICS
from any2track_algos.report.summary import Summary


class Entry(NamedTuple):
    metric: str
    mean: float | None = None  # None where it was not measured
    interval: list[float] | None = None
    best: bool = False

    @property
    def value(self) -> str:
        return "-" if self.mean is None else self.formatted(self.mean)

    @property
    def margin(self) -> str:
        """To the farther end, since SR's interval is lopsided near 0 and 100."""
        if self.mean is None or not self.interval:
            return ""
        return self.formatted(max(abs(end - self.mean) for end in self.interval))

    def formatted(self, number: float) -> str:
        return f"{number:.{2 if self.metric == 'mpjve' else 1}f}"


class Line(NamedTuple):
    name: str
    oracle: bool
    entries: list[Entry]

    @property
    def label(self) -> str:
        return f"{self.name} (oracle)" if self.oracle else self.name


def columns(summary: Summary) -> list[tuple[str, str]]:
    return [(condition, metric) for condition in summary["matrix"]["conditions"] for metric in HEADLINE_METRICS]


def measured_lines(summary: Summary) -> list[Line]:
    lines = [Line(name, method["oracle"], []) for name, method in summary["methods"].items()]
    for condition, metric in columns(summary):
        scores = [method["scores"].get(condition, {}).get(metric) for method in summary["methods"].values()]
        entries = [Entry(metric, score["mean"], score["interval"]) if score else Entry(metric) for score in scores]
        shown = {e.value for line, e in zip(lines, entries, strict=True) if e.mean is not None and not line.oracle}
        best = (max if metric == "sr" else min)(shown, key=float) if len(shown) > 1 else None
        for line, entry in zip(lines, entries, strict=True):
            line.entries.append(entry._replace(best=entry.value == best and not line.oracle))
    return lines


def paper_lines(summary: Summary) -> list[Line]:
    rows = summary["paper"]["scores"] if summary["paper"] else {}
    return [
        Line(name, False, [Entry(metric, row.get(condition, {}).get(metric)) for condition, metric in columns(summary)])
        for name, row in rows.items()
    ]


def notes(summary: Summary) -> list[str]:
    """How the figures were made."""
    matrix, motions, methods = summary["matrix"], summary["motions"], summary["methods"]
    minutes, steps, seeds = matrix["budget"]["minutes"], matrix["budget"]["steps"], len(matrix["seeds"])
    budget = f"{minutes * matrix['cores']:g} core-minutes" if minutes else f"{steps:,} steps, to the end of a round,"
    over = f"{seeds} seeds and the trials" if seeds > 1 else "the trials alone, since there is one seed"
    lines = [
        f"SR in %, MPJPE in mm, MPJVE in mm per frame. Intervals are 95%, over {over}.",
        f"Each method trained for {budget} on {motions['clips']} clips that last {motions['seconds'] / 60:.1f} min, "
        f"and met the same {matrix['trials']} trials of those clips in each condition.",
    ]
    if held_out := summary["held_out"]:
        lines.append(
            f"Held out are {held_out['clips']} other clips ({held_out['seconds'] / 60:.1f} min), with as many trials."
        )
    if started := [name for name, method in methods.items() if method["from_base"]]:
        who = "every method" if len(started) == len(methods) else ", ".join(started)
        lines.append(f"For {who}, {summary['base_share']:.0%} of that went to a shared, undisturbed base tracker.")
    if any(method["oracle"] for method in methods.values()):
        lines.append("An oracle reads values that no robot measures, so it is never marked as the best.")
    resumed = [f"{name}, seed {run['seed']}" for name in methods for run in methods[name]["runs"] if run["resumed"]]
    if resumed:
        lines.append(f"Interrupted and resumed, which costs a run its stored experience, were {'; '.join(resumed)}.")
    if summary["failures"]:
        lines.append(f"Cells that failed: {len(summary['failures'])}. A score that lacks a seed is left out.")
    return lines


def paper_notes(summary: Summary) -> list[str]:
    paper = summary["paper"]
    return [f"The paper's rows are its own, from {paper['source']}.", *paper["differences"]] if paper else []
