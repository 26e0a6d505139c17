"""A matrix file: what is compared, under what, and on which budget."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from any2track_algos.common.budget import Limit
from any2track_algos.conditions import TABLE_V_CONDITIONS, Condition, checked_condition, checked_conditions
from any2track_envs.config import Config
from any2track_envs.evaluation.run import MAX_TRIALS
from any2track_envs.motion.sources import relative_to_file
from any2track_envs.validation import Settings, within

BENCHMARKS = Path(str(files("any2track_benchmarks")))
PAPER_PREFIX = "paper_"  # of the files that hold its tables
_MAX_FILE_BYTES = 2**20


def _printable(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= 80):
        raise ValueError(f"a name is one line of 1 to 80 characters, got {name!r}")
    return name


def _distinct(seeds: tuple[int, ...]) -> tuple[int, ...]:
    if len(set(seeds)) < len(seeds):
        raise ValueError(f"a seed is repeated in {list(seeds)}")
    return seeds


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _tables(value: Any) -> Any:
    """A list of names stands for empty tables."""
    value = _listed(value)
    names_only = isinstance(value, list) and all(isinstance(name, str) for name in value)
    return {name: {} for name in value} if names_only else value


Name = Annotated[str, AfterValidator(_printable)]
Tables = Annotated[dict[Name, dict[str, Any]], BeforeValidator(_tables), Field(min_length=1, max_length=100)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(_listed)]  # of clips' names or paths
Trials = Annotated[int, Field(ge=1, le=MAX_TRIALS)]


class Sweep(Settings):
    """One disturbance at several strengths."""

    env: str = "Tracking"
    setting: str
    values: Annotated[tuple[float, ...], Field(min_length=1, max_length=100)]
    trials: Trials | None = None

    def conditions(self) -> list[Condition]:
        """A setting that is a range is held at each value."""
        is_range = isinstance(getattr(Config(), self.setting, None), tuple)
        custom = self.setting.removeprefix("disturbances.")
        changes = [
            {"disturbances": {custom: value}}
            if custom != self.setting
            else {self.setting: [value, value] if is_range else value}
            for value in self.values
        ]
        return [checked_condition(self.env, {"env": self.env, **change}) for change in changes]


class Matrix(Settings):
    format: Literal[1] = 1
    motions: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    clips: Patterns = ()  # those of the motions that it uses, if not all
    held_out: Patterns = ()
    paper: Literal["table4", "table5", "table6"] = "table5"  # whose figures stand beside the rows
    fps: PositiveFloat | None = None
    seeds: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1, max_length=100), AfterValidator(_distinct)] = (0,)
    trials: Trials = 500
    trial_seed: NonNegativeInt = 0
    cores: PositiveInt = 1
    steps_per_second: PositiveFloat | None = None  # of one training; it only informs the estimate of the cost
    budget: Limit
    training: dict[str, Any] = Field(default={})
    base: dict[str, Any] | None = None
    methods: Tables
    conditions: Tables = TABLE_V_CONDITIONS
    sweeps: dict[Name, Sweep] = Field(default={})


def shipped_matrices() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BENCHMARKS.glob("*.toml")) if not path.match(f"{PAPER_PREFIX}*")}


def find_matrix(name: str) -> Path:
    """A file, or else the shipped matrix of that name."""
    path, shipped = Path(name).expanduser(), shipped_matrices()
    if not (path.is_file() or name in shipped):
        raise FileNotFoundError(f"no such matrix file: {path} (shipped matrices: {', '.join(shipped)})")
    return path if path.is_file() else shipped[name]


def read_matrix(path: Path) -> Matrix:
    with within(path):
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError("larger than the limit of 1 MiB")
        matrix = Matrix(**tomllib.loads(path.read_text("utf-8-sig")))
        conditions = checked_conditions(matrix.conditions)
        methods = {name: _with_files_found(path, table) for name, table in matrix.methods.items()}
        motions, training = relative_to_file(path, matrix.motions), _with_files_found(path, matrix.training)
        return matrix.replace(motions=motions, conditions=conditions, training=training, methods=methods)


def _with_files_found(path: Path, table: dict[str, Any]) -> dict[str, Any]:
    """Beside the matrix; for a shipped one, in the working directory."""
    if not isinstance(clusters := table.get("clusters"), str) or path.parent == BENCHMARKS:
        return table
    return table | {"clusters": str(path.parent / Path(clusters).expanduser())}
