"""Compiled forward kinematics in the pelvis frame, for batches of float32 poses, and its derivative.

The robot and its reference both go through this code, so their links always compare like for like.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from any2track_envs.robot import LINK_NAMES, MODEL, SIDES

NUM_LINKS = len(LINK_NAMES)
NUM_SOLE_POINTS = 8

# Where the body meets the ground: a collision shape, and which end of it (0 for a sphere). The soles come first.
_CONTACT_POINTS = (
    [(f"{side}_{part}_{edge}", 0) for side in SIDES for part in ("heel", "toe") for edge in ("outer", "inner")]
    + [("pelvis", 0), ("torso", 1), ("head", 0)]
    + [(f"{side}_{shape}", end) for side in SIDES for shape, end in (("hip", 1), ("knee", -1), ("upper_arm", -1))]
    + [(f"{side}_{shape}", end) for side in SIDES for shape, end in (("forearm", -1), ("hand", 1))]
)
NUM_CONTACT_POINTS = len(_CONTACT_POINTS)


# Each is one array of records, since every argument adds to the cost of calling compiled code.
# Every joint turns about its link's x, y or z, which is `axis`.
_LINK = np.dtype([("parent", "u4"), ("axis", "u4"), ("offset", "f4", 3), ("rest", "f4", (3, 3))])
_POINT = np.dtype([("link", "u4"), ("offset", "f4", 3), ("radius", "f4")])


def _read_links() -> np.ndarray:
    links = np.zeros(NUM_LINKS, _LINK)
    links["parent"], links["axis"] = np.maximum(MODEL.body_parentid[1:] - 1, 0), MODEL.jnt_axis.argmax(axis=1)
    links["offset"] = MODEL.body_pos[1:]
    links["rest"] = Rotation.from_quat(MODEL.body_quat[1:], scalar_first=True).as_matrix()
    return links


def _read_points() -> np.ndarray:
    points, shapes = np.zeros(NUM_CONTACT_POINTS, _POINT), [MODEL.geom(name).id for name, _ in _CONTACT_POINTS]
    # MuJoCo points a capsule's z from its second end to its first.
    reach = -np.array([end for _, end in _CONTACT_POINTS]) * MODEL.geom_size[shapes, 1]
    along = Rotation.from_quat(MODEL.geom_quat[shapes], scalar_first=True).apply([0, 0, 1])
    points["link"], points["radius"] = MODEL.geom_bodyid[shapes] - 1, MODEL.geom_size[shapes, 0]
    points["offset"] = MODEL.geom_pos[shapes] + reach[:, None] * along
    return points


TREE, POINTS = _read_links(), _read_points()
_compiled = njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")


class Pose(NamedTuple):
    links: np.ndarray  # (N, 30, 3) link origins
    rotations: np.ndarray  # (N, 30, 3, 3)
    points: np.ndarray  # (N, 21, 3) centres of the contact points
    rise: np.ndarray  # (N, 21) height of each contact point's underside above the pelvis


def forward(joint_pos: np.ndarray, gravity: np.ndarray) -> Pose:
    """Pose the robot. `gravity` (N, 3) is the unit vector that points down, in the pelvis frame."""
    return Pose(*_place(np.cos(joint_pos), np.sin(joint_pos), gravity.copy(), TREE, POINTS))


def velocities(pose: Pose, joint_vel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Linear and angular velocity of each link relative to the pelvis, (N, 30, 3) each."""
    return _move_links(pose.links, pose.rotations, joint_vel.copy(), TREE)


