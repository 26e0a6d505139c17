"""The base of everything that `train` can run, in any framework."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from any2track_algos.common.budget import Budget
from any2track_algos.common.run_folder import RunFolder
from any2track_algos.common.settings import AlgorithmSettings
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_envs.config import Config
from any2track_envs.motion.clip import Motion


class Algorithm(ABC):
    """The first line of a subclass's docstring is what `any2track list` shows."""

    Settings: ClassVar[type[AlgorithmSettings]] = AlgorithmSettings
    config: ClassVar[
        Mapping[str, Any]
    ] = {}  # its defaults for `Config`; the id's and the user's settings override them
    added_observations: ClassVar[tuple[str, ...]] = ()  # follow whichever terms the user chooses
    privileged: ClassVar[bool] = False  # whether `envs` give a dict of "policy" and "privileged" observations
    resumes: ClassVar[bool] = False
    data_parallel: ClassVar[bool] = False  # whether it can train under torchrun, through `common.team`
    takes_init: ClassVar[bool] = True  # where its settings have an `init`

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def check(self, config: Config) -> None:  # noqa: B027
        """Raise a `ValueError` for a task that it cannot learn."""

    def check_motions(self, config: Config, motions: Sequence[Motion]) -> None:  # noqa: B027
        """Likewise for its clips."""

    @abstractmethod
    def train(self, envs: TrainingEnvs, budget: Budget, run_folder: RunFolder) -> None:
        """Learn until `budget.over`, and leave in `run_folder` what `load` needs."""

    @abstractmethod
    def load(self, run_folder: RunFolder) -> Any:
        """The trained policy: a callable on batched observations, or an object with Stable-Baselines3's `predict`."""

    def has_oracle(self, config: Config) -> bool:
        return type(self).load_oracle is not Algorithm.load_oracle

    def load_oracle(self, run_folder: RunFolder) -> Any:
        """The policy of a stage that read privileged values."""
        raise ValueError(f"{run_folder.path} has no oracle: no stage of its method acts on privileged values")
