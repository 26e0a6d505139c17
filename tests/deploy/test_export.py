"""ONNX files, and a controller that is fed frame by frame."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from any2track_algos import Controller, export, load_policy, train
from any2track_algos.cli.main import main
from any2track_algos.common.method_policy import MethodPolicy
from any2track_algos.deploy.stream import Stream
from any2track_algos.planning import choose_settings
from any2track_algos.plugins import find_algorithm
from any2track_algos.trained import TrainedPolicy
from any2track_envs import Motion, robot
from tests.helpers import ROOT, TINY_PPO, make


def targets(controller, motion, steps=120, before_step=lambda step: None):
    """On readings that follow the motion roughly."""
    noise, found = np.random.default_rng(0), []
    for step, (qpos, qvel) in enumerate(zip(motion.qpos[:steps], motion.velocities(), strict=False)):
        before_step(step)
        found.append(controller.step(qpos[3:7], qvel[3:6], qpos[7:] + noise.normal(0, 0.02, 29), qvel[6:]))
    return np.array(found)


def played(policy, motion):
    (controller := Controller(policy)).reset(motion)
    return targets(controller, motion)


def test_the_shipped_policy_acts_the_same_without_torch(exported, clips):
    np.testing.assert_allclose(played(exported, clips["walk"]), played("any2track-lafan1", clips["walk"]), atol=1e-4)
    check = "import sys, any2track_algos as a; a.Controller(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", check, exported], check=True)
    assert str(ROOT).encode() not in exported.read_bytes()


def test_the_file_is_enough_for_plain_onnxruntime(exported):
    session, source = onnxruntime.InferenceSession(exported), load_policy("any2track-lafan1")
    about = json.loads(session.get_modelmeta().custom_metadata_map["any2track"])
    assert (about["joint_names"], about["kp"], about["control_hz"]) == ([*robot.JOINT_NAMES], robot.KP.tolist(), 50)
    env, state, memory = make(task=source.task), np.zeros(session.get_inputs()[1].shape, "f"), None
    observation, _ = env.reset(seed=0)
    for _ in range(5):
        action, state = session.run(["action", "next_state"], {"observation": observation[None], "state": state})
        expected, memory = source.predict(observation[None], memory)
        np.testing.assert_allclose(action, expected, atol=1e-5)
        observation = env.step(action[0])[0]


@pytest.mark.parametrize("name", ["rma", "dwl", "dual-history", "exbody2"])
def test_each_kind_of_history_exports(name, monkeypatch, tmp_path, clips):
    torch.manual_seed(0)
    config, settings = choose_settings(found := find_algorithm(name), "Tracking", {"policy_widths": (16,)})
    method = found.method.for_task(config, settings)
    method.stage = len(method.stages()) - 1
    torch.nn.init.normal_(method.ear.weight, std=0.3)
    torch.nn.init.normal_(method.tracker.weights[-1], std=0.1)
    with monkeypatch.context() as patch:
        patch.setattr(
            "any2track_algos.deploy.controller.load_policy", lambda _: TrainedPolicy(MethodPolicy(method), config.task)
        )
        export("it", tmp_path / "it.onnx")
        expected = played("it", clips["walk"])
    np.testing.assert_allclose(played(tmp_path / "it.onnx", clips["walk"]), expected, atol=1e-4)


def test_an_lstm_exports(clips, tmp_path):
    run = train("recurrent-ppo", out=tmp_path / "run", steps=600, policy_rate=0.01, lstm_size=8, **TINY_PPO)
    export(run, tmp_path / "it.onnx")
    np.testing.assert_allclose(played(tmp_path / "it.onnx", clips["walk"]), played(run, clips["walk"]), atol=1e-4)


def test_a_plain_tracker_exports_and_nothing_is_overwritten(tiny_run, tmp_path, clips):
    words = ["export", str(tiny_run), str(path := tmp_path / "a.onnx")]
    assert main(words) == 0
    np.testing.assert_allclose(played(path, clips["kick"]), played(tiny_run, clips["kick"]), atol=1e-4)
    assert main(words) == 2


def test_a_foreign_or_damaged_file_is_refused(exported, tmp_path):
    model, path = onnx.load(exported), tmp_path / "a.onnx"
    about = json.loads(model.metadata_props[-1].value)
    model.metadata_props[-1].value = json.dumps(about | {"joint_names": about["joint_names"][::-1]})
    reordered = model.SerializeToString()
    del model.metadata_props[:]
    for content, fault in (
        (reordered, "its joints"),
        (model.SerializeToString(), "not written by"),
        (reordered[:999], "damaged"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=fault):
            Controller(path)


def test_a_stream_is_the_motion_after_the_stated_delay(exported, clips):
    controller, qpos = Controller(exported), clips["turn_walking"].qpos[100:]
    late = Motion(np.vstack([np.tile(qpos[0], (round(50 * controller.delay), 1)), qpos]))
    assert controller.delay == pytest.approx(0.64)
    controller.reset_stream(qpos[0])
    streamed = targets(controller, late, before_step=lambda step: controller.follow(qpos[step]))
    np.testing.assert_allclose(streamed, played(exported, late), atol=1e-5)


def test_a_burst_after_a_stall_makes_no_jump_and_leaves_no_lag(clips):
    qpos, joints = clips["walk"].qpos, []
    stream = Stream(qpos[0], frames_ahead=0)
    for step in range(250):
        for pose in [] if 100 <= step < 125 else qpos[100 if step == 125 else step : step + 1]:
            stream.add(pose)
        stream.advance()
        joints.append(stream.lookahead()(0).joint_pos[0])
    assert abs(np.diff(joints, axis=0)).max() < 1.5 * abs(np.diff(qpos[:, 7:], axis=0)).max()
    np.testing.assert_allclose(joints[-1], qpos[248, 7:], atol=1e-4)


def test_a_stream_that_stalls_comes_to_rest_and_a_bad_pose_changes_nothing(exported, clips):
    controller, stand = Controller(exported), Motion(np.tile(clips["stand"].qpos[0], (60, 1)))
    controller.reset_stream(stand.qpos[0])
    with pytest.raises(ValueError, match="NaN"):
        controller.follow(stand.qpos[0] * np.nan)
    np.testing.assert_allclose(targets(controller, stand), played(exported, stand), atol=1e-5)
