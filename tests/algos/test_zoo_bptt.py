"""Every feed-forward method under `--optimizer bptt`, on all disturbances."""

import runpy
import shutil
from functools import partial

import gymnasium as gym
import pytest

from any2track_algos import Controller, load_policy, train
from any2track_algos.cli.main import main
from any2track_algos.common.run_folder import CHECKPOINT, POLICY, RunFolder
from any2track_envs import evaluate
from tests.helpers import HISTORY_METHODS, ROOT, TINY

METHODS = ["ppo", *HISTORY_METHODS]
# The modules that a method's last stage trains. The rest must stay as they are.
MOVING = {
    "ppo": {"tracker"},
    "rma": {"student"},
    "dwl": {"tracker", "ear", "runs", "gru", "latent", "decoder"},
    "dual-history": {"tracker", "ear", "long"},
    "any2track": {"ear", "adapter", "encoder"},
    "any2track-no-adapter": {"tracker", "ear", "encoder"},
    "any2track-no-world-model": {"ear", "adapter", "encoder"},
}


def run_of(name, out, clip, **budget):
    cheaper = {"replay_batch": 2, "replay_updates": 1} if name == "rma" else {}
    settings = TINY | cheaper | {"optimizer": "bptt", "collect_steps": 32, "variations": 1}
    flat = {} if name in ("ppo", "any2track") else {"terrain_height": 0}  # making a map takes seconds
    return train(name, clip, out=out, env="All", **settings | flat | budget)


@pytest.fixture(scope="module")
def runs(tmp_path_factory, clips):
    folder = tmp_path_factory.mktemp("imagined")
    return {name: run_of(name, folder / name, clips["walk"], steps=7000) for name in METHODS}


@pytest.mark.parametrize("name", METHODS)
def test_a_method_resumes_goes_on_learning_and_deploys(name, runs, clips, tmp_path):
    run = RunFolder(shutil.copytree(runs[name], tmp_path / "run"))
    before = run.read_arrays(CHECKPOINT)
    train(name, clips["walk"], out=run.path, resume=True, steps=int(before["steps"]) + 400)
    after = run.read_arrays(CHECKPOINT)
    assert after.keys() == before.keys() and after["actor._stage"] == before["actor._stage"]
    moved = {key.split(".")[1] for key in before if key.startswith("actor.") and (after[key] != before[key]).any()}
    assert moved == MOVING[name]
    assert evaluate(load_policy(run), clips["walk"], trials=1).mpjpe > 0
    Controller(run).reset(clips["walk"])


def test_a_seed_repeats_exactly(runs, clips, tmp_path):
    again = run_of("any2track", tmp_path, clips["walk"], steps=7000)
    assert (again / POLICY).read_bytes() == (runs["any2track"] / POLICY).read_bytes()


def test_each_optimizer_offers_its_own_settings(capsys):
    assert main(["train", "rma", "--optimizer", "bptt", "--epochs", "3"]) == 2
    assert main(["train", "rma", "--horizon", "3"]) == 2
    assert main(["train", "recurrent-ppo", "--optimizer", "bptt"]) == 2
    assert capsys.readouterr().err.count("unknown setting") == 3


def test_the_probe_example_draws_its_plot(runs, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["probe", str(runs["any2track"]), str(tmp_path / "plot.svg")])
    monkeypatch.setattr(gym, "make_vec", partial(gym.make_vec, max_height_error=9, max_link_error=9, substeps=2))
    runpy.run_path(str(ROOT / "examples/probe_embedding.py"))
    assert capsys.readouterr().out.count("R² = ") == 3 and "<svg" in (tmp_path / "plot.svg").read_text()
