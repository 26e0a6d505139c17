"""Sharing the cores between torch and the physics.

Torch's own threads spin after each product, on the cores that the physics needs next. So a learner keeps torch to one
thread, and gives independent pieces of work to a pool whose threads sleep.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from any2track_envs.world.simulator import usable_cores

_MOST_THREADS = 8  # beyond this they only wait for the interpreter's lock


def thread_count() -> int:
    return min(usable_cores(), _MOST_THREADS)


def thread_pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, initializer=torch.get_num_threads)  # the call makes a thread adopt the count


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
