"""What is made of weights alone need not be made again at each step of a rollout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch

T = TypeVar("T")
_made: ContextVar[dict[Any, Any]] = ContextVar("made")


@contextmanager
def weights_at_rest() -> Iterator[None]:
    """A promise that no weight changes meanwhile."""
    token = _made.set({})
    try:
        yield
    finally:
        _made.reset(token)


def once_at_rest(make: Callable[..., T], *weights: torch.Tensor) -> T:
    """`make(*weights)`, which is remembered while the weights are at rest."""
    made, key = _made.get({}), (make, torch.is_grad_enabled(), *map(id, weights))
    if key not in made:
        made[key] = make(*weights), weights  # kept, so that their ids stay theirs
    return made[key][0]
