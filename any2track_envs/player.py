"""Calling a policy, whichever of the two forms it has."""

import inspect
from typing import Any

import numpy as np

from any2track_envs.task.actions import as_actions


def check_policy(policy: Any) -> None:
    if not (callable(policy) or hasattr(policy, "predict")):
        raise ValueError(f"a policy is a callable or has predict(), got {policy!r}; for a run folder use load_policy")


class Player:
    """Plays one batch of episodes that start together, and keeps the policy's memory of them."""

    def __init__(self, policy: Any) -> None:
        self._policy, self.oracle = policy, bool(getattr(policy, "oracle", False))
        self._memory: Any = None
        self._first = True
        # Stable-Baselines3 samples its actions unless it is told not to.
        can_sample = hasattr(policy, "predict") and "deterministic" in inspect.signature(policy.predict).parameters
        self._options = {"deterministic": True} if can_sample else {}

    def __call__(self, observations: Any) -> np.ndarray:
        count = len(observations["policy"] if self.oracle else observations)
        if hasattr(self._policy, "predict"):
            starts, self._first = np.full(count, self._first), False
            actions, self._memory = self._policy.predict(observations, self._memory, starts, **self._options)
        else:
            actions = self._policy(observations)
        return as_actions(actions, (count,))
