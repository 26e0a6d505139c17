"""`rma`: Rapid Motor Adaptation (Kumar et al., arXiv 2107.04034)."""

from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from any2track_algos.common.experience import Experience
from any2track_algos.common.layout import Layout
from any2track_algos.common.networks import history_encoder, mlp
from any2track_algos.common.settings import ReplaySettings, Share, Width
from any2track_algos.method import Method, Moments, Stage

_CONVOLUTIONS = (32, 1, 1), (32, 8, 4), (32, 5, 1), (32, 5, 1)  # the first embeds each frame alone


class Rma(Method):
    """Learn with an embedding of the true dynamics, then learn to guess that embedding from history."""

    class Settings(ReplaySettings):
        embedding_size: Width = 8
        """Values that stand for the dynamics."""
        oracle_share: Share = 0.8
        """Share of the budget that goes to the first stage."""
        replay_batch: PositiveInt = 512
        """Histories per update of the second stage."""
        replay_updates: NonNegativeInt = 8
        """Updates of the second stage per rollout."""

    privileged_terms = ("dynamics",)
    stateless = True

    def __init__(self, layout: Layout, settings: Settings) -> None:
        super().__init__(layout, settings, settings.embedding_size)
        self._dynamics = layout.columns("dynamics")
        self.teacher = mlp(layout.privileged_terms["dynamics"].size, 64, 32, settings.embedding_size)
        self.student = history_encoder(layout.frame, _CONVOLUTIONS, settings.embedding_size)

    def stages(self) -> list[Stage]:
        share = self.settings.oracle_share
        return [
            Stage(policy=[self.tracker, self.ear, self.teacher], share=share, oracle=True, history=False),
            Stage(policy=[], replay=[self.student], share=1 - share),
        ]

    def embed(self, moments: Moments) -> Tensor:
        """In the second stage the robots act on the guess, so the student learns from the states that it causes."""
        return self.student(moments.history) if self.stage else self.teacher(moments.privileged[:, self._dynamics])

    def replay_loss(self, experience: Experience) -> Tensor:
        past = experience.sample(self.settings.replay_batch)
        return nn.functional.mse_loss(self.student(past.history), self.teacher(past.privileged[:, 0, self._dynamics]))
