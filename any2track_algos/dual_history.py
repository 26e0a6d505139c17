"""`dual-history`: the long and the short history of Li et al. (arXiv 2401.16889)."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from any2track_algos.common.history import HISTORY_STEPS
from any2track_algos.common.layout import Layout
from any2track_algos.common.networks import HistoryConvolutions
from any2track_algos.common.settings import MethodSettings
from any2track_algos.method import Method, Moments

_CONVOLUTIONS = (32, 6, 3), (16, 4, 2)


class DualHistory(Method):
    """Give the policy a convolved long history and a raw short one, and train end to end."""

    class Settings(MethodSettings):
        short_steps: Annotated[int, Field(ge=1, le=HISTORY_STEPS)] = 4
        """Latest frames that the policy sees as they are."""

    stateless = True

    def __init__(self, layout: Layout, settings: Settings) -> None:
        long = HistoryConvolutions(layout.frame, _CONVOLUTIONS)
        super().__init__(layout, settings, long.steps * long.channels + settings.short_steps * layout.frame)
        self.long = long

    def embed(self, moments: Moments) -> Tensor:
        short = moments.history.frames(last=self.settings.short_steps)
        return torch.cat([self.long(moments.history).flatten(1), short.flatten(1)], dim=1)
