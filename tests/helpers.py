import shutil
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from any2track_envs import Motion, robot
from any2track_envs.presets import env_id

ROOT = Path(__file__).parents[1]
# Reference material that is not part of the project: Unitree's URDF, LAFAN1, and an outside referee.
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference material is absent")

TINY = {
    "device": "cpu",
    "num_envs": 16,
    "model_widths": (32,),
    "policy_widths": (32, 16),
    "critic_widths": (16,),
    "model_batch": 16,
    "policy_batch": 16,
    "horizon": 4,
    "warmup_rounds": 2,
}

TINY_PPO = {
    "device": "cpu",
    "num_envs": 8,
    "rollout_steps": 8,
    "epochs": 2,
    "minibatches": 1,
    "policy_widths": (16,),
    "critic_widths": (16,),
}
HISTORY_METHODS = ["rma", "dwl", "dual-history", "any2track", "any2track-no-adapter", "any2track-no-world-model"]


def isolated():
    """The words that run a command with a network of its own, and end all that it started."""
    words = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not (shutil.which("unshare") and subprocess.run([*words, "true"]).returncode == 0):
        pytest.skip("needs a network namespace of its own")
    return words


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def flags(settings):
    return [
        word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", *map(str, np.ravel(value)))
    ]


def make(env="Tracking", **arguments):
    return gym.make(env_id(env), **arguments).unwrapped


def make_vec(count, env="Tracking", **arguments):
    return gym.make_vec(env_id(env), count, **arguments)


def standing(frames=51, height=0.776):
    """Poses of a robot that stands still at the origin."""
    return np.tile(np.r_[0, 0, height, 1, 0, 0, 0, robot.DEFAULT_POSE].astype(float), (frames, 1))


def turned(qpos, rotation):
    """The same poses, rotated about the first one's root."""
    qpos = np.array(qpos)
    qpos[:, :3] = rotation.apply(qpos[:, :3] - qpos[0, :3]) + qpos[0, :3]
    qpos[:, 3:7] = (rotation * Rotation.from_quat(qpos[:, 3:7], scalar_first=True)).as_quat(scalar_first=True)
    return qpos


def yaw(degrees):
    return Rotation.from_euler("z", degrees, degrees=True)


def lying(frames=101):
    return Motion(turned(standing(frames, height=0.12), Rotation.from_euler("y", -90, degrees=True)), name="lying")


def random_pose(rng):
    """A `qpos` and `qvel` anywhere within the joint ranges."""
    quaternion = Rotation.random(rng=rng).as_quat(scalar_first=True)
    return np.r_[rng.normal(size=3), quaternion, rng.uniform(*robot.JOINT_RANGE.T)], rng.normal(size=35)


def forward(qpos, qvel=0, model=robot.MODEL):
    """Plain MuJoCo's view of a state."""
    data = mujoco.MjData(model)
    data.qpos[:], data.qvel[:] = qpos, qvel
    mujoco.mj_forward(model, data)
    return data


def local_links(data):
    return (data.xpos[1:31] - data.xpos[1]) @ data.xmat[1].reshape(3, 3)


def live_data(env, i=0):
    """The model and data of one simulation, with its contacts computed afresh."""
    batch = env.episodes.simulator.batch
    model, data = batch.get_model(i), batch.get_data(i)
    mujoco.mj_forward(model, data)
    return model, data
