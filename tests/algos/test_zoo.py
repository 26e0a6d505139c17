"""Every built-in method, through the interfaces that users call."""

import json
import shutil
import signal

import numpy as np
import pytest
import torch

from any2track_algos import Controller, load_policy, train
from any2track_algos.cli.main import main
from any2track_algos.common.budget import Budget, Limit
from any2track_algos.common.run_folder import CHECKPOINT, PLAN, POLICY, RunFolder
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.plugins import find_algorithm
from any2track_envs import Motion, evaluate
from any2track_envs.motion.library import Library
from any2track_envs.player import Player
from tests.algos.test_controller import readings
from tests.helpers import HISTORY_METHODS, TINY, TINY_PPO, make, make_vec, standing

FEED_FORWARD = ["ppo", *HISTORY_METHODS]
METHODS = [*FEED_FORWARD, "recurrent-ppo"]


def small(method):
    cheaper = {"replay_batch": 2, "replay_updates": 1, "lstm_size": 8}
    return TINY_PPO | {
        key: value for key, value in cheaper.items() if key in find_algorithm(method).Settings.model_fields
    }


@pytest.fixture(scope="module")
def runs(tmp_path_factory, clips):
    """Long enough for each stage's policy to have moved."""
    folder, walk = tmp_path_factory.mktemp("zoo"), clips["walk"]
    return {name: train(name, walk, out=folder / name, env="Payload", steps=2200, **small(name)) for name in METHODS}


@pytest.mark.parametrize("name", METHODS)
def test_the_controller_sends_the_targets_that_evaluation_would(name, runs, clips):
    policy, controller = load_policy(runs[name]), Controller(runs[name])
    env = make(task=policy.task)
    for clip in ("walk", "squat"):  # the second shows that no memory is left of the first
        (observation, _), act = env.reset(options={"clip": clip, "frame": 0}), Player(policy)
        controller.reset(clips[clip])
        for _ in range(10):
            target = controller.step(*readings(env))
            observation = env.step(act(observation[None])[0])[0]
            np.testing.assert_allclose(target, env.episodes.last_target[0], atol=2e-5)
    assert abs(env.episodes.last_action).max() > 5e-4


@pytest.mark.parametrize("name", HISTORY_METHODS)
def test_the_deployed_policy_acts_as_it_did_in_training_across_episodes(name, runs, clips):
    folder, found = RunFolder(runs[name]), find_algorithm(name)
    plan, budget = folder.read_plan(), Budget(Limit(steps=1), started=0)
    envs = TrainingEnvs(Library([clips["walk"]]), plan.config.replace(episode_seconds=0.06), 8, True, budget)
    model = found(found.Settings(**plan.settings)).start(envs, budget, 0, folder.read_arrays(CHECKPOINT)).model
    model.policy.log_std.data.fill_(-20)
    model.optimizers.clear()
    model.learn(1)
    buffer, policy, state = model.rollout_buffer, load_policy(folder), None
    assert buffer.episode_starts[1:].any()
    for seen, starts, raw in zip(buffer.observations["policy"], buffer.episode_starts, buffer.actions, strict=True):
        actions, state = policy.predict(seen, state, starts)
        np.testing.assert_allclose(actions, np.tanh(raw), atol=1e-5)


@pytest.mark.parametrize("name", METHODS)
def test_a_run_resumes_where_it_was_and_holds_no_pickle(name, runs, clips, tmp_path):
    run = RunFolder(shutil.copytree(runs[name], tmp_path / "run"))
    before = run.read_arrays(CHECKPOINT)
    train(name, clips["walk"], out=run.path, resume=True, steps=int(before["steps"]) + 1)
    after = run.read_arrays(CHECKPOINT)
    assert after["steps"] == before["steps"] + 8 * 8 and after.keys() == before.keys()
    counters = [key for key in before if "optimizer" in key and key.endswith(("step", "steps"))]
    assert counters and all(0 < before[key] < after[key] for key in counters if before[key] or "policy" in key)
    for key in before:
        if "optimizer" not in key and before[key].ndim:
            np.testing.assert_allclose(after[key], before[key], atol=0.01)
    stored = {path.name for path in run.path.iterdir() if not path.name.startswith(("events.out.tfevents", ".lock"))}
    assert stored == {PLAN, POLICY, CHECKPOINT}


@pytest.mark.parametrize("name", ["any2track", "recurrent-ppo"])
def test_a_seed_and_a_step_budget_repeat_exactly(name, runs, clips, tmp_path):
    again = train(name, clips["walk"], out=tmp_path, env="Payload", steps=2200, **small(name))
    assert (again / POLICY).read_bytes() == (runs[name] / POLICY).read_bytes()


