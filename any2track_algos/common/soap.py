"""SOAP (Vyas et al., arXiv 2409.11321): Adam, run in the eigenbasis of each matrix's gradient statistics."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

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
        self._skipped = 0
        self.state = {"steps": torch.zeros((), dtype=torch.int64), "norm": torch.zeros(())}
        for i, parameter in enumerate(self._stacks):
            self.state |= {f"{i}.{name}": torch.zeros_like(parameter) for name in ("mean", "variance")}
            if parameter.ndim == 3:
                for side, size in zip(("rows", "columns"), parameter.shape[1:], strict=True):
                    self.state[f"{i}.{side}"] = torch.zeros(len(parameter), size, size)
                    self.state[f"{i}.{side}_basis"] = torch.eye(size).repeat(len(parameter), 1, 1)

    def minimise(self, loss: Tensor, rate: float) -> None:
        self.step(self.gradients(loss), rate)

    def gradients(self, loss: Tensor) -> Sequence[Tensor]:
        return torch.autograd.grad(loss, self._parameters, materialize_grads=True)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        """Take one step down `gradients`. One that is not finite is skipped.

        One far above the recent norm is cut down, or it would swell the variances and stall learning for long after.
        """
        norm = torch.nn.utils.get_total_norm(gradients)
        if not norm.isfinite():
            self._skipped += 1
            if self._skipped >= _MOST_SKIPS:
                raise ValueError(
                    f"training diverged: {_MOST_SKIPS} gradients in a row were not finite; try lower rates"
                )
            return
        self._skipped = 0
        steps = int(self.state["steps"].add_(1))
        kept = norm.clamp(max=_NORM_CAP * self.state["norm"]) if self.state["norm"] > 0 else norm
        self.state["norm"].lerp_(kept, max(1 / steps, 0.05))
        shrink = kept / (norm + 1e-30)
        rate *= (1 - _VARIANCE_DECAY**steps) ** 0.5 / (1 - self._momentum**steps)
        for i, (parameter, gradient) in enumerate(zip(self._stacks, gradients, strict=True)):
            gradient = gradient.reshape(parameter.shape) * shrink
            mean, variance = self.state[f"{i}.mean"].lerp_(gradient, 1 - self._momentum), self.state[f"{i}.variance"]
            if parameter.ndim == 3:
                # Staggered, so that no single step pays for every refresh.
                left, right = self._bases(i, gradient, refresh=steps < 5 or (steps + 3 * i) % _REFRESH_STEPS == 0)
                gradient, mean = left.mT @ gradient @ right, left.mT @ mean @ right
            update = mean / (variance.lerp_(gradient.square(), 1 - _VARIANCE_DECAY).sqrt() + 1e-8)
            if self._capped:
                update.clamp_(-_LARGEST_UPDATE, _LARGEST_UPDATE)
            parameter.sub_(left @ update @ right.mT if parameter.ndim == 3 else update, alpha=rate)

    def _bases(self, i: int, gradient: Tensor, refresh: bool) -> list[Tensor]:
        bases = []
        for axis, side, factor in ((1, "rows", gradient), (2, "columns", gradient.mT)):
            statistics, basis = self.state[f"{i}.{side}"], self.state[f"{i}.{side}_basis"]
            statistics.baddbmm_(factor, factor.mT, beta=_VARIANCE_DECAY)
            if refresh:  # one round of power iteration, largest direction first
                stretched, variance = statistics @ basis, self.state[f"{i}.variance"]
                order = (basis * stretched).sum(1).argsort(dim=1, descending=True)
                variance.copy_(variance.take_along_dim(order.unsqueeze(3 - axis), axis))
                basis.copy_(torch.linalg.qr(stretched.take_along_dim(order[:, None], 2)).Q)
            bases.append(basis)
        return bases


def _as_stack(parameter: Tensor, rotate: bool) -> Tensor:
    """A view with three axes if the parameter is to be rotated, and with one if not."""
    if rotate and parameter.ndim == 2 and max(parameter.shape) <= _LONGEST_SIDE:
        return parameter[None]
    return parameter if rotate and parameter.ndim == 3 else parameter.view(-1)
