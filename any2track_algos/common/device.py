"""Where the networks learn. The physics is always on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from any2track_algos.common import team

CPU = torch.device("cpu")


def torch_device(name: str) -> torch.device:
    """Under torchrun, each process of a machine takes the next GPU."""
    if name != "cuda":
        return CPU
    return torch.device(name, team.local_rank() % torch.cuda.device_count())


def to_device(values: Any, device: torch.device) -> Any:
    """Arrays and floats as tensors, in any nest of tuples, lists and dicts."""

    def move(leaf: Any) -> Any:
        return torch.as_tensor(leaf).to(device) if isinstance(leaf, np.ndarray | Tensor | float) else leaf

    return tree_map(move, values)


def constant(values: np.ndarray, beside: Tensor) -> Tensor:
    """`values` on the device of `beside`. They are uploaded once, since a CUDA graph cannot hold an upload."""
    if beside.is_cpu:
        return torch.from_numpy(values)
    return _uploaded(values.tobytes(), values.dtype, values.shape, beside.device)


@cache
def _uploaded(content: bytes, dtype: np.dtype, shape: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor(np.frombuffer(content, dtype).reshape(shape)).to(device)


@contextmanager
def rough_products() -> Iterator[None]:
    """TF32 on a GPU: several times as fast, and as exact as a gradient needs."""
    products = torch.backends.cuda.matmul
    before, products.fp32_precision = products.fp32_precision, "tf32"
    try:
        yield
    finally:
        products.fp32_precision = before
