"""The policy that comes with the package. Its scores are guarded in test_check.py."""

import shutil

import numpy as np
import pytest
import torch

from any2track_algos import Controller, load_policy, train
from any2track_algos.common.run_folder import RunFolder, shipped_policies
from any2track_algos.common.threads import torch_threads
from any2track_algos.planning import plan_run
from any2track_envs import evaluate, load_motions
from tests.helpers import TINY

NAME = "any2track-lafan1"


def test_it_is_small_and_has_a_card():
    folder = shipped_policies()[NAME]
    assert sum(path.stat().st_size for path in folder.iterdir()) < 8e6
    assert "has not run on a real robot" in (folder / "README.md").read_text()


def test_its_command_plans_the_same_run_within_two_hours():
    stored = RunFolder.find(NAME).read_plan()
    plan, _ = plan_run("any2track", load_motions(), {"like": NAME}, stored=None)
    assert stored.settings.items() <= plan.settings.items()
    for part in ("env", "config", "seed", "budget"):
        assert getattr(plan, part) == getattr(stored, part)
    assert (plan.env, plan.settings["init"], plan.budget.minutes <= 120) == ("All", None, True)


def test_a_run_of_that_name_wins_and_a_typo_lists_it(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert hasattr(load_policy(NAME), "predict")
    with pytest.raises(FileNotFoundError, match=f"shipped policies: {NAME}"):
        Controller("any2track-lafan")
    shutil.copytree(tiny_run, NAME)
    assert not hasattr(load_policy(NAME), "predict")


def test_a_training_starts_from_its_base(clips, tmp_path):
    sizes = {name: value for name, value in TINY.items() if name != "policy_widths"} | {"warmup_rounds": 99}
    started = load_policy(train("bptt", clips["walk"], out=tmp_path, init=NAME, steps=1, **sizes))
    assert evaluate(started, clips["walk"], trials=1).mpjpe < 10


def test_the_controller_keeps_to_one_thread_and_minds_its_readings(clips):
    controller, pose, threads = Controller(NAME), clips["stand"].qpos[0], []
    controller._policy.method.register_forward_hook(lambda *_: threads.append(torch.get_num_threads()))
    controller.reset(clips["stand"])
    with pytest.raises(ValueError, match="q is in rad"):
        controller.step(pose[3:7], np.zeros(3), np.degrees(pose[7:]), np.zeros(29))
    with torch_threads(2), pytest.warns(UserWarning, match="left_knee is 0.7 rad from the motion's first frame"):
        controller.step(pose[3:7], np.zeros(3), pose[7:] + 0.7 * np.eye(29)[3], np.zeros(29))
    assert threads == [1]