@pytest.mark.parametrize(
    ("name", "changes"), [*((name, {}) for name in [*FEED_FORWARD, "bptt"]), ("any2track", {"mirrored": False})]
)
def test_with_init_a_method_at_first_acts_like_the_tracker(name, changes, trained_run, tmp_path):
    settings = {k: v for k, v in (TINY if name == "bptt" else small(name)).items() if k != "policy_widths"}
    run = train(name, out=tmp_path, init=trained_run, env="Payload", steps=1, **settings | changes)
    tracker, policy = load_policy(trained_run), load_policy(run)
    envs, act = make_vec(8, task=policy.task), Player(policy)
    observations, _ = envs.reset(seed=0)
    for _ in range(5):
        expected = tracker(observations[:, : len(tracker.network.bypass)])
        np.testing.assert_allclose(act(observations), expected, atol=1e-4)
        observations = envs.step(expected)[0]
    assert abs(expected).max() > 0.05


def test_with_init_any2track_has_no_base_stage_and_keeps_the_tracker(runs, tmp_path):
    tracker = shutil.copytree(runs["ppo"], tmp_path / "tracker")
    run = train("any2track", out=tmp_path / "run", init=tracker, steps=1, **small("any2track"))
    shutil.rmtree(tracker)  # the run holds all that it needs
    method = load_policy(train("any2track", out=run, resume=True, steps=1200)).method
    assert len(method.stages()) == 1 and method.adapter[0].any()
    seen = torch.randn(9, method.layout.observations.size)
    np.testing.assert_allclose(method.tracker(seen), load_policy(runs["ppo"]).network(seen.numpy()), atol=1e-4)


@pytest.mark.parametrize(
    ("source", "changes", "message"),
    [
        ("dwl", {}, "is no plain tracker"),
        ("ppo", {"policy_widths": (64,)}, "policy_widths comes from the tracker"),
        ("ppo", {"velocity_feedforward": False}, "velocity_feedforward comes from the tracker"),
        ("ppo", {"epochs": 1, "minibatches": 1}, "set target_kl to 0"),
        ("ppo", {"privileged_observations": ["root_error"]}, "needs 'dynamics'"),
    ],
)
def test_a_run_that_cannot_work_is_refused(source, changes, message, runs, tmp_path):
    with pytest.raises(ValueError, match=message):
        train("rma", out=tmp_path / "run", init=runs[source], **changes)
    assert not list(tmp_path.iterdir())


def test_a_lopsided_tracker_passes_that_on(tmp_path):
    tracker = train("ppo", out=tmp_path / "tracker", steps=1, mirrored=False, **TINY_PPO)
    assert not load_policy(
        train("dwl", out=tmp_path / "dwl", init=tracker, steps=1, **TINY_PPO)
    ).method.settings.mirrored


def test_rmas_first_stage_is_scored_as_an_oracle_and_never_deployed(runs, tmp_path, capsys):
    assert main(["eval", str(runs["rma"]), "--oracle", "--trials", "2", "--json"]) == 0
    first, second = json.loads(capsys.readouterr().out), evaluate(load_policy(runs["rma"]), trials=2)
    assert first["protocol"]["oracle"] and not second.protocol["oracle"] and first["mpjpe"] != second.mpjpe
    with pytest.raises(ValueError, match="has no oracle"):
        load_policy(runs["dwl"], oracle=True)

    def interrupt(progress):
        if progress.steps <= 8:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt, match="--resume"):
        train("rma", out=tmp_path, steps=10**6, report=interrupt, **small("rma"))
    with pytest.raises(ValueError, match="holds an oracle"):
        Controller(tmp_path)
    Controller(train("rma", out=tmp_path, resume=True, steps=400))


def test_the_methods_short_episodes_meet_pushes(tmp_path):
    config = RunFolder(train("ppo", out=tmp_path, env="Push", steps=1, **TINY_PPO)).read_plan().config
    falling = config.replace(max_height_error=1e3, substeps=1, push_speed=(1, 1))
    envs = make_vec(8, motions=Motion(standing(300, height=9)), **dict(falling))
    envs.reset(seed=0, options={"clip": 0, "frame": 0})
    pushed = [envs.episodes.simulator.pushes.pushed.copy() for _ in range(250) if envs.step(np.zeros((8, 29)))]
    assert np.any(pushed, axis=0).all()


def test_like_repeats_a_run_and_takes_changes(runs, clips, tmp_path):
    again = train("dwl", clips["walk"], out=tmp_path / "again", like=runs["dwl"])
    assert (again / POLICY).read_bytes() == (runs["dwl"] / POLICY).read_bytes()
    words = ["train", "dwl", "--like", str(again), "--out", str(tmp_path / "other")]
    assert main([*words, "--env", "Push"]) == main(["train", "rma", *words[2:]]) == 2
    assert main([*words, "--steps", "1", "--torso-com", "0.01"]) == 0
    old, new = (RunFolder(tmp_path / name).read_plan() for name in ("again", "other"))
    assert (new.config, new.settings, new.budget.steps) == (old.config.replace(torso_com=0.01), old.settings, 1)
