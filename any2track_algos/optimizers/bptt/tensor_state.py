"""The suite's states as tensors, so that its observations and rewards can be differentiated."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from any2track_envs import kinematics
from any2track_envs.state import FIELDS, Reference, State

_SIZES = list(FIELDS.values())


class _Kinematics(torch.autograd.Function):
    """The suite's compiled kinematics as one node of the graph, in place of hundreds of small ones."""

    @staticmethod
    def forward(ctx: Any, joint_pos: Tensor, gravity: Tensor) -> tuple[Tensor, Tensor]:
        ctx.gravity = gravity.detach().numpy()
        ctx.pose = kinematics.forward(joint_pos.detach().numpy(), ctx.gravity)
        return torch.from_numpy(ctx.pose.links), torch.from_numpy(ctx.pose.rise)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, kinematics.pull_back(ctx.pose, ctx.gravity, *(g.numpy() for g in grads))))


class TensorPose(NamedTuple):
    links: Tensor
    rise: Tensor


class TensorState(State):
    xp = torch

    @staticmethod
    def join(states: "list[TensorState]") -> "TensorState":
        """Many batches as one, reusing their kinematics."""
        joined = TensorState(torch.cat([state.vector for state in states]))
        joined.pose = TensorPose(*map(torch.cat, zip(*(state.pose for state in states), strict=True)))
        return joined

    def split(self, vector: Tensor) -> list[Tensor]:
        return list(vector.split_with_sizes(_SIZES, dim=1))  # one node of the graph, where slices would be seven

    def sum_groups(self, values: Tensor, starts: list[int]) -> Tensor:
        sizes = torch.tensor(np.diff([*starts, values.shape[1]]))
        return values @ torch.eye(len(starts)).repeat_interleave(sizes, dim=0)

    def cross(self, a: Tensor, b: Tensor) -> Tensor:
        return torch.linalg.cross(a, b)

    def constant(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values)

    def posed(self, joint_pos: Tensor) -> TensorPose:
        return TensorPose(*_Kinematics.apply(joint_pos, self.gravity))


class TensorReference(Reference, TensorState):
    def split(self, vector: Tensor) -> list[Tensor]:
        return list(vector.split_with_sizes([*_SIZES, vector.shape[1] - sum(_SIZES)], dim=1))