def pull_back(
    pose: Pose, gravity: np.ndarray, links_grad: np.ndarray, rise_grad: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn gradients on a pose's `links` and `rise` into gradients on the joint angles and on gravity."""
    return _pull_back(*pose[:3], gravity.copy(), links_grad.copy(), rise_grad.copy(), TREE, POINTS)


@_compiled
def _place(
    cos: np.ndarray, sin: np.ndarray, down: np.ndarray, tree: np.ndarray, contact_points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    links, rotations = _place_links(cos, sin, tree)
    points, rise = _place_points(links, rotations, down, contact_points)
    return links, rotations, points, rise


@_compiled
def _place_links(cos: np.ndarray, sin: np.ndarray, tree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parent, axis, offset, rest = tree["parent"], tree["axis"], tree["offset"], tree["rest"]
    links = np.empty((len(cos), NUM_LINKS, 3), np.float32)
    rotations = np.empty((len(cos), NUM_LINKS, 3, 3), np.float32)
    for n in range(len(cos)):
        for row in range(3):
            links[n, 0, row] = 0
            for column in range(3):
                rotations[n, 0, row, column] = row == column
        for i in range(1, NUM_LINKS):
            p, c, s = parent[i], cos[n, i - 1], sin[n, i - 1]
            for row in range(3):
                above = _at(rotations[n, p], row)
                links[n, i, row] = links[n, p, row] + _dot(above, _at(offset, i))
                x, y, z = (
                    _dot(above, _column(rest, i, 0)),
                    _dot(above, _column(rest, i, 1)),
                    _dot(above, _column(rest, i, 2)),
                )
                if axis[i] == 0:
                    y, z = c * y + s * z, c * z - s * y
                elif axis[i] == 1:
                    z, x = c * z + s * x, c * x - s * z
                else:
                    x, y = c * x + s * y, c * y - s * x
                rotations[n, i, row, 0], rotations[n, i, row, 1], rotations[n, i, row, 2] = x, y, z
    return links, rotations


@_compiled
def _place_points(
    links: np.ndarray, rotations: np.ndarray, down: np.ndarray, contact_points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    link, offset, radius = contact_points["link"], contact_points["offset"], contact_points["radius"]
    points = np.empty((len(links), NUM_CONTACT_POINTS, 3), np.float32)
    rise = np.empty((len(links), NUM_CONTACT_POINTS), np.float32)
    for n in range(len(links)):
        for k in range(NUM_CONTACT_POINTS):
            for row in range(3):
                points[n, k, row] = links[n, link[k], row] + _dot(_at(rotations[n, link[k]], row), _at(offset, k))
            rise[n, k] = -_dot(_at(points[n], k), _at(down, n)) - radius[k]
    return points, rise


@_compiled
def _move_links(
    links: np.ndarray, rotations: np.ndarray, speed: np.ndarray, tree: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    parent, axis = tree["parent"], tree["axis"]
    linear, angular = np.zeros_like(links), np.zeros_like(links)
    for n in range(len(links)):
        for i in range(1, NUM_LINKS):
            p = parent[i]
            arm = links[n, i, 0] - links[n, p, 0], links[n, i, 1] - links[n, p, 1], links[n, i, 2] - links[n, p, 2]
            swept = _cross(_at(angular[n], p), arm)
            for row in range(3):
                linear[n, i, row] = linear[n, p, row] + swept[row]
                angular[n, i, row] = angular[n, p, row] + rotations[n, i, row, axis[i]] * speed[n, i - 1]
    return linear, angular


@_compiled
def _pull_back(
    links: np.ndarray,
    rotations: np.ndarray,
    points: np.ndarray,
    down: np.ndarray,
    force: np.ndarray,
    rise_grad: np.ndarray,
    tree: np.ndarray,
    contact_points: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A gradient on a point acts as a force there; a joint's gradient is the torque of all forces beyond it."""
    parent, axis, point_link = tree["parent"], tree["axis"], contact_points["link"]
    joint_grad = np.empty((len(links), NUM_LINKS - 1), np.float32)
    down_grad = np.zeros_like(down)
    moment = np.empty((NUM_LINKS, 3), np.float32)  # about the pelvis
    for n in range(len(links)):
        for i in range(NUM_LINKS):
            moment[i, 0], moment[i, 1], moment[i, 2] = _cross(_at(links[n], i), _at(force[n], i))
        for k in range(NUM_CONTACT_POINTS):
            lever = _cross(_at(points[n], k), _at(down, n))
            for row in range(3):
                force[n, point_link[k], row] -= rise_grad[n, k] * down[n, row]
                moment[point_link[k], row] -= rise_grad[n, k] * lever[row]
                down_grad[n, row] -= rise_grad[n, k] * points[n, k, row]
        for i in range(NUM_LINKS - 1, 0, -1):
            hinge = _column(rotations[n], i, axis[i])
            carried = _cross(_at(links[n], i), _at(force[n], i))
            joint_grad[n, i - 1] = _dot(hinge, _at(moment, i)) - _dot(hinge, carried)
            for row in range(3):
                force[n, parent[i], row] += force[n, i, row]
                moment[parent[i], row] += moment[i, row]
    return joint_grad, down_grad


# Vectors are tuples inside the loops, where an array would be an allocation.
_Vector = tuple[float, float, float]


@_compiled
def _at(vectors: np.ndarray, i: int) -> _Vector:
    return vectors[i, 0], vectors[i, 1], vectors[i, 2]


@_compiled
def _column(matrices: np.ndarray, i: int, column: int) -> _Vector:
    return matrices[i, 0, column], matrices[i, 1, column], matrices[i, 2, column]


@_compiled
def _dot(a: _Vector, b: _Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_compiled
def _cross(a: _Vector, b: _Vector) -> _Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
