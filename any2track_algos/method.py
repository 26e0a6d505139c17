"""The base of every adaptation method: what the policy sees, and what else it learns. An optimizer does the rest."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from any2track_algos.common.dense import Standardiser
from any2track_algos.common.experience import Experience
from any2track_algos.common.history import History
from any2track_algos.common.layout import Layout
from any2track_algos.common.networks import trunk, zero_linear
from any2track_algos.common.settings import MethodSettings
from any2track_envs.config import Task


class Moments:
    """A batch of N moments. Frames and privileged values are standardised."""

    def __init__(self, observations: Tensor, history: History, privileged: Tensor | None = None) -> None:
        self.observations, self.history, self._privileged = observations, history, privileged

    @property
    def privileged(self) -> Tensor:
        """Only a loss or an oracle has these: a robot does not."""
        if self._privileged is None:
            raise ValueError("the method reads privileged values to act, in a stage that is not marked as an oracle")
        return self._privileged


class Stage(NamedTuple):
    """A part of training. Modules that it does not name are frozen."""

    policy: Sequence[nn.Module]  # trained by the optimizer, and by `losses`
    replay: Sequence[nn.Module] = ()  # trained by `replay_loss` alone, between the policy's updates
    share: float = 1  # of the budget
    disturbed: bool = True
    oracle: bool = False  # whether `embed` reads privileged values
    history: bool = True  # false if nothing in it reads the history, which saves time
    # The replay module that makes the embedding from a `History`, if its job is to tell a world model the dynamics.
    # An optimizer that has a world model then trains it with that one, in place of `replay_loss`.
    encoder: nn.Module | None = None


class Method(nn.Module):
    """A tracker whose first layer also hears an embedding of `embedding_size` values.

    That input starts at zero, so at first a method acts exactly like its tracker.
    """

    Settings: ClassVar[type[MethodSettings]] = MethodSettings
    has_history: ClassVar[bool] = True
    privileged_terms: ClassVar[tuple[str, ...]] = ()  # those that it cannot do without
    training_only: ClassVar[tuple[str, ...]] = ()  # modules that the saved policy leaves out
    stateless: ClassVar[bool] = False  # no call changes the module or draws at random, so threads may share it
    has_frozen_base: ClassVar[bool] = False  # its tracker is a whole policy by itself, which `init` may take
    takes_init: ClassVar[bool] = True  # false if its own observations or actions are what define it
    task_defaults: ClassVar[Mapping[str, Any]] = {}  # where it departs from the task that the methods share
    optimizer_defaults: ClassVar[Mapping[str, Any]] = {}  # likewise for the settings of whichever optimizer has them
    _stage: Tensor

    def __init__(self, layout: Layout, settings: Any, embedding_size: int = 0) -> None:
        super().__init__()
        self.layout, self.settings = layout, settings
        self.register_buffer("_stage", torch.tensor(0))
        self.tracker = trunk(layout.observations, settings.policy_widths, layout.actions, settings.mirrored)
        self.ear = zero_linear(embedding_size, settings.policy_widths[0]) if embedding_size else nn.Identity()
        self.standardise_frames = Standardiser(layout.frame)
        self.standardise_privileged = Standardiser(layout.privileged.size)

    @classmethod
    def for_task(cls, task: Task, settings: Any) -> Self:
        return cls(Layout.of(task, cls.has_history), settings)

    @property
    def stage(self) -> int:
        """The index in `stages` that training has reached."""
        return int(self._stage)

    @stage.setter
    def stage(self, index: int) -> None:
        self._stage.fill_(index)

    @property
    def device(self) -> torch.device:
        return self.standardise_privileged.mean.device

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        """`to` leaves the stage on the CPU, where reading it does not wait for a GPU."""
        stage = self._stage
        super()._apply(*arguments, **options)
        self._stage = stage
        return self

    def fit_inputs(self, observations: Tensor, privileged: Tensor) -> None:
        """Standardise inputs by a sample of whole observations, frames included."""
        seen, frames = self.layout.split(observations)
        self.tracker.fit_inputs(seen)
        self.standardise_privileged.fit(privileged)
        if self.has_history:
            self.standardise_frames.fit(frames)

    def embed_fairly(self, moments: Moments) -> Tensor | None:
        """`embed`, with privileged values withheld unless the stage is an oracle. This is what optimizers call."""
        return self.embed(
            moments if self.stages()[self.stage].oracle else Moments(moments.observations, moments.history)
        )

    def embed(self, moments: Moments) -> Tensor | None:
        """What the policy makes of its past, (N, embedding_size)."""
        return None

    def forward(self, observations: Tensor, embedding: Tensor | None) -> Tensor:
        """The action before tanh."""
        return self.tracker(observations, None if embedding is None else self.ear(embedding))

    def prepare_to_act(self) -> None:
        """Called on a loaded policy, whose weights no longer change, to work out what depends on them alone."""

    def stages(self) -> list[Stage]:
        return [Stage(policy=[self])]

    def losses(self, moments: Moments, embedding: Any) -> dict[str, Tensor]:
        """Named terms that are added to the optimizer's loss for the policy."""
        return {}

    def replay_loss(self, experience: Experience) -> Tensor:
        """The loss of a stage's `replay` modules."""
        raise NotImplementedError(f"{type(self).__name__} has a stage with replay modules, but no replay_loss")
