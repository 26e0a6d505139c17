"""Named tensors as NumPy arrays, which is how they cross processes and reach the disk; and seeding."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from any2track_algos.common import team
from any2track_algos.common.run_folder import Arrays

Portable = Mapping[str, Any]  # of arrays, or of tensors on a GPU

# Elsewhere it is emulated, and slower than float32. The first test obeys ATEN_CPU_CAPABILITY.
_HAS_BFLOAT16 = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu.get_capabilities()["avx512_bf16"]
_WORTH_CONVERTING = 4_000_000


def suits_bfloat16(multiplications: int) -> bool:
    """It doubles the speed of large products, on a processor that has it. Only learning may bear its rounding."""
    return _HAS_BFLOAT16 and torch.is_grad_enabled() and multiplications > _WORTH_CONVERTING


def to_arrays(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}


def portable(values: Any) -> Any:
    """For the other half of a learner. Arrays cross processes much faster than tensors; a GPU's tensors stay there."""
    return tree_map_only(
        torch.Tensor, lambda tensor: tensor.numpy(force=True) if tensor.is_cpu else tensor.detach(), values
    )


def load_arrays(tensors: Mapping[str, torch.Tensor], arrays: Portable) -> None:
    """Overwrite each of `tensors`, in place, with the array of its name."""
    for name, tensor in tensors.items():
        if name not in arrays or arrays[name].shape != tensor.shape:
            raise ValueError(f"the checkpoint does not fit the run's settings: it lacks {name} {tuple(tensor.shape)}")
        tensor.detach().copy_(torch.as_tensor(arrays[name]))


def seed_everything(seed: int, steps: int) -> np.random.Generator:
    """A resumed run has taken `steps`, and so does not meet the same draws again."""
    rng = np.random.default_rng([seed, steps, team.rank()])
    torch.manual_seed(rng.integers(2**31))
    return rng
