"""A table of numbers in a text file, as spreadsheets, pandas and NumPy save it."""

import csv
import re
from pathlib import Path

import charset_normalizer
import numpy as np

from any2track_envs.motion.clip import POSE_SIZE
from any2track_envs.motion.recording import UnknownFormatError

_FEWEST_CELLS = 8  # a table with fewer is some list or note, and no damaged motion
_JUMP = 2.5  # times the frames' movement on either side
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_BLANK_OR_COMMENT = re.compile(r'[\s,;|"]*$|\s*#(?![A-Z/0]+[!?,;\t])')  # a spreadsheet's #N/A or #VALUE! is no comment


def read_text(path: Path) -> str:
    return str(charset_normalizer.from_path(path).best() or "").lstrip("\ufeff")


def read_table(path: Path) -> tuple[list[str], np.ndarray]:
    """The cells of the header, if there is one, and the numbers under it."""
    all_lines = (text := read_text(path)).splitlines()
    lines = {n: line for n, line in enumerate(all_lines, 1) if not _BLANK_OR_COMMENT.match(line)}
    widest = max(lines.values(), key=len, default="")
    separator = next((mark for mark in ";\t|," if widest.count(mark) > 1), " ")
    first = next((n for n, line in lines.items() if _is_data(_cells(line, separator))), None)
    if lines and len(_cells(widest, separator)) < _FEWEST_CELLS:
        raise UnknownFormatError("its rows are far too short; expected 36 values a row")
    if first is None:
        raise ValueError("no rows of numbers; expected 36 values a row (position, xyzw quaternion, 29 joints)")
    above = [_cells(line.lstrip("#"), separator) for line in all_lines[: first - 1]]
    header = next((cells for cells in reversed(above) if len(cells) >= POSE_SIZE), [])
    rows = {n: line.rstrip(separator + " ") for n, line in lines.items() if n >= first}
    if separator != ",":
        rows = {n: line.replace(",", ".") for n, line in rows.items()}
    if text[-1].isalnum() or text[-1] in ".,-+":
        _check_last_cell([_cells(rows[number], separator)[-1] for number in sorted(rows)[-20:]])
    try:
        table = np.loadtxt(rows.values(), delimiter=separator.strip(" ") or None, quotechar='"', comments=None, ndmin=2)
    except ValueError as error:
        raise ValueError(_first_fault(rows, separator) or error) from None
    _check_gaps(table, list(rows), all_lines, separator)
    return header, table


def _check_gaps(table: np.ndarray, numbers: list[int], lines: list[str], separator: str) -> None:
    """A row of empty cells is a spreadsheet's spacer, or a frame that pandas had no values for. A jump tells which."""
    moves = np.pad(np.abs(np.diff(table, axis=0)).sum(axis=1), 1)
    for row in np.flatnonzero(np.diff(numbers) > 1):
        empty_cells = separator != " " and lines[numbers[row]].startswith(separator)
        if empty_cells and moves[row + 1] > _JUMP * max(moves[row], moves[row + 2]) > 0:
            raise ValueError(f"line {numbers[row] + 1} has no values, and the motion jumps there: frames are missing")


def _check_last_cell(column: list[str]) -> None:
    """Of a file that ends within a line. Where the cells above all have one form, a cut shows."""
    *above, last = (re.sub(r"\d", "0", cell).partition(".")[2].replace("+", "-") for cell in column)
    if len(above) > 2 and len(set(above)) == 1 and len(last) < len(above[0]):
        raise ValueError(f"the last line is cut off: it ends in {column[-1]!r}")


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.rstrip(separator + " ").lstrip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"not a CSV file: {error}") from None
    return [cell.strip() for cell in cells]


def _is_data(cells: list[str]) -> bool:
    counting = cells[-POSE_SIZE:] == [str(i) for i in range(POSE_SIZE)]  # the header that pandas gives unnamed columns
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells) and not counting


def _first_fault(rows: dict[int, str], separator: str) -> str:
    width = len(_cells(rows[sorted(rows)[len(rows) // 2]], separator))
    width = width if width == POSE_SIZE + 1 else POSE_SIZE
    for number, line in rows.items():
        cells = _cells(line, separator)
        if len(cells) != width:
            return f"line {number} has {len(cells)} values; expected {width}"
        for column, cell in enumerate(cells, 1):
            if not _NUMBER.fullmatch(cell):
                return f"line {number}, value {column}: {cell[:30]!r} is not a number"
    return ""
