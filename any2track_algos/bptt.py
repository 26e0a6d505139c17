"""`bptt`: the plain feed-forward policy, improved by gradients through a world model."""

from any2track_algos.common.budget import Budget
from any2track_algos.common.mlp_policy import Mlp, MlpPolicy
from any2track_algos.common.rounds import InRounds, Learner
from any2track_algos.common.run_folder import POLICY, Arrays, RunFolder
from any2track_algos.common.settings import MethodSettings
from any2track_algos.common.task import TASK
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.optimizers.bptt.settings import BpttSettings, check_task
from any2track_envs.config import Config


class Bptt(InRounds):
    """The tracker alone, improved by gradients through a world model: by far the quickest on a CPU."""

    class Settings(MethodSettings, BpttSettings):
        pass

    config = TASK
    data_parallel = True

    def check(self, config: Config) -> None:
        check_task(config)

    def start(self, envs: TrainingEnvs, budget: Budget, seed: int, saved: Arrays | None) -> Learner:
        from any2track_algos.optimizers.bptt.learner import BpttLearner  # torch, which only training needs
        from any2track_algos.ppo import Ppo

        class Plain(BpttLearner):
            def policy(self) -> Arrays:
                """As ordinary matrices, which run without torch."""
                return self.average.tracker.to_plain().to_arrays()

        return Plain(Ppo, envs, self.settings, budget, seed, saved)

    def load(self, run_folder: RunFolder) -> MlpPolicy:
        return MlpPolicy(Mlp.from_arrays(run_folder.read_arrays(POLICY)))
