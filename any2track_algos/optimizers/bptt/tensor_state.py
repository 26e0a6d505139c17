"""The suite's states as tensors, so that its observations and rewards can be differentiated."""

import numpy as np
import torch
from torch import Tensor

from any2track_algos.common.device import constant
from any2track_algos.optimizers.bptt.tensor_kinematics import TensorPose, pose_of
from any2track_envs.state import FIELDS, Reference, State

_SIZES = list(FIELDS.values())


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
        sizes = np.diff([*starts, values.shape[1]])
        return values @ self.constant(np.eye(len(starts), dtype=np.float32).repeat(sizes, axis=0))

    def cross(self, a: Tensor, b: Tensor) -> Tensor:
        return torch.linalg.cross(a, b)

    def constant(self, values: np.ndarray) -> Tensor:
        return constant(values, self.vector)

    def posed(self, joint_pos: Tensor) -> TensorPose:
        return pose_of(joint_pos, self.gravity)


class TensorReference(Reference, TensorState):
    def split(self, vector: Tensor) -> list[Tensor]:
        return list(vector.split_with_sizes([*_SIZES, vector.shape[1] - sum(_SIZES)], dim=1))
