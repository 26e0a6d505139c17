"""From a matrix to its cells. Every setting is checked here, before any of them runs."""

from functools import cache
from typing import Any, NamedTuple

from any2track_algos.common.settings import DeviceSettings, MethodSettings, Share
from any2track_algos.conditions import DISTURBANCE_SETTINGS, Condition, world_of
from any2track_algos.matrix.cell import Cell
from any2track_algos.matrix.code_version import code_version, plugin_packages
from any2track_algos.matrix.spec import Matrix
from any2track_algos.matrix.split import Part, chosen_clips, split
from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_algos.planning import TRACKERS_TASK, choose_settings
from any2track_algos.plugins import find_algorithm
from any2track_envs.config import Config
from any2track_envs.core import REGISTRIES
from any2track_envs.motion.clip import Motion
from any2track_envs.presets import short_name
from any2track_envs.validation import Settings, within

MAX_CELLS = 100_000
_SETUP_MINUTES = 1 / 60
_STEPS_PER_CORE_SECOND = {"ppo": 3500, "bptt": 1300, "scoring": 2300}  # roughly, at default sizes


class _RowOptions(Settings):
    """The keys of a method's table that are no arguments of `train`."""

    method: str
    oracle: bool = False
    base: bool | None = None  # by default, whenever there is one and the method can start from it


class _BaseOptions(Settings):
    share: Share = 0.5


class _Recipe:
    """A method with its settings, checked."""

    def __init__(self, method: str, settings: dict[str, Any]) -> None:
        if "init" in settings:
            raise ValueError("init would leave that tracker's cost out of the budget; use a [base] table")
        for name, key in ("minutes", "budget"), ("steps", "budget"), ("seed", "seeds"):
            if name in settings:
                raise ValueError(f"{name} is the same for every method, so it goes in the matrix's {key}")
        self.method, self.settings, given = method, dict(settings), dict(settings)
        found = find_algorithm(method, given.get("optimizer"), may_import=False)
        if issubclass(found.Settings, DeviceSettings):  # a budget is in core-minutes, whatever else a machine has
            self.settings["device"] = given["device"] = given.get("device", "cpu")
        self.config, chosen = choose_settings(found, short_name(given.pop("env", "Tracking")), given)
        self.algorithm, self.takes_init = found(chosen), found.takes_init and isinstance(chosen, MethodSettings)
        # As they were understood: where a setting names a file, its contents are then in the cell's key.
        self.settings |= chosen.model_dump(mode="json", include=self.settings.keys())
        self.modules = {
            getattr(found, "method", found).__module__,
            *method.split(":")[:-1],
            *_term_modules(self.config),
        }
        self.steps_per_core_second = _STEPS_PER_CORE_SECOND["bptt" if isinstance(chosen, BpttSettings) else "ppo"]

    def check_starts_from(self, base: "_Recipe") -> None:
        theirs = dict(base.config) | dict(base.algorithm.settings)
        shared = {*TRACKERS_TASK, "policy_widths"} | (set() if theirs["mirrored"] else {"mirrored"})
        for name in self.settings.keys() & shared:
            if (tuple(given) if isinstance(given := self.settings[name], list) else given) != theirs[name]:
                raise ValueError(f"{name} must be the base's; set it in [training], or give this method base = false")


class Row(NamedTuple):
    """Lists have a cell for each seed."""

    oracle: bool
    trainings: list[Cell]
    scorings: dict[str, list[Cell]]  # by condition
    sweeps: dict[str, list[list[Cell]]]  # by sweep, then by value


