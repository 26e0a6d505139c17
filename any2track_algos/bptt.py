"""`bptt`: the plain feed-forward policy, improved by gradients through a world model."""

from any2track_algos.common.mlp_policy import Mlp, MlpPolicy
from any2track_algos.common.run_folder import Arrays
from any2track_algos.methods import Learner
from any2track_algos.optimizers.bptt.settings import TASK, BpttSettings, check_task
from any2track_envs.config import Config, Task
from any2track_envs.motion.library import Library


class Bptt:
    settings = BpttSettings
    config = TASK

    def check(self, task: Task) -> None:
        check_task(task)

    def start(
        self, library: Library, config: Config, settings: BpttSettings, seed: int, saved: Arrays | None
    ) -> Learner:
        from any2track_algos.optimizers.bptt.learner import BpttLearner  # torch, which only training needs

        return BpttLearner(library, config, settings, seed, saved)

    def load(self, arrays: Arrays, task: Task) -> MlpPolicy:
        return MlpPolicy(Mlp.from_arrays(arrays), task)
