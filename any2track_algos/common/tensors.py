"""Named tensors as NumPy arrays, which is how they cross processes and reach the disk; and seeding."""

from collections.abc import Mapping

import numpy as np
import torch

from any2track_algos.common.run_folder import Arrays

_HAS_BFLOAT16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
_WORTH_CONVERTING = 20_000_000


def suits_bfloat16(multiplications: int) -> bool:
    """It doubles the speed of large products, on a processor that has it. Only learning may bear its rounding."""
    return _HAS_BFLOAT16 and torch.is_grad_enabled() and multiplications > _WORTH_CONVERTING


def to_arrays(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def load_arrays(tensors: Mapping[str, torch.Tensor], arrays: Arrays) -> None:
    """Overwrite each of `tensors`, in place, with the array of its name."""
    for name, tensor in tensors.items():
        if name not in arrays or arrays[name].shape != tensor.shape:
            raise ValueError(f"the checkpoint does not fit the run's settings: it lacks {name} {tuple(tensor.shape)}")
        tensor.detach().numpy()[...] = arrays[name]


def seed_everything(seed: int, steps: int) -> np.random.Generator:
    """A resumed run has taken `steps`, and so does not meet the same draws again."""
    rng = np.random.default_rng([seed, steps])
    torch.manual_seed(rng.integers(2**31))
    return rng
