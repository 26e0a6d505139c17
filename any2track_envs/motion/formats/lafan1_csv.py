"""CSV as in Unitree's retarget of LAFAN1: a row per frame, with root position, xyzw quaternion and 29 joints."""

import csv
import re
from pathlib import Path

import charset_normalizer
import numpy as np

from any2track_envs.motion.clip import POSE_SIZE, XYZW_COLUMNS, Motion, check_poses, stands_only_as
from any2track_envs.robot import JOINT_NAMES

_LAFAN1_FPS = 30
_LAFAN1_NAME = re.compile(r"(dance|fallAndGetUp|fight|fightAndSports|jumps|run|sprint|walk)\d_subject\d", re.IGNORECASE)
_RATE_IN_NAME = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)_?(?:fps|hz)", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_BLANK_OR_COMMENT = re.compile(r'[\s,;|"]*$|\s*#(?![A-Z/0]+[!?,;\t])')  # a spreadsheet's #N/A or #VALUE! is no comment
_QUATERNION_NAME = re.compile(r"quat|rot|ori|(^|_)q_?[wxyz]$")


def read(path: Path, fps: float | None) -> Motion:
    header, table = _read_table(path)
    if table.shape[1] == POSE_SIZE + 1 and (np.diff(table[:, 0]) == 1).all():  # a frame counter
        header, table = header[-POSE_SIZE:], table[:, 1:]
    if table.shape[1] != POSE_SIZE:
        hint = "; remove a time column and pass its rate as fps" if table.shape[1] == POSE_SIZE + 1 else ""
        raise ValueError(f"rows have {table.shape[1]} values; expected 36 (position, xyzw quaternion, 29 joints){hint}")
    names = [_column_name(cell) for cell in header]
    columns = _joints_last(names)
    named_root = _root_order([names[i] for i in columns[:7]]) if len(names) == POSE_SIZE else None
    poses = table.take(columns, axis=1)
    poses[:, :7] = poses[:, named_root or XYZW_COLUMNS[:7]]
    check_poses(poses)
    if not named_root:
        poses = _the_right_way_up(poses)
    return Motion(poses, _rate(path.stem, fps), name=path.stem)


def _read_table(path: Path) -> tuple[list[str], np.ndarray]:
    """The cells of the header, if there is one, and the numbers under it."""
    text = str(charset_normalizer.from_path(path).best() or "").lstrip("\ufeff")
    all_lines = text.splitlines()
    lines = {n: line for n, line in enumerate(all_lines, 1) if not _BLANK_OR_COMMENT.match(line)}
    widest = max(lines.values(), key=len, default="")
    separator = next((mark for mark in ";\t|," if widest.count(mark) > 1), " ")
    first = next((n for n, line in lines.items() if _is_data(_cells(line, separator))), None)
    if first is None:
        raise ValueError("no rows of numbers; expected 36 values a row (position, xyzw quaternion, 29 joints)")
    above = [_cells(line.lstrip("#"), separator) for line in all_lines[: first - 1]]
    header = next((cells for cells in reversed(above) if len(cells) >= POSE_SIZE), [])
    rows = {n: line.rstrip(separator + " ") for n, line in lines.items() if n >= first}
    if separator != ",":
        rows = {n: line.replace(",", ".") for n, line in rows.items()}
    try:
        return header, np.loadtxt(
            rows.values(), delimiter=separator.strip(" ") or None, quotechar='"', comments=None, ndmin=2
        )
    except ValueError as error:
        raise ValueError(_first_fault(rows, separator) or error) from None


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


def _column_name(cell: str) -> str:
    """The joint that a header's cell mentions (`dof_pos_left_knee`, `LeftKnee`), or else the cell in lower case."""
    letters = re.sub("[^a-z]", "", cell.lower())
    return next((joint for joint in JOINT_NAMES if joint.replace("_", "") in letters), cell.lower())


def _joints_last(names: list[str]) -> list[int]:
    """The root's columns as they come, then the joints': in MuJoCo's order, if the header names them."""
    if not set(names) & set(JOINT_NAMES):
        if unknown := [name for name in names if re.search("hip|knee|ankle|shoulder|elbow|wrist", name)]:
            raise ValueError(f"cannot tell which joint {unknown[0]!r} is; name the joints like left_hip_pitch")
        return list(range(POSE_SIZE))
    if missing := [joint for joint in JOINT_NAMES if joint not in names]:
        raise ValueError(f"the header names joints, but not {missing[0]}")
    root = [i for i, name in enumerate(names) if name not in JOINT_NAMES]
    if (len(names), len(root)) != (POSE_SIZE, 7):
        raise ValueError(f"the header must name 7 root columns and 29 joints, once each; it has {len(names)} names")
    return root + [names.index(joint) for joint in JOINT_NAMES]


def _root_order(names: list[str]) -> list[int] | None:
    """Where position and wxyz are, if the seven names say so."""
    roles = [("q" if _QUATERNION_NAME.search(name) else "") + name[-1:] for name in names]
    wanted = ["x", "y", "z", "qw", "qx", "qy", "qz"]
    return [roles.index(role) for role in wanted] if sorted(roles) == sorted(wanted) else None


def _the_right_way_up(poses: np.ndarray) -> np.ndarray:
    """Some tools write files like LAFAN1's with wxyz. Only the right reading puts the feet on the floor."""
    as_wxyz = poses[:, np.r_[:3, 4, 5, 6, 3, 7:POSE_SIZE]]
    return as_wxyz if stands_only_as(as_wxyz, poses) else poses


def _rate(name: str, fps: float | None) -> float:
    stated = _RATE_IN_NAME.search(name)
    rate = float(stated[1]) if stated else _LAFAN1_FPS if _LAFAN1_NAME.match(name) else fps
    if rate is None:
        raise ValueError(
            "a CSV does not state its frame rate; pass fps (LAFAN1's is 30) or name it like walk_30fps.csv"
        )
    if fps not in (None, rate):
        raise ValueError(f"its name means {rate:g} fps, but fps is {fps}; put each file's rate in its name, as _60fps")
    return rate
