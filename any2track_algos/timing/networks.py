"""Timing a network's forward and backward pass, beside its matrix products."""

from collections.abc import Iterator

import torch

from any2track_algos.common.settings import MethodSettings
from any2track_algos.common.task import TASK
from any2track_algos.common.tensors import suits_bfloat16
from any2track_algos.common.threads import torch_threads
from any2track_algos.ppo import Ppo
from any2track_algos.timing.figures import Figure, beside_floor, median_seconds
from any2track_envs.config import Config


def time_tracker(batch: int, seconds: float) -> Iterator[Figure]:
    method = Ppo.for_task(Config(**TASK), MethodSettings())
    inputs = torch.randn(batch, method.layout.observations.size, requires_grad=True)
    weights = [layer.detach() for layer in method.tracker.layers if layer.ndim == 3]
    rough = suits_bfloat16(batch * sum(weight.numel() for weight in weights))
    weights = [weight.bfloat16() if rough else weight for weight in weights]
    factors = [(weight, *(torch.randn(2, batch, size).to(weight) for size in weight.shape[1:])) for weight in weights]

    def whole() -> object:
        return torch.autograd.grad(method(inputs, None).sum(), [inputs, *method.tracker.layers])

    def bare() -> object:
        return [(units @ weight, grads @ weight.mT, units.mT @ grads) for weight, units, grads in factors]

    with torch_threads(1):
        whole()  # loads compiled code
        ours, floor = (1000 * median_seconds(work, seconds / 4) for work in (whole, bare))
    name = f"the tracker there and back, {batch} samples in {'bfloat16' if rough else 'float32'}"
    yield from beside_floor(name, ours, "its products", floor, "ms")
