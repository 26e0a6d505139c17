"""How fast PPO learns from round to round."""

from any2track_algos.common.budget import linear_decay
from any2track_algos.optimizers.ppo.settings import RolloutSettings

_MOST_CHANGE = 1.3  # of the policy's rate in one round
_LEAST_RATE, _MOST_RATE = 1e-6, 1e-2


def decay(progress: float) -> float:
    return linear_decay(progress, over_last=0.5, final=0.1)


def adapted_rate(rate: float, kl: float, settings: RolloutSettings, progress: float) -> float:
    """The policy's rate before `decay`, after a round that moved it by `kl`. KL grows as the rate's square."""
    if not settings.target_kl:
        return rate
    change = decay(progress) * (settings.target_kl / max(kl, 1e-12)) ** 0.5
    return min(max(rate * min(max(change, 1 / _MOST_CHANGE), _MOST_CHANGE), _LEAST_RATE), _MOST_RATE)
