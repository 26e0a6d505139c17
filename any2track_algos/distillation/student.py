"""The base of every method that learns from teachers."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from any2track_algos.common.history import HISTORY_STEPS
from any2track_algos.common.layout import Layout
from any2track_algos.common.settings import MethodSettings, Share, Width
from any2track_algos.method import Method, Moments
from any2track_envs.motion.clip import Motion

CommonShare = Annotated[float, Field(ge=0, lt=1)]


class StudentSettings(MethodSettings):
    """The optimizer's settings are the teachers'."""

    common_share: CommonShare = 0
    """Share of the budget that trains one teacher on all clips, from which the others go on; none with init."""
    distill_share: Share = 0.25
    """Share of the budget in which the student learns."""
    teacher_widths: tuple[Width, ...] = ()
    """Hidden layers of the teachers, if they are not the policy's."""
    distill_buffer: Annotated[int, Field(ge=1, le=50_000_000)] = 100_000
    """Latest moments that the student learns from, but at least one step of each robot."""
    distill_batch: PositiveInt = 512
    """Moments per update of the student."""
    distill_updates: PositiveInt = 1
    """Updates of the student after each step of the robots."""
    distill_rate: PositiveFloat = 1e-3
    """Their learning rate."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.common_share + self.distill_share >= 1:
            raise ValueError("common_share and distill_share must leave some of the budget to the teachers")
        return self


class Student(Method):
    """It has one stage. Its teachers have its task."""

    Settings = StudentSettings
    teacher: ClassVar[str] = "ppo"  # a method with no history
    stateless = True

    @property
    def is_like_teachers(self) -> bool:
        return self.teacher == "ppo" and self.settings.teacher_widths in ((), self.settings.policy_widths)

    def groups(self, motions: Sequence[Motion], common: Any) -> dict[str, list[int]]:
        """The indices of the clips that each teacher learns. `common` is the teacher that they go on from, if any."""
        return {"all": list(range(len(motions)))}

    def check_motions(self, motions: Sequence[Motion]) -> None:
        """Raise a `ValueError` now for what `groups` would refuse later."""

    def imitation_loss(self, actions: Tensor, taught: Tensor) -> Tensor:
        return (actions - taught).square().mean()


class RememberingStudent(Student):
    """Makes up for what its teacher is told with its latest frames, as they are."""

    class Settings(StudentSettings):
        history_steps: Annotated[int, Field(ge=1, le=HISTORY_STEPS)] = 25
        """Latest frames that the student sees."""

    teacher = "teacher"
    takes_init = False

    def __init__(self, layout: Layout, settings: Any, other_inputs: int = 0) -> None:
        super().__init__(layout, settings, settings.history_steps * layout.frame + other_inputs)

    def embed(self, moments: Moments) -> Tensor:
        """Shrunk: neighbouring frames are so alike that an update would move the first layer many times over."""
        steps = self.settings.history_steps
        return moments.history.frames(last=steps).flatten(1) / steps**0.5
