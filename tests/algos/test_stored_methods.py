"""Runs of each method, as format 1 stores them, still load and give the same targets.

To stay small, the data holds each run's plan and the shapes of its arrays; the values are drawn here.
"""

import json

import numpy as np
import pytest

from any2track_algos import Controller, train
from any2track_algos.common.run_folder import CHECKPOINT, PLAN, POLICY, RunFolder
from any2track_envs import load_motion
from tests.helpers import HISTORY_METHODS, ROOT

DATA = ROOT / "tests/data"


def targets_of(stored, folder):
    rng = np.random.RandomState(0)  # its stream is frozen, unlike a Generator's
    arrays = {name: rng.normal(scale=0.1, size=shape).astype("f") for name, shape in stored["shapes"].items()}
    arrays |= {name: 1 + abs(array) for name, array in arrays.items() if name.endswith(("spread", "gain"))}
    (folder / PLAN).write_text(json.dumps(stored["plan"]))
    RunFolder(folder).write_arrays(POLICY, arrays | {"_stage": np.array(stored["stage"])})
    controller = Controller(folder)
    controller.reset(load_motion(DATA / "run_format_1/motion.npz"))
    readings = np.load(DATA / "run_format_1/recorded.npz")["readings"]
    return [controller.step(*np.split(row, [4, 7, 36])) for row in readings][-1]


@pytest.mark.parametrize("name", ["ppo", *HISTORY_METHODS, "recurrent-ppo"])
def test_a_stored_run_gives_the_same_targets(name, tmp_path):
    stored = json.loads((DATA / f"methods_format_1/{name}.json").read_text())
    np.testing.assert_allclose(targets_of(stored, tmp_path), stored["targets"], atol=1e-4)


def test_a_checkpoint_of_release_0_1_resumes_with_its_tracker_and_critic(tmp_path):
    stored, rng = json.loads((DATA / "run_format_1/checkpoint_0.1.json").read_text()), np.random.default_rng(0)
    old = {name: rng.uniform(0, 0.1, shape).astype("f") for name, shape in stored["shapes"].items()}
    (tmp_path / PLAN).write_text(json.dumps(stored["plan"]))
    RunFolder(tmp_path).write_arrays(CHECKPOINT, old | stored["scalars"])
    new = RunFolder(train("bptt", out=tmp_path, resume=True, steps=1553)).read_arrays(CHECKPOINT)
    assert new["rounds"] == stored["scalars"]["rounds"] + 1
    np.testing.assert_array_equal(new["actor.tracker.weights.0"], old["actor.weights.0"])
    np.testing.assert_array_equal(new["critic.weights.0"], old["critic.weights.0"])
    np.testing.assert_array_equal(new["slope.gain"], old["critic.gain"])
