"""The MuJoCo model of the robot in its world: ground, contacts, sensors, payload and rope."""

from itertools import combinations

import mujoco
import numpy as np

from any2track_envs import robot
from any2track_envs.config import Config
from any2track_envs.world.terrain import Terrain

SELF_COLLISIONS, GROUND_DISTANCE = 0, 1  # columns of `sensordata`
_PAYLOAD_HALF_SIZE = (0.04, 0.1, 0.12)  # m, a small backpack
_FOAM_IMPEDANCE, _FOAM_DEPTH = 0.05, 0.05  # at first touch, and the m over which it rises
_LEG, _ARM = ("hip", "thigh", "knee", "shin", "foot"), ("upper_arm", "forearm", "hand")


def build_model(config: Config, terrain: Terrain | None) -> mujoco.MjModel:
    spec = robot.load_spec()
    spec.option.timestep = robot.CONTROL_DT / config.substeps
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # one robot is one island
    _add_ground(spec, terrain)
    _add_contacts(spec, config.floor_friction[0], config.ground_softness)
    _add_sensors(spec)
    if config.payload:
        add_payload(spec, config.payload)
    if config.rope_length:
        _add_rope(spec, config.rope_length)
    return spec.compile()


def _add_ground(spec: mujoco.MjSpec, terrain: Terrain | None) -> None:
    if terrain is None:
        spec.worldbody.add_geom(name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        return
    heights, half = terrain.heights, terrain.half_width
    # The compiler stretches the data over the field's height, so that height is the data's own range.
    size = [half, half, np.ptp(heights), 1]
    spec.add_hfield(name="terrain", nrow=len(heights), ncol=len(heights), size=size, userdata=heights.ravel())
    field = mujoco.mjtGeom.mjGEOM_HFIELD
    spec.worldbody.add_geom(name="ground", type=field, hfieldname="terrain", pos=[0, 0, heights.min()])


def _add_contacts(spec: mujoco.MjSpec, friction: float, softness: float) -> None:
    """List the pairs that can touch, which is faster than searching for them on every substep."""
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
        if geom.name != "ground" and geom.classname.name != "instep":
            pair = spec.add_pair(
                geomname1="ground", geomname2=geom.name, condim=3, friction=[friction, friction, 0, 0, 0]
            )
            if softness:  # it gives at first, and firms up as it is pressed
                pair.solimp[:3] = _FOAM_IMPEDANCE, pair.solimp[1], softness * _FOAM_DEPTH
    limbs = [[f"{side}_{part}" for part in limb] for limb in (_LEG, _ARM) for side in ("left", "right")]
    pairs = [
        (a, b) for one, other in combinations([["pelvis", "torso", "head"], *limbs], 2) for a in one for b in other
    ]
    pairs += [(f"{side}_{high}", f"{side}_foot") for side in ("left", "right") for high in ("hip", "thigh")]
    for first, second in pairs:
        if not (first == "pelvis" and second.endswith("hip")):  # these overlap by design
            spec.add_pair(geomname1=first, geomname2=second, condim=1)


def _add_sensors(spec: mujoco.MjSpec) -> None:
    contact, subtree = mujoco.mjtSensor.mjSENS_CONTACT, mujoco.mjtObj.mjOBJ_XBODY
    count, distance = (
        1 << int(f) for f in (mujoco.mjtConDataField.mjCONDATA_FOUND, mujoco.mjtConDataField.mjCONDATA_DIST)
    )
    any_contact, deepest_contact = 0, 1
    within_robot = {"objtype": subtree, "objname": "pelvis", "reftype": subtree, "refname": "pelvis"}
    spec.add_sensor(type=contact, intprm=[count, any_contact, 1], **within_robot)
    spec.add_sensor(
        type=contact, intprm=[distance, deepest_contact, 1], objtype=mujoco.mjtObj.mjOBJ_GEOM, objname="ground"
    )


def add_payload(spec: mujoco.MjSpec, mass: float) -> None:
    centre = spec.site("back").pos - [_PAYLOAD_HALF_SIZE[0], 0, 0]
    load = spec.body("torso_link").add_body(name="payload", pos=centre)
    load.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=_PAYLOAD_HALF_SIZE, mass=mass, contype=0, conaffinity=0)


def _add_rope(spec: mujoco.MjSpec, length: float) -> None:
    spec.worldbody.add_body(name="anchor", mocap=True, pos=[0, 0, 2]).add_site(name="anchor")
    rope = spec.add_tendon(name="rope", limited=True, range=[0, length])
    rope.wrap_site("anchor")
    rope.wrap_site("back")
