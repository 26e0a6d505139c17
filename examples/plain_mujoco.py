"""Drive a simulator of your own with a trained run, as a robot would be: python examples/plain_mujoco.py RUN"""

import sys

import mujoco
import numpy as np

from any2track_algos import Controller
from any2track_envs import load_motions, robot

spec = robot.load_spec()
spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], priority=1, friction=[0.6, 0, 0])
model = spec.compile()  # 2 ms steps, with position actuators that have the controller's gains
data = mujoco.MjData(model)

motion = next(motion for motion in load_motions() if motion.name == "walk")
data.qpos[:] = motion.qpos[0]
controller = Controller(sys.argv[1])
controller.reset(motion)
for _ in range(len(motion) - 1):
    data.ctrl[:] = controller.step(data.qpos[3:7], data.qvel[3:6], data.qpos[7:], data.qvel[6:])
    mujoco.mj_step(model, data, nstep=10)
walked, asked = np.linalg.norm([data.qpos[:2], motion.qpos[-1, :2]], axis=1)
print(f"walked {walked:.2f} m of {asked:.2f}; pelvis height {data.qpos[2]:.2f} m")
