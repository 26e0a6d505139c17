"""The processes that torchrun starts, which train one policy together. Alone, each function here does nothing.

Every process must call them in the same order. Torch is imported late, since running a policy may do without it.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if size() > 1 else 0


def leads() -> bool:
    return rank() == 0


def local_rank() -> int:
    """Among the processes of this machine."""
    return int(os.environ["LOCAL_RANK"]) if size() > 1 else 0


@contextmanager
def joined() -> Iterator[None]:
    """Each process of a machine gets cores of its own. NCCL needs a GPU for each; gloo can share one."""
    if size() == 1:
        yield
        return
    import torch

    here = int(os.environ["LOCAL_WORLD_SIZE"])
    if has_own_gpu := torch.cuda.device_count() >= here:
        torch.cuda.set_device(local_rank())
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if has_own_gpu else "gloo")
    with _own_cores(here):
        yield
    torch.distributed.destroy_process_group()  # not after an error: NCCL would wait for the others


@contextmanager
def _own_cores(processes: int) -> Iterator[None]:
    if not hasattr(os, "sched_getaffinity") or len(cores := sorted(os.sched_getaffinity(0))) < processes:
        yield
        return
    os.sched_setaffinity(0, np.array_split(cores, processes)[local_rank()].tolist())
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def from_leader(work: Callable[[], T]) -> T:
    """The leader alone does `work`. Everyone gets its result, or its complaint."""
    if size() == 1:
        return work()
    outcome: list[Any] = [None]
    try:
        outcome[0] = work() if leads() else None
    except (ValueError, OSError) as error:
        outcome[0] = error
    _together("broadcast_object_list", outcome, src=0, device="cpu")
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def copy_leader(tensors: Iterable[Any]) -> None:
    for tensor in tensors if size() > 1 else ():
        _together("broadcast", tensor.detach(), src=0)


def mean(tensors: Sequence[Any]) -> Sequence[Any]:
    if size() == 1:
        return tensors
    import torch

    _together("all_reduce", whole := torch.cat([tensor.flatten() for tensor in tensors]) / size())
    parts = whole.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def total(values: Any) -> np.ndarray:
    values = np.array(values, float)
    if size() > 1:
        import torch

        _together("all_reduce", torch.from_numpy(values))
    return values


def _together(collective: str, *arguments: Any, **options: Any) -> None:
    import torch

    try:
        getattr(torch.distributed, collective)(*arguments, **options)
    except RuntimeError as error:
        raise ConnectionError(
            f"cannot reach the job's other processes ({error}); if one died, --resume goes on from the last checkpoint"
        ) from None
