"""The processes that torchrun starts, which train one policy together. Alone, each function here does nothing.

Every process must call them in the same order. Torch is imported late, since running a policy may do without it.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from any2track_algos.common.budget import Budget, Limit
from any2track_envs.motion.sampling import StartSampler

T = TypeVar("T")
_TOTALS = {"buffer_size", "model_batch", "policy_batch", "replay_batch", "replay_size"}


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


def own_share(settings: Any) -> Any:
    """A run's robots, batches and buffers are totals, so that it learns alike at any size."""
    if settings.num_envs < size():
        raise ValueError(f"num_envs is {settings.num_envs}, which leaves some of the {size()} processes no robot")
    shares = {name: -(-value // size()) for name, value in settings if name in _TOTALS}
    return settings.replace(num_envs=settings.num_envs // size(), **shares) if size() > 1 else settings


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


def pool_failures(sampler: StartSampler) -> None:
    if size() > 1:
        sampler.failure_weight = size()  # so that the mean gains all the failures of a round
        sampler.restore(total(sampler.failures) / size())


class TeamBudget(Budget):
    """Its clock moves only when the processes settle, so that all of them change rates and stages together."""

    def __init__(self, limit: Limit, started: float, steps: int = 0) -> None:
        super().__init__(limit, started, steps)
        self._settled_steps = steps
        self.settle()

    @property
    def seconds(self) -> float:
        return self._settled_seconds

    def settle(self) -> bool:
        own = super().seconds * leads(), self.steps - self._settled_steps, self.interrupted.is_set()
        self._settled_seconds, steps, stops = total(own).tolist()
        self.steps = self._settled_steps = self._settled_steps + int(steps)
        if stops:
            self.interrupted.set()
        return bool(stops)


def _together(collective: str, *arguments: Any, **options: Any) -> None:
    import torch

    try:
        getattr(torch.distributed, collective)(*arguments, **options)
    except RuntimeError as error:
        raise ConnectionError(
            f"cannot reach the job's other processes ({error}); if one died, --resume goes on from the last checkpoint"
        ) from None
