"""SOAP (Vyas et al., arXiv 2409.11321): Adam, run in the eigenbasis of each matrix's gradient statistics."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from any2track_algos.common import team
from any2track_algos.common.device import CPU
from any2track_algos.common.graphs import Graphed

_SIDES = "rows", "columns"
_REFRESH_STEPS = 25
_MOST_SKIPS = 50
_NORM_CAP = 2.0
_VARIANCE_DECAY = 0.99
_LARGEST_UPDATE = 3.0  # Adam's never gets this far; here it can, while a variance lags behind a new basis
_LONGEST_SIDE = 640  # of a lone matrix that is worth rotating


class Soap:
    """Rotates matrices, and stacks of them (blocks, in, out). All state is in `state`.

    Other parameters get plain Adam, as do all of them if `rotate` is false. `capped` bounds each step, for a
    learner that one leap would ruin.
    """

    def __init__(
        self, parameters: Iterable[Tensor], momentum: float, rotate: bool = True, capped: bool = False
    ) -> None:
        self._parameters, self._momentum, self._capped = list(parameters), momentum, capped
        self._stacks = [_as_stack(parameter.detach(), rotate) for parameter in self._parameters]
        device = self._stacks[0].device if self._stacks else CPU
        self._skipped = torch.zeros((), device=device)
        self.state = {"steps": torch.zeros((), dtype=torch.int64), "norm": torch.zeros((), device=device)}
        for i, parameter in enumerate(self._stacks):
            self.state |= {f"{i}.{name}": torch.zeros_like(parameter) for name in ("mean", "variance")}
            if parameter.ndim == 3:
                for side, size in zip(_SIDES, parameter.shape[1:], strict=True):
                    self.state[f"{i}.{side}"] = parameter.new_zeros(len(parameter), size, size)
                    self.state[f"{i}.{side}_basis"] = torch.eye(size, device=device).repeat(len(parameter), 1, 1)
        self._absorb, self._descend = Graphed(self._absorb_eagerly, device), Graphed(self._descend_eagerly, device)

    def named_state(self, prefix: str) -> dict[str, Tensor]:
        return {f"{prefix}.{key}": value for key, value in self.state.items()}

    def minimise(self, loss: Tensor, rate: float) -> None:
        self.step(self.gradients(loss), rate)

    def gradients(self, loss: Tensor) -> Sequence[Tensor]:
        return torch.autograd.grad(loss, self._parameters, materialize_grads=True)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        """Take one step down `gradients`, averaged over the team. One that is not finite moves nothing."""
        steps = int(self.state["steps"].add_(1))
        if steps % _MOST_SKIPS == 0 and self._skipped >= _MOST_SKIPS:  # rarely, since it waits for a GPU
            raise ValueError(f"training diverged: {_MOST_SKIPS} gradients in a row were not finite; try lower rates")
        gradients = self._absorb(team.mean(gradients), max(1 / steps, 0.05))
        for i, parameter in enumerate(self._stacks):
            # Staggered, so that no single step pays for every refresh.
            if parameter.ndim == 3 and (steps < 5 or (steps + 3 * i) % _REFRESH_STEPS == 0):
                self._refresh_bases(i)
        self._descend(gradients, float(rate) * (1 - _VARIANCE_DECAY**steps) ** 0.5 / (1 - self._momentum**steps))
        if steps % _REFRESH_STEPS == 0:
            team.copy_leader(self._stacks)  # unlike machines round differently

    def _absorb_eagerly(self, gradients: Sequence[Tensor], norm_weight: Tensor) -> list[Tensor]:
        """A gradient far above the recent norm is cut down, or it would swell the variances and stall learning."""
        norm, recent = torch.nn.utils.get_total_norm(gradients), self.state["norm"]
        finite = norm.isfinite()
        self._skipped.add_(1).mul_(~finite)
        kept = norm.minimum(_NORM_CAP * recent).where(recent > 0, norm).where(finite, recent)
        recent.lerp_(kept, norm_weight)
        shrink, shrunk = kept / (norm + 1e-30), []
        for i, (parameter, gradient) in enumerate(zip(self._stacks, gradients, strict=True)):
            shrunk.append(gradient := (gradient.reshape(parameter.shape) * shrink).nan_to_num_(0, 0, 0))
            self.state[f"{i}.mean"].lerp_(gradient, 1 - self._momentum)
            if parameter.ndim == 3:
                for side, factor in zip(_SIDES, (gradient, gradient.mT), strict=True):
                    self.state[f"{i}.{side}"].baddbmm_(factor, factor.mT, beta=_VARIANCE_DECAY)
        return shrunk

    def _descend_eagerly(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        rate = rate * (self._skipped == 0)
        for i, (parameter, gradient) in enumerate(zip(self._stacks, gradients, strict=True)):
            mean, variance = self.state[f"{i}.mean"], self.state[f"{i}.variance"]
            if parameter.ndim == 3:
                left, right = (self.state[f"{i}.{side}_basis"] for side in _SIDES)
                gradient, mean = left.mT @ gradient @ right, left.mT @ mean @ right
            update = mean / (variance.lerp_(gradient.square(), 1 - _VARIANCE_DECAY).sqrt() + 1e-8)
            if self._capped:
                update.clamp_(-_LARGEST_UPDATE, _LARGEST_UPDATE)
            parameter.addcmul_(left @ update @ right.mT if parameter.ndim == 3 else update, rate, value=-1)

    def _refresh_bases(self, i: int) -> None:
        """One round of power iteration, largest direction first."""
        for axis, side in enumerate(_SIDES, 1):
            basis, variance = self.state[f"{i}.{side}_basis"], self.state[f"{i}.variance"]
            stretched = self.state[f"{i}.{side}"] @ basis
            order = (basis * stretched).sum(1).argsort(dim=1, descending=True)
            variance.copy_(variance.take_along_dim(order.unsqueeze(3 - axis), axis))
            basis.copy_(torch.linalg.qr(stretched.take_along_dim(order[:, None], 2)).Q)


def _as_stack(parameter: Tensor, rotate: bool) -> Tensor:
    """A view with three axes if the parameter is to be rotated, and with one if not."""
    if rotate and parameter.ndim == 2 and max(parameter.shape) <= _LONGEST_SIDE:
        return parameter[None]
    return parameter if rotate and parameter.ndim == 3 else parameter.view(-1)
