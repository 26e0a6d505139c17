"""What a run divides among the processes of a team, and what it pools."""

from typing import Any

from any2track_algos.common import team
from any2track_algos.common.budget import Budget, Limit
from any2track_envs.motion.sampling import StartSampler

_TOTALS = {"buffer_size", "model_batch", "policy_batch", "replay_batch", "replay_size"}


def own_share(settings: Any) -> Any:
    """A run's robots, batches and buffers are totals, so that it learns alike at any size."""
    if settings.num_envs < team.size():
        raise ValueError(f"num_envs is {settings.num_envs}, which leaves some of the {team.size()} processes no robot")
    shares = {name: -(-value // team.size()) for name, value in settings if name in _TOTALS}
    return settings.replace(num_envs=settings.num_envs // team.size(), **shares) if team.size() > 1 else settings


def pool_failures(sampler: StartSampler) -> None:
    if team.size() > 1:
        sampler.failure_weight = team.size()  # so that the mean gains all the failures of a round
        sampler.restore(team.total(sampler.failures) / team.size())


class TeamBudget(Budget):
    """Its clock moves only when the processes settle, so that all of them change rates and stages together."""

    def __init__(self, limit: Limit, started: float, steps: int = 0) -> None:
        super().__init__(limit, started, steps)
        self._settled_steps = steps
        self.settle()

    @property
    def seconds(self) -> float:
        return self._settled_seconds

    def settle(self) -> bool:
        own = super().seconds * team.leads(), self.steps - self._settled_steps, self.interrupted.is_set()
        self._settled_seconds, steps, stops = team.total(own).tolist()
        self.steps = self._settled_steps = self._settled_steps + int(steps)
        if stops:
            self.interrupted.set()
        return bool(stops)
