"""A trained `Method` at work: NumPy in and out, with its history as the policy's state."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from any2track_algos.common.history import HISTORY_STEPS, History
from any2track_algos.common.mlp_policy import as_observations
from any2track_algos.method import Method, Moments


def deployed_tensors(method: Method) -> dict[str, Tensor]:
    return {
        name: value for name, value in method.state_dict().items() if name.split(".")[0] not in method.training_only
    }


class MethodPolicy:
    def __init__(self, method: Method) -> None:
        self.method = method.eval().requires_grad_(False)
        self.oracle = method.stages()[method.stage].oracle

    @torch.no_grad()
    def predict(
        self, observations: Any, state: np.ndarray | None = None, episode_start: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Actions (..., 29), and the state to pass next time. With no state, every episode starts."""
        method, layout = self.method, self.method.layout
        if isinstance(observations, dict) != self.oracle:
            raise ValueError(f"this policy needs an environment made with privileged={self.oracle}")
        given = as_observations(observations["policy"] if self.oracle else observations, layout.size)
        seen, frame = layout.split(torch.tensor(given).view(-1, layout.size))
        frames = frame = method.standardise_frames(frame)[:, None].expand(-1, HISTORY_STEPS, -1)
        if state is not None:
            frames = torch.cat([torch.from_numpy(state)[:, 1:], frame[:, :1]], dim=1)
            if episode_start is not None:
                starting = torch.tensor(np.reshape(episode_start, -1), dtype=torch.bool)
                frames[starting] = frame[starting]
        privileged = None
        if self.oracle:
            privileged = method.standardise_privileged(torch.tensor(observations["privileged"]).view(len(seen), -1))
        actions = method(seen, method.embed(Moments(seen, History.of(frames), privileged))).tanh()
        return actions.numpy().reshape(*given.shape[:-1], -1), frames.numpy()

    def to_module(self) -> nn.Module:
        return _Step(self.method)


class _Step(nn.Module):
    """One robot's step, for export. Its state is a flag that the episode has begun, then the history."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method, self.state_size = copy.deepcopy(method), 1 + HISTORY_STEPS * method.layout.frame
        del self.method._stage
        self.method.__dict__["_stage"] = method.stage  # a graph cannot branch on a tensor

    def forward(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        method, begun = self.method, state[:, :1]
        seen, frame = method.layout.split(observation)
        frame = method.standardise_frames(frame)[:, None]
        earlier = state[:, 1 + method.layout.frame :].view(1, HISTORY_STEPS - 1, method.layout.frame)
        frames = torch.cat([earlier + (1 - begun) * frame, frame], dim=1)
        action = method(seen, method.embed(Moments(seen, History.of(frames)))).tanh()
        return action, torch.cat([torch.ones_like(begun), frames.flatten(1)], dim=1)
