"""The table as Markdown, LaTeX and CSV. Names are escaped, so that each stays text."""

import csv
import io
import re

from any2track_algos.conditions import HEADLINE_METRICS
from any2track_algos.report.layout import Entry, Line, columns, measured_lines, notes, paper_lines, paper_notes
from any2track_algos.report.summary import Summary

_MARGIN_NOTE = "The margin reaches the interval's farther end, and the best mean of a column is bold."
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_{}\[\]<>#|~&$!@:]")
_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {mark: f"{{{mark}}}" for mark in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def markdown(summary: Summary) -> str:
    def text(name: str) -> str:
        return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", name)

    def cell(entry: Entry) -> str:
        return (f"**{entry.value}**" if entry.best else entry.value) + (f" ±{entry.margin}" if entry.margin else "")

    header = [f"{text(name)} SR" if metric == "sr" else HEADLINE_METRICS[metric] for name, metric in columns(summary)]
    rows = [["Method", *header], ["---", *["--:"] * len(header)]]
    rows += [[text(line.label), *map(cell, line.entries)] for line in measured_lines(summary)]
    rows += [[f"The paper's {text(line.name)}", *map(cell, line.entries)] for line in paper_lines(summary)]
    paragraphs = [*notes(summary), _MARGIN_NOTE], paper_notes(summary)
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([table, *("\n".join(map(text, lines)) for lines in paragraphs if lines)]) + "\n"


def latex(summary: Summary) -> str:
    """Needs the packages booktabs and graphicx."""

    def text(name: str) -> str:
        return name.translate(str.maketrans(_LATEX))

    def cell(entry: Entry) -> str:
        value = rf"\textbf{{{entry.value}}}" if entry.best else entry.value
        return value + (rf"{{\scriptsize$\pm${entry.margin}}}" if entry.margin else "")

    def block(lines: list[Line], prefix: str = "") -> list[str]:
        rows = [" & ".join([prefix + text(line.label), *map(cell, line.entries)]) + r" \\" for line in lines]
        return [r"\midrule", *rows] if rows else []

    conditions, each = summary["matrix"]["conditions"], len(HEADLINE_METRICS)
    lines = [
        r"\begin{table*}\centering",
        rf"\caption{{{text(' '.join([*notes(summary), _MARGIN_NOTE, *paper_notes(summary)]))}}}",
        rf"\resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{l{'r' * each * len(conditions)}}}",
        r"\toprule",
        " & ".join(["", *(rf"\multicolumn{{{each}}}{{c}}{{{text(name)}}}" for name in conditions)]) + r" \\",
        "".join(rf"\cmidrule(lr){{{2 + each * i}-{1 + each * (i + 1)}}}" for i in range(len(conditions))),
        " & ".join(["Method", *(HEADLINE_METRICS[metric] for _, metric in columns(summary))]) + r" \\",
        *block(measured_lines(summary)),
        *block(paper_lines(summary), "The paper's "),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def comma_separated(summary: Summary) -> str:
    def text(name: str) -> str:
        return f"'{name}" if name.lstrip()[:1] in "=+-@" else name  # a spreadsheet would run it as a formula

    writer = csv.writer(content := io.StringIO())
    header = [text(f"{name} {metric}{end}") for name, metric in columns(summary) for end in ("", " low", " high")]
    writer.writerow(["method", "source", "oracle", *header])
    for source, lines in (("measured", measured_lines(summary)), ("paper", paper_lines(summary))):
        for line in lines:
            numbers = [number for entry in line.entries for number in (entry.mean, *(entry.interval or (None, None)))]
            writer.writerow([text(line.name), source, line.oracle if source == "measured" else None, *numbers])
    return content.getvalue()
