"""Images of the robot, by MuJoCo's renderer. This alone needs OpenGL."""

import textwrap
import warnings
from pathlib import Path

import mujoco
import numpy as np

from any2track_envs.view.looks import GHOST_COLOUR, PAYLOAD, dressed_robot
from any2track_envs.view.snapshot import PATCH_POINTS, Patch, Snapshot
from any2track_envs.world.terrain import CELL

SIZE = 640, 480
_RELIEF = 2.0  # m, the most that a terrain may have
_SHOWN, _HIDDEN = 0, 5  # geom groups
_STAGE = """
<mujoco>
  <option integrator="implicitfast" jacobian="dense"/>  <!-- the robot's, or attaching it warns -->
  <visual>
    <global offwidth="{width}" offheight="{height}"/>
    <headlight ambient="0.42 0.42 0.44" diffuse="0.3 0.3 0.3" specular="0 0 0"/>
    <quality shadowsize="1024"/>
    <map znear="0.05" zfar="40"/>
    <rgba haze="0.9 0.93 0.97 1"/>
  </visual>
  <statistic extent="2"/>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.7 0.8 0.93" rgb2="1 1 1" width="64" height="384"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.62 0.65 0.69" rgb2="0.68 0.71 0.75"
      width="256" height="256"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="2 2" specular="0"/>
    <hfield name="patch" nrow="{points}" ncol="{points}" size="{half} {half} {relief} 0.01"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" material="tiles"/>
    <body name="patch" mocap="true"><geom name="patch" type="hfield" hfield="patch" rgba="0.66 0.62 0.54 1"/></body>
    <body name="sun" mocap="true"><light directional="true" pos="2 -1 4" dir="-2 1 -4" diffuse="0.5 0.5 0.48"/></body>
  </worldbody>
</mujoco>
"""


class Camera:
    """Follows the robot, from in front and to one side of the way that the world's x points."""

    def __init__(self, meshes: Path | None, size: tuple[int, int] = SIZE) -> None:
        self.size = width, height = size
        half = CELL * (PATCH_POINTS // 2)
        spec = mujoco.MjSpec.from_string(
            _STAGE.format(width=width, height=height, points=PATCH_POINTS, half=half, relief=_RELIEF)
        )
        for prefix in ("robot/", "ghost/"):
            spec.worldbody.add_frame().attach_body(dressed_robot(meshes).body("pelvis"), prefix)
        self._model = model = spec.compile()
        self._data, self._patch = mujoco.MjData(model), None
        self._ghost = model.body_rootid[model.geom_bodyid] == model.body("ghost/pelvis").id
        self._payloads = [model.body(f"{name}/{PAYLOAD}").geomadr[0] for name in ("robot", "ghost")]
        model.geom_rgba[self._ghost] = GHOST_COLOUR
        self._view = mujoco.MjvCamera()
        self._view.distance, self._view.azimuth, self._view.elevation = 2.6, 140, -12
        try:
            with warnings.catch_warnings(action="ignore"):  # GLFW's say less than the error does
                self._renderer = mujoco.Renderer(model, height, width)
        except Exception as error:  # each backend fails in its own way
            raise OSError(
                "drawing images needs OpenGL. Without a display, `apt install libosmesa6` and set MUJOCO_GL=osmesa, "
                f"or set MUJOCO_GL=egl on a GPU ({textwrap.shorten(str(error), 80)})"
            ) from error

    def draw(self, snapshot: Snapshot) -> np.ndarray:
        """(height, width, 3) bytes."""
        model, data = self._model, self._data
        data.qpos[:] = np.r_[snapshot.qpos, snapshot.qpos if snapshot.ghost is None else snapshot.ghost]
        model.geom_group[self._ghost] = _HIDDEN if snapshot.ghost is None else _SHOWN
        model.geom_group[self._payloads] = _SHOWN if snapshot.payload else _HIDDEN, _HIDDEN
        self._lay_ground(Patch.under(snapshot))
        data.mocap_pos[model.body("sun").mocapid, :2] = snapshot.qpos[:2]
        self._view.lookat[:] = *snapshot.qpos[:2], 0.65
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        self._renderer.update_scene(data, self._view)
        return self._renderer.render()

    def close(self) -> None:
        self._renderer.close()

    def _lay_ground(self, patch: Patch | None) -> None:
        model = self._model
        model.geom("floor").group, model.geom("patch").group = (_HIDDEN, _SHOWN) if patch else (_SHOWN, _HIDDEN)
        if patch and patch != self._patch:
            model.hfield_data[:] = patch.points()[:, :, 2].ravel() / _RELIEF + 0.5
            self._data.mocap_pos[model.body("patch").mocapid] = patch.x, patch.y, -_RELIEF / 2
            self._renderer._gl_context.make_current()
            mujoco.mjr_uploadHField(model, self._renderer._mjr_context, 0)
        self._patch = patch  # type: ignore[assignment]
