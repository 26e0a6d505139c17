"""Trying a method on made-up moments, so that a mistake in it is named before any training."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from any2track_algos.common.history import HISTORY_STEPS, NO_HISTORY, History
from any2track_algos.common.method_policy import deployed_tensors
from any2track_algos.common.settings import ReplaySettings
from any2track_algos.method import Method, Moments


@torch.no_grad()
def check_method(method: Method) -> None:
    name, layout, values = type(method).__name__, method.layout, torch.Generator().manual_seed(0)
    shapes = (layout.observations.size,), (HISTORY_STEPS, layout.frame), (layout.privileged.size,)
    seen, frames, privileged = (torch.randn(3, *shape, generator=values) for shape in shapes)
    moments = Moments(seen, History.of(frames) if method.has_history else NO_HISTORY, privileged)
    if unknown := set(method.training_only) - {key.split(".")[0] for key in method.state_dict()}:
        raise ValueError(f"{name}.training_only names {unknown.pop()!r}, which is none of its modules")
    for method.stage, stage in enumerate(method.stages()):  # noqa: B020
        if stage.replay and not isinstance(method.settings, ReplaySettings):
            raise ValueError(f"{name} learns from replay, so its Settings must subclass ReplaySettings")
        embedding, actions = _act(method, moments)
        if not actions.isfinite().all():
            raise ValueError(f"{name} puts out actions that are not finite")
        if not _act(_as_saved(method), moments)[1].isfinite().all():
            raise ValueError(f"{name} acts through a module in training_only, which the saved policy leaves out")
        with _blaming(f"{name}.losses failed"):
            losses = method.losses(moments, embedding)
        if not isinstance(losses, dict):
            raise ValueError(f"{name}.losses must return a dict of named scalars")
        if stage.encoder and not (stage.policy and not losses and stage.encoder(moments.history).equal(embedding)):
            raise ValueError(f"{name}: a stage with an encoder needs a policy, no losses, and embed to be that encoder")
        for key, loss in losses.items():
            if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.isfinite()):
                raise ValueError(f"{name}.losses: {key!r} must be one finite number, as a tensor")


def _act(method: Method, moments: Moments) -> tuple[Tensor | None, Tensor]:
    name, past = type(method).__name__, f"{HISTORY_STEPS} frames" if method.has_history else "no frames"
    with _blaming(f"{name}.embed failed on a history of {past}"):
        embedding = method.embed_fairly(moments)
    with _blaming(f"{name}.forward failed; does embed return embedding_size values?"):
        return embedding, method(moments.observations, embedding)


def _as_saved(method: Method) -> Method:
    """A copy in which the weights that are not saved are NaN."""
    saved, kept = copy.deepcopy(method), deployed_tensors(method)
    for key, weight in saved.named_parameters():
        if key not in kept:
            weight.fill_(torch.nan)
    return saved


@contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # torch's, for shapes that do not fit
        raise ValueError(f"{culprit} ({error})") from error
