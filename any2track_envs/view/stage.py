"""The robot, its ghost and the ground in a browser, through viser. The browser draws, so the server needs no OpenGL."""

import contextlib
import io
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import trimesh
import viser
from scipy.spatial.transform import Rotation

from any2track_envs.robot import LINK_NAMES
from any2track_envs.view.looks import GHOST_COLOUR, PAYLOAD, dressed_robot
from any2track_envs.view.snapshot import PATCH_POINTS, Patch, Snapshot

HOST, PORT = "127.0.0.1", 8080
_FOLLOW, _JUMP = 0.15, 1.0  # share of the distance to the robot that the view closes in a frame; m at which it cuts


class Stage:
    """The world slides under the robot, which keeps it in view and leaves the camera to the user."""

    def __init__(self, meshes: Path | None, host: str = HOST, port: int = PORT) -> None:
        """If the port is taken, the next free one is used."""
        model = dressed_robot(meshes).compile()
        with contextlib.redirect_stdout(io.StringIO()):  # its banner
            self.server = viser.ViserServer(host, port, label="Any2Track", verbose=False)
        self.url, scene = f"http://{host}:{self.server.get_port()}", self.server.scene
        self.server.gui.configure_theme(show_logo=False, show_share_button=False)
        self.server.initial_camera.position, self.server.initial_camera.look_at = (1.5, -1.2, 1.1), (0, 0, 0.65)
        self._world = scene.add_frame("/world", show_axes=False)
        self._floor = scene.add_grid(
            "/world/floor", infinite_grid=True, cell_size=0.5, section_size=1, fade_distance=25
        )
        self._robot, self._ghost = _Figure(scene, "robot", model, None), _Figure(scene, "ghost", model, GHOST_COLOUR)
        self._centre = np.zeros(2)
        self._patch: Patch | None = None

    def draw(self, snapshot: Snapshot) -> None:
        way = snapshot.qpos[:2] - self._centre
        self._centre = self._centre + (way if np.linalg.norm(way) > _JUMP else _FOLLOW * way)
        with self.server.atomic():
            self._world.position = np.r_[-self._centre, 0]
            self._robot.pose(snapshot.qpos, snapshot.payload)
            self._ghost.pose(snapshot.ghost, payload=False)
            self._lay_ground(Patch.under(snapshot))

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self.server.stop()

    def _lay_ground(self, patch: Patch | None) -> None:
        if patch == self._patch:
            return
        self._patch, self._floor.visible = patch, patch is None
        if patch is None:
            self.server.scene.remove_by_name("/world/terrain")
            return
        corners = np.arange(PATCH_POINTS**2).reshape(PATCH_POINTS, -1)[:-1, :-1].reshape(-1, 1)
        faces = corners + np.array([0, 1, PATCH_POINTS + 1, 0, PATCH_POINTS + 1, PATCH_POINTS])
        vertices = patch.points().reshape(-1, 3)
        add_mesh, faces = self.server.scene.add_mesh_simple, faces.reshape(-1, 3)
        add_mesh("/world/terrain", vertices, faces, color=(150, 138, 116), flat_shading=True)
        # The browser's light is too even to show the bumps by itself.
        add_mesh("/world/terrain/lines", vertices, faces, color=(90, 80, 64), wireframe=True, opacity=0.25)


class _Figure:
    """A node for each link, under its parent's, so that a joint's angle is one message."""

    def __init__(self, scene: viser.SceneApi, name: str, model: mujoco.MjModel, colour: Any) -> None:
        nodes: dict[int, Any] = {}
        for body in map(model.body, range(1, model.nbody)):
            parent = nodes[body.parentid[0]].name if nodes else f"/world/{name}"
            nodes[body.id] = scene.add_frame(f"{parent}/{body.name}", show_axes=False, position=body.pos)
        for geom in map(model.geom, range(model.ngeom)):
            shape, (*rgb, opacity) = _shape(model, geom), geom.rgba if colour is None else colour
            scene.add_mesh_simple(
                f"{nodes[geom.bodyid[0]].name}/{geom.id}",
                shape.vertices,
                shape.faces,
                color=tuple(round(255 * value) for value in rgb),
                opacity=None if colour is None else opacity,
                flat_shading=geom.type[0] not in (mujoco.mjtGeom.mjGEOM_CAPSULE, mujoco.mjtGeom.mjGEOM_SPHERE),
                cast_shadow=colour is None,
                wxyz=geom.quat,
                position=geom.pos,
            )
        links = [model.body(link).id for link in LINK_NAMES]
        (self._root, *self._joints), self._payload = [nodes[link] for link in links], nodes[model.body(PAYLOAD).id]
        self._rests, self._axes = Rotation.from_quat(model.body_quat[links[1:]], scalar_first=True), model.jnt_axis[1:]

    def pose(self, qpos: np.ndarray | None, payload: bool) -> None:
        self._root.visible, self._payload.visible = qpos is not None, payload
        if qpos is not None:
            self._root.position, self._root.wxyz = qpos[:3], qpos[3:7]
            turns = self._rests * Rotation.from_rotvec(self._axes * qpos[7:, None])
            for joint, turn in zip(self._joints, turns.as_quat(scalar_first=True), strict=True):
                joint.wxyz = turn


def _shape(model: mujoco.MjModel, geom: Any) -> trimesh.Trimesh:
    kind, size = geom.type[0], geom.size
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = model.mesh(geom.dataid[0])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        return trimesh.Trimesh(vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]], process=False)
    if kind == mujoco.mjtGeom.mjGEOM_CAPSULE:
        return trimesh.creation.capsule(2 * size[1], size[0], count=[12, 12])
    return (
        trimesh.creation.box(2 * size) if kind == mujoco.mjtGeom.mjGEOM_BOX else trimesh.creation.icosphere(2, size[0])
    )
