"""The files of a report."""

from pathlib import Path

from any2track_algos.common.storage import replace_file, write_json
from any2track_algos.report import page, tables
from any2track_algos.report.summary import FORMAT_VERSION, Summary

RESULTS, PAGE = "results.json", "report.html"
_FORMATS = {
    "table.md": tables.markdown,
    "table.tex": tables.latex,
    "table.csv": tables.comma_separated,
    PAGE: page.html,
}


def write_report(summary: Summary, root: Path) -> None:
    write_json(root / RESULTS, FORMAT_VERSION, summary)
    for name, render in _FORMATS.items():
        replace_file(root / name, render(summary).encode())