class MatrixPlan:
    """`cells` has the bases, then the rest seed by seed, each after its parent. Shared work is there once."""

    def __init__(self, matrix: Matrix, motions: list[Motion]) -> None:
        self.matrix, self.motions = matrix, motions
        self.trained, self.held_out = split(motions, matrix.clips, matrix.held_out)
        self.columns = {name: (condition, self.trained) for name, condition in matrix.conditions.items()}
        if self.held_out:
            self.columns |= {f"{name}, held out": (c, self.held_out) for name, c in matrix.conditions.items()}
        scorings = len(self.columns) + sum(len(sweep.values) for sweep in matrix.sweeps.values())
        if (count := len(matrix.seeds) * len(matrix.methods) * (1 + scorings)) > MAX_CELLS:
            raise ValueError(f"a matrix is limited to {MAX_CELLS:,} cells; this has {count:,}")
        self._by_seed: list[dict[object, Cell]] = [{} for _ in matrix.seeds]
        self._code_version = cache(code_version)
        self._sweeps = {}
        for name, sweep in matrix.sweeps.items():
            with within(f"sweeps.{name}"):
                self._sweeps[name] = sweep.conditions(), sweep.trials or matrix.trials
        with within("base"):
            self.base_share, self._base = self._base_recipe()
        self.rows = {}
        for name, table in matrix.methods.items():
            with within(f"methods.{name}"):
                self.rows[name] = self._row(name, table)
        cells = [cell for cells in self._by_seed for cell in sorted(cells.values(), key=lambda c: not c.method)]
        bases = {cell.parent.path for cell in cells if cell.method and cell.parent}
        self.cells = sorted(cells, key=lambda cell: cell.path not in bases)  # a late base leaves the other cores idle

    def _base_recipe(self) -> tuple[float, _Recipe | None]:
        """A plain tracker, trained like the methods but undisturbed."""
        if self.matrix.base is None:
            return 0, None
        options, own = _split(_BaseOptions, self.matrix.base)
        disturbing = {"env", *DISTURBANCE_SETTINGS}
        settings = {name: value for name, value in self.matrix.training.items() if name not in disturbing} | own
        return options.share, _Recipe("ppo", settings)

    def _row(self, name: str, table: dict[str, Any]) -> Row:
        options, own = _split(_RowOptions, {"method": name} | table)
        recipe, parents, share = _Recipe(options.method, self.matrix.training | own), None, 1.0
        base = self._base if recipe.takes_init else None
        if options.base and not base:
            raise ValueError("base = true needs a [base] table, and a method that can start from a tracker")
        if options.oracle and not recipe.algorithm.has_oracle(recipe.config):
            raise ValueError(f"{options.method} has no oracle: none of its stages acts on privileged values")
        if base and options.base is not False:
            recipe.check_starts_from(base)
            parents, share = self._trainings("base", base, self.base_share, None), 1 - self.base_share
        recipe.algorithm.check_motions(recipe.config, chosen_clips(self.motions, self.trained.clips))
        trainings = self._trainings(name, recipe, share, parents)

        def scorings(title: str, condition: Condition, part: Part, trials: int) -> list[Cell]:
            return self._scorings(name, title, trainings, condition, part, trials, options.oracle)

        conditions = {title: scorings(title, *column, self.matrix.trials) for title, column in self.columns.items()}
        sweeps = {
            title: [scorings(title, c, self.trained, n) for c in steps] for title, (steps, n) in self._sweeps.items()
        }
        return Row(options.oracle, trainings, conditions, sweeps)

    def _trainings(self, name: str, recipe: _Recipe, share: float, parents: list[Cell] | None) -> list[Cell]:
        matrix, cells = self.matrix, []
        if matrix.budget.minutes:
            budget = {"minutes": (minutes := round(share * matrix.budget.minutes, 9))}
        else:
            budget = {"steps": max(round(share * (matrix.budget.steps or 0)), 1)}
            minutes = budget["steps"] / (matrix.steps_per_second or matrix.cores * recipe.steps_per_core_second) / 60
        for i, seed in enumerate(matrix.seeds):
            arguments, title = recipe.settings | budget | {"seed": seed}, f"train {name}, seed {seed}"
            parent = parents[i] if parents else None
            cells.append(self._add(i, title, parent, recipe.method, arguments, recipe.modules, self.trained, minutes))
        return cells

    def _scorings(
        self, row: str, name: str, trainings: list[Cell], condition: Condition, part: Part, trials: int, oracle: bool
    ) -> list[Cell]:
        arguments = condition | {"trials": trials, "seed": self.matrix.trial_seed, "oracle": oracle}
        modules = {*trainings[0].modules, *_term_modules(world_of(condition))}
        minutes = trials * part.trial_steps / (self.matrix.cores * _STEPS_PER_CORE_SECOND["scoring"]) / 60
        return [
            self._add(i, f"score {row}, seed {seed}, {name}", trainings[i], None, arguments, modules, part, minutes)
            for i, seed in enumerate(self.matrix.seeds)
        ]

    def _add(
        self,
        seed_index: int,
        title: str,
        parent: Cell | None,
        method: str | None,
        arguments: dict[str, Any],
        modules: set[str],
        part: Part,
        minutes: float,
    ) -> Cell:
        plugins, cores = tuple(sorted(name for name in modules if plugin_packages([name]))), self.matrix.cores
        code, cost = self._code_version(plugins), cores * (minutes + _SETUP_MINUTES)
        cell = Cell(title, parent, method, arguments, part.fingerprint, code, plugins, cores, cost, part.clips)
        return self._by_seed[seed_index].setdefault(cell.path, cell)


def _split(options: type[Settings], table: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    rest = dict(table)
    return options(**{name: rest.pop(name) for name in options.model_fields if name in rest}), rest


def _term_modules(config: Config) -> set[str]:
    return {registry[name].__module__ for key, registry in REGISTRIES.items() for name in getattr(config, key)}
