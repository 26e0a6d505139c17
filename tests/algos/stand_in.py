"""A stand-in for a GPU, which computes on the CPU but keeps a GPU's rules.

Its tensors do not mix with the CPU's or become arrays. Its graphs replay the recorded operations and no Python.
It knows nothing of streams, or of speed.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
WAITING = {"item", "tolist", "numpy", "cpu", "unique", "nonzero", "__int__", "__float__", "__bool__", "__index__"}
CROSSING = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}


def tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def is_there(tensor):
    return hasattr(tensor.untyped_storage(), "there")


def put_there(values):
    for tensor in tensors(values):
        tensor.untyped_storage().there = True
    return values


class Rules(TorchFunctionMode):
    recording = False

    def __torch_function__(self, function, _, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__deepcopy__":
            return arguments[0].clone()
        if name == "register_hook" and is_there(arguments[0]):  # a backward pass runs outside of these rules
            return function(arguments[0], lambda gradient: put_there(arguments[1](gradient)))
        given = tensors((arguments, options))
        there = [tensor for tensor in given if is_there(tensor)]
        if name == "__get__" and there and (asked := function.__self__.__name__) in ("device", "is_cpu"):
            return {"device": GPU, "is_cpu": False}[asked]
        assert not (self.recording and there and name in WAITING), f"{name} waits for the GPU"
        devices = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.device)]
        if name in ("to", "cpu") and (devices or name == "cpu"):
            if (GPU in devices) == is_there(arguments[0]):
                return arguments[0]
            assert not self.recording, "a graph cannot hold a transfer"
            return put_there(arguments[0].clone()) if GPU in devices else arguments[0].clone()
        if options.get("device") == GPU:
            made = function(*arguments, **options | {"device": "cpu"})
            return made if there and name == "as_tensor" else put_there(made.clone())
        if name in ("numpy", "__array__") and there:
            assert options.get("force"), "a GPU's tensor is no array"
            return arguments[0].detach().numpy().copy()
        if there and name not in CROSSING:
            strays = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, np.ndarray)]
            strays += [tensor for tensor in given if tensor.ndim and not is_there(tensor)]
            assert not strays, f"{name} mixes devices"
            return put_there(function(*arguments, **options))
        return function(*arguments, **options)


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.replays = [], 0

    def __torch_dispatch__(self, operation, _, arguments=(), options=None):
        results = operation(*arguments, **options or {})
        if not operation.is_view:
            self.operations.append((operation, arguments, options or {}, results))
        return results

    def replay(self):
        self.replays += 1
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for operation, arguments, options, results in (
                self.operations if self.replays > 1 else ()
            ):  # recording ran it
                if torch.Tag.inplace_view not in operation.tags:
                    for kept, fresh in zip(tensors(results), tensors(operation(*arguments, **options)), strict=True):
                        kept.copy_(fresh.reshape(kept.shape))


@contextmanager
def recording(graph, **_):
    Rules.recording = True
    try:
        with graph:
            yield
    finally:
        Rules.recording = False


@contextmanager
def stand_in(monkeypatch):
    nothing, stream = lambda *_, **__: nullcontext(), Mock()
    replaced = {"is_available": lambda: True, "device_count": lambda: 1, "CUDAGraph": Graph, "graph": recording}
    replaced |= {"stream": nothing, "device": nothing, "set_sync_debug_mode": nothing}
    replaced |= dict.fromkeys(["Stream", "current_stream"], lambda *_, **__: stream)
    for module in ("common.graphs", "common.side_worker"):
        monkeypatch.setattr(f"any2track_algos.{module}.torch", Mock(cuda=Mock(**replaced)))
    for name in ("is_available", "device_count"):
        monkeypatch.setattr(torch.cuda, name, replaced[name])
    pool = lambda count: ThreadPoolExecutor(count, initializer=Rules().__enter__)  # noqa: E731
    monkeypatch.setattr("any2track_algos.optimizers.ppo.policy.thread_pool", pool)
    with Rules():
        yield
