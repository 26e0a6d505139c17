"""Named tensors as NumPy arrays, which is how they cross processes and reach the disk."""

from collections.abc import Mapping

import torch

from any2track_algos.common.run_folder import Arrays


def to_arrays(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def load_arrays(tensors: Mapping[str, torch.Tensor], arrays: Arrays) -> None:
    """Overwrite each of `tensors`, in place, with the array of its name."""
    for name, tensor in tensors.items():
        if name not in arrays or arrays[name].shape != tensor.shape:
            raise ValueError(f"the checkpoint does not fit the run's settings: it lacks {name} {tuple(tensor.shape)}")
        tensor.detach().numpy()[...] = arrays[name]
