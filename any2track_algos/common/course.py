"""What training a `Method` takes under any optimizer: its stages, what each freezes, its experience and replay."""

from collections.abc import Iterable
from itertools import accumulate

from torch import Tensor, nn

from any2track_algos.common.budget import Budget
from any2track_algos.common.experience import MOST_AHEAD, Experience
from any2track_algos.common.history import HISTORY_STEPS
from any2track_algos.common.soap import Soap
from any2track_algos.method import Method, Stage

_LEAST_REPLAY_STEPS = MOST_AHEAD + 16  # of each robot, however many there are


def parameters_of(modules: Iterable[nn.Module]) -> list[Tensor]:
    return list(nn.ModuleList(modules).parameters())


class Course:
    replay_optimizer: Soap

    def __init__(self, method: Method, soap: bool, has_world_model: bool = False) -> None:
        """An optimizer that `has_world_model` trains a stage's encoder with it, and no other replay module."""
        self._method, self._soap = method, soap
        self._stages = [
            stage._replace(replay=[stage.encoder]) if has_world_model and stage.encoder else stage
            for stage in method.stages()
        ]
        total = sum(stage.share for stage in self._stages)
        self._ends = [0, *accumulate(stage.share / total for stage in self._stages)]

    @property
    def stage(self) -> Stage:
        return self._stages[self._method.stage]

    @property
    def in_last_stage(self) -> bool:
        return self._method.stage == len(self._stages) - 1

    def progress(self, budget: Budget) -> float:
        """Through the present stage's share of the budget; from 1 on, the next stage is due."""
        start, end = self._ends[self._method.stage : self._method.stage + 2]
        return (budget.spent - start) / (end - start)

    def enter(self, index: int) -> None:
        self._method.stage = index
        self.replay_optimizer = Soap(parameters_of(self.stage.replay), 0.9, self._soap, capped=True)
        self._train_only(self.stage.policy)

    def new_experience(self, recent_steps: int) -> Experience:
        """With room for the stage's replay, and for the histories of the `recent_steps` that the optimizer asks for."""
        method, settings, kept = self._method, self._method.settings, recent_steps
        if self.stage.replay:
            kept = max(kept, settings.replay_size // settings.num_envs, _LEAST_REPLAY_STEPS)
        length = kept + (HISTORY_STEPS if method.has_history or self.stage.replay else 0)
        return Experience(settings.num_envs, length, method.layout.frame, method.layout.privileged.size, method.device)

    def weights_of(self, modules: Iterable[nn.Module]) -> dict[str, Tensor]:
        """By their names in the method."""
        chosen = set(parameters_of(modules))
        return {name: weight for name, weight in self._method.named_parameters() if weight in chosen}

    def learn_from_replay(self, experience: Experience, rate_factor: float) -> dict[str, float]:
        settings = self._method.settings
        if not (self.stage.replay and settings.replay_updates):
            return {}
        self._train_only(self.stage.replay)
        for _ in range(settings.replay_updates):
            loss = self._method.replay_loss(experience)
            self.replay_optimizer.minimise(loss, rate_factor * settings.replay_rate)
        self._train_only(self.stage.policy)
        return {"replay_loss": loss.item()}

    def _train_only(self, modules: Iterable[nn.Module]) -> None:
        self._method.requires_grad_(False)
        for module in modules:
            module.requires_grad_(True)
