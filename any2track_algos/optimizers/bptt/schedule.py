"""What changes from one round to the next."""

from math import ceil
from typing import NamedTuple, Self

from any2track_algos.common.budget import linear_decay
from any2track_algos.optimizers.bptt.settings import BpttSettings

_MODEL_RAMP_ROUNDS, _POLICY_RAMP_ROUNDS = 20, 120  # a quick policy would exploit the young model
_FIRST_SIZE, _FIRST_FORESIGHT = 0.3, 0.5  # where batches and 1 / (1 - discount) start, as shares of their settings


class Round(NamedTuple):
    decay: float  # the factor on every rate
    collect_steps: int
    model_batch: int
    model_rate: float
    policy_batch: int
    policy_rate: float  # 0 while the world model warms up
    discount: float

    @classmethod
    def numbered(cls, number: int, of_stage: int, spent: float, settings: BpttSettings) -> Self:
        """Early rounds are small and short-sighted: gradients are clear then, and the critic cannot yet see far.

        Each stage, of whose budget the share `spent` is gone, warms up and decays anew.
        """
        grown = min(number / settings.growth_rounds, 1)
        size, foresight = (1 - (1 - first) * (1 - grown) for first in (_FIRST_SIZE, _FIRST_FORESIGHT))
        size = size if settings.device == "cpu" else 1  # a CUDA graph has one size, and a small batch saves no time
        decay = linear_decay(spent, over_last=0.6, final=0.05)

        def rate_factor(rounds_trained: int, ramp: int) -> float:
            return decay * min(max(rounds_trained, 0) / ramp, 1)

        return cls(
            decay=decay,
            collect_steps=max(round(size * settings.collect_steps), 1),
            model_batch=ceil(size * settings.model_batch),
            model_rate=settings.model_rate * rate_factor(of_stage, _MODEL_RAMP_ROUNDS),
            policy_batch=ceil(size * settings.policy_batch),
            policy_rate=settings.policy_rate * rate_factor(of_stage - settings.warmup_rounds, _POLICY_RAMP_ROUNDS),
            discount=max(1 - (1 - settings.discount) / foresight, 0.0),
        )
