"""CUDA graphs. An update is thousands of small kernels, and launching each from Python takes longer than running it."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from any2track_algos.common.device import CPU, to_device


class Graphed:
    """Calls `function` with its arguments as tensors on `device`. On a GPU, the third call is recorded and replayed.

    So the arguments keep their shapes, whatever else the function reads changes only in place, and each call
    overwrites the results of the last.
    """

    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self._function, self._device = function, device
        self._calls, self._recordable = 0, device.type == "cuda"
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *arguments: Any) -> Any:
        if not self._recordable:
            return self._function(*to_device(arguments, self._device))
        with torch.cuda.device(self._device):
            if self._graph is None:
                return self._rehearse(arguments)
            for kept, given in zip(self._inputs, tree_leaves(arguments), strict=True):
                if isinstance(given, float):
                    kept.fill_(given)
                elif given is not None:
                    kept.copy_(given if isinstance(given, Tensor) else to_device(given, CPU), non_blocking=True)
            self._graph.replay()
        return self._results

    def _rehearse(self, arguments: tuple[Any, ...]) -> Any:
        """The first call sets up libraries and constants, the second shows whether the function can be recorded."""
        self._calls += 1
        inputs, caller = to_device(arguments, self._device), torch.cuda.current_stream()
        (stream := _recording_stream(caller)).wait_stream(caller)
        with torch.cuda.stream(stream):
            results = (self._function, self._watch, self._record)[self._calls - 1](*inputs)
        caller.wait_stream(stream)
        return results

    def _watch(self, *inputs: Any) -> Any:
        with warnings.catch_warnings(record=True, action="always") as heard:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                results = self._function(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        for warning in heard:
            if "called a synchronizing" in (text := str(warning.message)):
                self._recordable, text = False, "this waits for the GPU, so learning is several times slower"
            if "prototype feature" not in text:  # torch says so of the watching itself
                warnings.warn_explicit(text, warning.category, warning.filename, warning.lineno, registry={})
        return results

    def _record(self, *inputs: Any) -> Any:
        inputs = tree_map_only(Tensor, Tensor.clone, inputs)  # the caller's own stay the caller's
        graph, self._inputs = torch.cuda.CUDAGraph(), tree_leaves(inputs)
        with _apart(), torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
            self._results = self._function(*inputs)
        graph.replay()
        self._graph = graph
        return self._results


@cache
def _recording_stream(caller: torch.cuda.Stream) -> torch.cuda.Stream:
    """The default stream cannot record, and a kernel keeps the priority of the stream that recorded it."""
    return torch.cuda.Stream(priority=caller.priority)


@contextmanager
def _apart() -> Iterator[None]:
    """A graph gets cuBLAS scratch memory of its own, which no other can free or overwrite while it runs."""
    gc.disable()  # freeing an old graph would spoil the recording
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()
        gc.enable()
