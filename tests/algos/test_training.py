import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from any2track_algos import load_policy, train
from any2track_algos.common.budget import Limit
from any2track_algos.common.run_folder import CHECKPOINT, PLAN, POLICY, RunFolder
from any2track_envs import Config, Motion
from tests.helpers import ROOT, TINY, flags, isolated


@pytest.fixture
def run(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "run")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def checkpoint(folder):
    return RunFolder(folder).read_arrays(CHECKPOINT)


def test_a_run_holds_its_full_settings_versions_and_curves(tiny_run):
    stored = json.loads((tiny_run / PLAN).read_text())
    assert stored["format"] == 1
    assert stored["config"].keys() == Config.model_fields.keys()
    assert stored["settings"]["policy_widths"] == [32, 16] and "discount" in stored["settings"]
    assert stored["versions"]["numpy"] == np.__version__
    assert EventAccumulator(str(tiny_run)).Reload().Scalars("train/model_loss")[-1].step >= 2400


def test_a_seed_and_a_step_budget_repeat_exactly_in_two_processes(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert contents(train("bptt", like=tiny_run, device="cpu", seed=1))[POLICY] != contents(tiny_run)[POLICY]
    monkeypatch.setattr("any2track_algos.optimizers.bptt.learner.usable_cores", lambda: 2)
    first, same = (train("bptt", steps=2400, **TINY) for _ in range(2))
    assert same != first and same.parent.name == "runs"
    assert contents(same)[POLICY] == contents(first)[POLICY]


def test_another_run_is_never_overwritten(run):
    before = contents(run)
    with pytest.raises(FileExistsError, match="--resume"):
        train("bptt", out=run, steps=2400, **TINY)
    with pytest.raises(ValueError, match="cannot resume with horizon=5: the run has 4"):
        train("bptt", out=run, resume=True, horizon=5)
    with RunFolder(run).writing(), pytest.raises(BlockingIOError, match="another process"):
        train("bptt", out=run, resume=True, steps=5000)
    with pytest.warns(UserWarning, match="already spent"):
        train("bptt", out=run, resume=True, steps=2400, **TINY)
    assert contents(run) == before


def test_resuming_refuses_other_motions(run, clips):
    with pytest.raises(ValueError, match="other motions"):
        train("bptt", clips["walk"], out=run, resume=True)
    edited = clips | {"kick": Motion(clips["kick"].qpos + 0.01 * np.eye(36)[10], name="kick")}
    with pytest.raises(ValueError, match="these differ at 'kick'"):
        train("bptt", list(edited.values()), out=run, resume=True)


def test_a_run_that_was_killed_before_its_first_checkpoint_starts_over(run):
    policy = contents(run)[POLICY]
    (run / CHECKPOINT).unlink(), (run / POLICY).unlink()
    train("bptt", out=run, resume=True)
    assert contents(run)[POLICY] == policy


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_from_its_checkpoint(tmp_path, how):
    command = [sys.executable, "-m", "any2track_algos.cli", "train", "bptt", "--out", tmp_path, *flags(TINY)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            while not (tmp_path / CHECKPOINT).exists() and process.poll() is None:
                time.sleep(0.1)
            time.sleep(0.5)
            # Ctrl-C reaches the whole group; a kill leaves the worker to notice, or its open pipe would hang this.
            (os.kill if how == signal.SIGKILL else os.killpg)(process.pid, how)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    if how != signal.SIGKILL:
        assert process.returncode == 130
        assert errors.splitlines()[-1].endswith("--resume") and "Traceback" not in errors
    before = checkpoint(tmp_path)
    train("bptt", out=tmp_path, resume=True, steps=int(before["steps"]) + 1)
    after = checkpoint(tmp_path)
    assert after["rounds"] == before["rounds"] + 1
    assert after["model_optimizer.steps"] > before["model_optimizer.steps"] > 0
    assert after["seconds"] > before["seconds"]
    for weights in ("actor.tracker.weights.0", "model.network.weights.0"):
        np.testing.assert_allclose(after[weights], before[weights], atol=0.02)


def test_a_schedulers_sigterm_saves_like_ctrl_c(tmp_path):
    with pytest.raises(KeyboardInterrupt, match="--resume"):
        train("bptt", out=tmp_path, report=lambda _: signal.raise_signal(signal.SIGTERM), **TINY)
    assert checkpoint(tmp_path)["rounds"] == 1


def test_a_full_disk_loses_no_checkpoint():
    command = [*isolated(), sys.executable, "-m", "tests.algos.mishaps", "full-disk", "ppo", "--num-envs", "4"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "No space left" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (PLAN, None, "not a run folder"),
        (PLAN, lambda data: data[:100], "cannot read .*run.json"),
        (PLAN, lambda data: b"[]", "its format is None"),
        (PLAN, lambda data: data.replace(b'"format": 1', b'"format": 9'), "its format is 9"),
        (PLAN, lambda data: data.replace(b'"bptt"', b'"os:system"'), "unknown method 'os:system'"),
        (PLAN, lambda data: data.replace(b'"seed"', b'"sede"'), "unknown setting 'sede'"),
        (POLICY, None, "has no policy.safetensors"),
        (POLICY, lambda data: data[:-10], "damaged"),
        (POLICY, lambda data: data[:-10] + bytes(10), "checksum"),
    ],
)
def test_a_damaged_run_gets_one_line(run, name, damage, message):
    (run / name).write_bytes(damage((run / name).read_bytes())) if damage else (run / name).unlink()
    with pytest.raises((ValueError, OSError), match=message) as caught:
        load_policy(run)
    assert "\n" not in str(caught.value)


def test_a_budget_is_minutes_or_steps():
    assert Limit(steps=200).share_spent(1e9, 50) == 0.25
    assert Limit(minutes=10).share_spent(300, 10**9) == pytest.approx(0.5, abs=0.01)
    assert Limit(minutes=10).share_spent(599, 0) == 1  # in time to save and exit
    with pytest.raises(ValueError, match="not both"):
        Limit(minutes=1, steps=1)
