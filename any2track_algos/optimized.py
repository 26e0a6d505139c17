"""A `Method` and its optimizer, together an `Algorithm`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar

from any2track_algos.common.budget import Budget
from any2track_algos.common.check_method import check_method
from any2track_algos.common.layout import FRAME_TERM
from any2track_algos.common.method_policy import MethodPolicy, deployed_tensors
from any2track_algos.common.mlp_policy import MlpPolicy
from any2track_algos.common.rounds import InRounds, Learner
from any2track_algos.common.run_folder import POLICY, Arrays, RunFolder
from any2track_algos.common.task import TASK
from any2track_algos.common.tensors import load_arrays, seed_everything
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.distillation.student import Student
from any2track_algos.method import Method
from any2track_algos.optimizers.bptt.settings import check_task
from any2track_algos.optimizers.choice import settings_class
from any2track_envs.config import Config, Task
from any2track_envs.motion.clip import Motion


def optimized(method: type, optimizer: str) -> Any:
    """The algorithm that trains `method`; None if that is no `Method`."""
    if not issubclass(method, Method):
        return None
    valid = isinstance(method.Settings, type) and issubclass(method.Settings, Method.Settings)
    members = {
        "__doc__": method.__doc__,
        "Settings": settings_class(method, optimizer) if valid else None,
        "added_observations": (FRAME_TERM,) if method.has_history else (),
        "config": _Optimized.config | dict(method.task_defaults),
        "takes_init": method.takes_init,
        "method": method,
    }
    return type(method.__name__, (_Distilled if issubclass(method, Student) else _Optimized,), members)


class _Optimized(InRounds):
    method: ClassVar[type[Method]]
    config = TASK | {"privileged_observations": Task().privileged_observations}
    privileged = True
    data_parallel = True

    def check(self, config: Config) -> None:
        if self.settings.optimizer == "bptt":
            check_task(config)
        if missing := [term for term in self.method.privileged_terms if term not in config.privileged_observations]:
            raise ValueError(f"privileged_observations: this method needs {missing[0]!r}")
        check_method(self._build(config))

    def start(self, envs: TrainingEnvs, budget: Budget, seed: int, saved: Arrays | None) -> Learner:
        # Imported late: only training needs them.
        if self.settings.optimizer == "bptt":
            from any2track_algos.optimizers.bptt.learner import BpttLearner

            return BpttLearner(self.method, envs, self.settings, budget, seed, saved)
        from any2track_algos.optimizers.ppo.learner import PpoLearner

        return PpoLearner(lambda: self._build(envs.config), envs, self.settings, budget, seed, saved)

    def load(self, run_folder: RunFolder) -> Any:
        method = self._load(run_folder)
        if not method.has_history and type(method).embed is Method.embed and type(method).forward is Method.forward:
            return MlpPolicy(method.tracker.to_plain())  # the tracker alone, which is what `init` takes
        return MethodPolicy(method)

    def has_oracle(self, config: Config) -> bool:
        return any(stage.oracle for stage in self._build(config).stages())

    def load_oracle(self, run_folder: RunFolder) -> Any:
        method = self._load(run_folder)
        for method.stage in range(method.stage, -1, -1):  # noqa: B020
            if method.stages()[method.stage].oracle:
                return MethodPolicy(method)
        return super().load_oracle(run_folder)

    def _build(self, task: Task) -> Any:
        return self.method.for_task(task, self.settings)

    def _load(self, run_folder: RunFolder) -> Method:
        method, arrays = self._build(run_folder.read_plan().config), run_folder.read_arrays(POLICY)
        load_arrays(deployed_tensors(method), arrays)
        method.requires_grad_(False).prepare_to_act()
        return method


class _Distilled(_Optimized):
    """The optimizer trains the teachers, and DAgger the student."""

    data_parallel = False  # the teachers already share out the cores

    def check(self, config: Config) -> None:
        from any2track_algos.distillation.teachers import check_teachers

        super().check(config)
        check_teachers(self._build(config), config)

    def check_motions(self, config: Config, motions: Sequence[Motion]) -> None:
        self._build(config).check_motions(motions)

    def train(self, envs: TrainingEnvs, budget: Budget, run_folder: RunFolder) -> None:
        from any2track_algos.distillation.teachers import Interrupted, TeacherTraining

        training = TeacherTraining(self._build(envs.config), envs, budget, run_folder)
        with suppress(Interrupted):
            self._teachers, self._start = training.train(), training.start
            super().train(envs, budget, run_folder)

    def start(self, envs: TrainingEnvs, budget: Budget, seed: int, saved: Arrays | None) -> Learner:
        from any2track_algos.distillation.dagger import DaggerLearner

        rng = seed_everything(seed, budget.steps)
        return DaggerLearner(self._build(envs.config), self._teachers, self._start, envs, budget, rng, saved)
