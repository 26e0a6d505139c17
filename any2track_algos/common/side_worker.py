"""A `Worker` without a process. On a GPU it still works beside the caller, whose kernels run while its Python does."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only


class SideWorker:
    """`answer` does the work, on a stream of its own. That waits for the caller's only as far as the `ask`."""

    def __init__(self, device: torch.device, factory: Callable[..., Any], *arguments: Any) -> None:
        self._stream = _side_stream(device) if device.type == "cuda" else None
        self._target = factory(*arguments)

    def ask(self, method: str, *arguments: Any) -> None:
        self._method, self._arguments = method, tree_map_only(Tensor, Tensor.clone, arguments)
        if self._stream:
            self._stream.wait_stream(torch.cuda.current_stream(self._stream.device))

    def answer(self) -> Any:
        with torch.cuda.stream(self._stream):
            answer = getattr(self._target, self._method)(*self._arguments)
        if self._stream:
            torch.cuda.current_stream(self._stream.device).wait_stream(self._stream)
        return answer

    def call(self, method: str, *arguments: Any) -> Any:
        self.ask(method, *arguments)
        return self.answer()

    def close(self) -> None:
        del self._target


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device, priority=-1)  # the physics waits for its actions
