"""`teacher`: an upper bound for the methods, and what `omnih2o` and `exbody2` learn from."""

from typing import Any

import torch
from torch import Tensor

from any2track_algos.common.layout import Layout
from any2track_algos.method import Method, Moments, Stage


class Privileged(Method):
    """The tracker, told every privileged value: an oracle, which no robot can run."""

    has_history = False
    stateless = True
    takes_init = False

    def __init__(self, layout: Layout, settings: Any) -> None:
        super().__init__(layout._replace(observations=layout.observations + layout.privileged), settings)
        self.layout = layout

    def stages(self) -> list[Stage]:
        return [Stage(policy=[self], oracle=True)]

    def fit_inputs(self, observations: Tensor, privileged: Tensor) -> None:
        """The tracker standardises the privileged values itself, in a way that keeps left and right alike."""
        self.tracker.fit_inputs(torch.cat([observations, privileged], dim=1))

    def embed(self, moments: Moments) -> Tensor:
        return moments.privileged

    def forward(self, observations: Tensor, embedding: Any) -> Tensor:
        return self.tracker(torch.cat([observations, embedding], dim=1))
