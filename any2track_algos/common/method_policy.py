"""A trained `Method` at work: NumPy in and out, with its history as the policy's state."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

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
