"""The suite's kinematics on tensors, as one node of the graph in place of hundreds of small ones."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from any2track_algos.common.device import constant
from any2track_envs import kinematics
from any2track_envs.kinematics import NUM_CONTACT_POINTS, NUM_LINKS, POINTS, TREE


class TensorPose(NamedTuple):
    links: Tensor
    points: Tensor  # without a gradient
    rise: Tensor


def pose_of(joint_pos: Tensor, gravity: Tensor) -> TensorPose:
    return TensorPose(*(_Compiled if joint_pos.is_cpu else InTorch).apply(joint_pos, gravity))


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, joint_pos: Tensor, gravity: Tensor) -> tuple[Tensor, ...]:
        ctx.gravity = gravity.detach().numpy()
        ctx.pose = pose = kinematics.forward(joint_pos.detach().numpy(), ctx.gravity)
        return tuple(map(torch.from_numpy, (pose.links, pose.points, pose.rise)))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            map(torch.from_numpy, kinematics.pull_back(ctx.pose, ctx.gravity, *(g.numpy() for g in grads[::2])))
        )


def _path_to(link: int) -> list[int]:
    return [*_path_to(TREE["parent"][link]), link] if link else []


def _transforms(angle: float) -> np.ndarray:
    """From each link's frame to its parent's, with every joint at `angle`. The pelvis has neither."""
    transforms = np.tile(np.eye(4, dtype=np.float32), (NUM_LINKS, 1, 1))
    transforms[1:, :3, :3] = (TREE["rest"] @ Rotation.from_rotvec(angle * np.eye(3)[TREE["axis"]]).as_matrix())[1:]
    transforms[1:, :3, 3] = TREE["offset"][1:]
    return transforms


# The limbs side by side, (depth, limb). The shorter ones begin with the pelvis, which moves nothing.
_PATHS = [_path_to(link) for link in range(NUM_LINKS) if link not in TREE["parent"]]
_LIMBS = np.array([[0] * (max(map(len, _PATHS)) - len(path)) + path for path in _PATHS], np.int64).T
# A transform is linear in its joint's cosine and sine.
_FIXED = (_transforms(0) + _transforms(np.pi)) / 2
_PARTS = np.stack([_FIXED, _transforms(0) - _FIXED, _transforms(np.pi / 2) - _FIXED])[:, _LIMBS]
# What is wanted of the frames: the links' origins, the contact points, and the joints' axes.
_SITE_LINKS = np.r_[np.arange(NUM_LINKS), POINTS["link"], np.arange(1, NUM_LINKS)]
_SITE_FRAMES = np.array([_LIMBS.ravel().tolist().index(link) for link in _SITE_LINKS])
_ORIGINS, _HINGES = np.eye(4)[[3] * NUM_LINKS], np.eye(4)[TREE["axis"][1:]]
_SITES = np.vstack([_ORIGINS, np.c_[POINTS["offset"], np.ones(NUM_CONTACT_POINTS)], _HINGES]).astype(np.float32)[
    :, None
]
_PLACES = NUM_LINKS + NUM_CONTACT_POINTS
_MOVES = np.array([[joint in _path_to(link) for link in _SITE_LINKS[:_PLACES]] for joint in range(1, NUM_LINKS)], "f")


class InTorch(torch.autograd.Function):
    """In few kernels, for a GPU. Positions pass through no matrix product, where TF32 would cost a millimetre."""

    @staticmethod
    def forward(ctx: Any, joint_pos: Tensor, gravity: Tensor) -> tuple[Tensor, ...]:
        angles = joint_pos[:, constant(_LIMBS - 1, joint_pos), None, None]
        fixed, by_cos, by_sin = constant(_PARTS, joint_pos)
        first, *others = fixed.addcmul(by_cos, angles.cos()).addcmul_(by_sin, angles.sin()).unbind(1)
        frames = [first[:, :, :3]]
        for transform in others:
            frames.append((frames[-1][..., None] * transform[:, :, None]).sum(3))
        sites = (torch.cat(frames, dim=1)[:, constant(_SITE_FRAMES, angles)] * constant(_SITES, angles)).sum(3)
        links, points = sites[:, :NUM_LINKS].clone(), sites[:, NUM_LINKS:_PLACES].clone()
        ctx.save_for_backward(sites, gravity)
        return links, points, constant(-POINTS["radius"], angles) - (points * gravity[:, None]).sum(2)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        """As `kinematics.pull_back`: a joint's gradient is the torque of all forces beyond it."""
        (sites, gravity), sink = ctx.saved_tensors, -grads[2][:, :, None]
        forces = torch.cat([grads[0], sink * gravity[:, None]], dim=1)
        loads = torch.cat([forces, torch.linalg.cross(sites[:, :_PLACES], forces)], dim=2)
        force, moment = (constant(_MOVES, sites) @ loads).chunk(2, dim=2)
        torque = moment - torch.linalg.cross(sites[:, 1:NUM_LINKS], force)
        return (torque * sites[:, _PLACES:]).sum(2), (sink * sites[:, NUM_LINKS:_PLACES]).sum(1)
