"""What the robot looks like: its collision shapes with a little added, or Unitree's meshes."""

import os
from importlib.util import find_spec
from pathlib import Path

import mujoco

from any2track_envs.robot import LINK_NAMES, load_spec
from any2track_envs.world.scene import add_payload

MESHES_VARIABLE = "ANY2TRACK_MESHES"
PAYLOAD = "payload"
GHOST_COLOUR = (0.1, 0.62, 0.95, 0.3)
_LIGHT, _DARK, _GLOW, _ORANGE = (0.8, 0.82, 0.85, 1), (0.16, 0.17, 0.19, 1), (0.2, 0.75, 1, 1), (0.95, 0.55, 0.15, 1)
_DARK_PARTS = ("pelvis", "hip", "hip_pitch_link", "foot", "ankle_roll_link", "hand", "head", "head_link", "logo_link")
_CAPSULE = mujoco.mjtGeom.mjGEOM_CAPSULE
_ON_TORSO = (0.0039635, 0, -0.044)
# Meshes that are not named after a link: the link that carries each, and where.
_FIXED_MESHES = {
    "pelvis_contour_link": ("pelvis", (0, 0, 0)),
    "head_link": ("torso_link", _ON_TORSO),
    "logo_link": ("torso_link", _ON_TORSO),
    "left_rubber_hand": ("left_wrist_yaw_link", (0.0415, 0.003, 0)),
    "right_rubber_hand": ("right_wrist_yaw_link", (0.0415, -0.003, 0)),
}


def find_meshes(folder: str | os.PathLike[str] | None = None) -> Path | None:
    """That folder, or else the one in the variable, or else what mujoco-menagerie has already downloaded."""
    if given := folder or os.environ.get(MESHES_VARIABLE):
        return Path(given).expanduser()
    if not find_spec("mujoco_menagerie"):
        return None
    import mujoco_menagerie

    cache, g1 = mujoco_menagerie.Cache(), mujoco_menagerie.get("unitree_g1")
    return g1.path(cache) / "assets" if cache.root or cache.is_cached(g1) else None


def dressed_robot(meshes: Path | None) -> mujoco.MjSpec:
    """For drawing only. It carries a backpack, which a scene shows or hides."""
    spec = load_spec()
    for geom in spec.geoms:
        if meshes or geom.classname.name == "sole":
            spec.delete(geom)
    _add_meshes(spec, meshes) if meshes else _add_trim(spec)
    for geom in spec.geoms:
        if geom.name:
            geom.rgba = _DARK if geom.name.endswith(_DARK_PARTS) else _LIGHT
    add_payload(spec, mass=1)
    spec.body(PAYLOAD).geoms[0].rgba = _ORANGE
    return spec


def _add_trim(spec: mujoco.MjSpec) -> None:
    def add(link: str, radius: float, ends: tuple[float, ...], colour: tuple[float, ...] = _DARK) -> None:
        spec.body(link).add_geom(type=_CAPSULE, size=[radius, 0, 0], fromto=ends, rgba=colour)

    add("pelvis", 0.05, (0, 0, -0.05, 0, 0, 0.05))
    add("torso_link", 0.028, (0, 0, 0.28, 0, 0, 0.39))
    add("torso_link", 0.022, (0.048, -0.022, 0.43, 0.048, 0.022, 0.43), _GLOW)
    add("torso_link", 0.055, (0.004, -0.085, 0.235, 0.004, 0.085, 0.235), _LIGHT)
    for side in ("left", "right"):
        add(f"{side}_shoulder_roll_link", 0.042, (0, 0, 0, 0, 0, -0.03))
        add(f"{side}_knee_link", 0.047, (0, -0.01, 0, 0, 0.01, 0))
        add(f"{side}_elbow_link", 0.038, (0, -0.004, 0, 0, 0.004, 0))
        for y in (-0.016, 0.016):
            add(f"{side}_ankle_roll_link", 0.016, (-0.045, y, -0.019, 0.118, y, -0.019))
        spec.geom(f"{side}_hand").size[0] = 0.028


def _add_meshes(spec: mujoco.MjSpec, folder: Path) -> None:
    if not folder.is_dir():
        raise FileNotFoundError(f"no such folder of meshes: {folder}")
    files = {
        path.name.lower(): path
        for parent in (folder / "meshes", folder / "assets", folder)
        for path in parent.glob("*")
    }
    for name, (link, place) in ({link: (link, (0, 0, 0)) for link in LINK_NAMES} | _FIXED_MESHES).items():
        if not (path := files.get(f"{name}_rev_1_0.stl") or files.get(f"{name}.stl")):
            raise FileNotFoundError(f"{folder} has no {name}.STL; give the folder of the G1's meshes")
        spec.add_mesh(name=name, file=str(path.absolute()), inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
        spec.body(link).add_geom(
            name=name, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, pos=place, contype=0, conaffinity=0
        )
