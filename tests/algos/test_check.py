"""`any2track check`, and the project's own two gates."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from any2track_algos import load_policy
from any2track_algos.cli.main import main
from any2track_envs import evaluate, robot, save_motion
from any2track_envs.task import observations
from tests.helpers import ROOT

SHIPPED = ["check", "any2track-lafan1", "--against", str(ROOT / "tests/baselines/any2track-lafan1.json")]
LEARNING = ["--against", str(ROOT / "tests/baselines/short_training.json")]


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    """The shipped policy's gate, on fewer trials of one condition."""
    check = [*SHIPPED[:-1], str(tmp_path_factory.mktemp("gate") / "brief.json")]
    assert main([*check, "--update", "--trials", "20", "--conditions", "Tracking"]) == 0
    return check


def test_the_shipped_policy_scores_as_recorded(capsys):
    assert main(SHIPPED) == 0
    assert "Passed" in capsys.readouterr().out


def test_a_short_training_learns_as_recorded(trained_run, tiny_run):
    assert main(["check", str(trained_run), *LEARNING]) == 0
    assert main(["check", str(tiny_run), *LEARNING]) == 1


def test_a_flipped_gravity_sign_is_caught(brief, monkeypatch, capsys):
    monkeypatch.setitem(observations._TERMS, "gravity", lambda view: [-view.robot.gravity])
    assert main(brief) == 1
    assert any("SR" in line and "WORSE" in line for line in capsys.readouterr().out.splitlines())


def test_halved_gains_are_caught(brief, monkeypatch, capsys):
    def weak_spec(load=robot.load_spec):
        for motor in (spec := load()).actuators:
            motor.gainprm, motor.biasprm = motor.gainprm / 2, motor.biasprm / 2
        return spec

    monkeypatch.setattr(robot, "load_spec", weak_spec)
    assert main(brief) == 1
    assert any("MPJPE" in line and "WORSE" in line for line in capsys.readouterr().out.splitlines())


def test_an_older_processors_rounding_passes(brief):
    older = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE", "OPENBLAS_CORETYPE": "Nehalem"}
    command = [sys.executable, "-m", "any2track_algos.cli", *brief]
    assert subprocess.run(command, env=os.environ | older).returncode == 0


def test_a_baseline_records_what_evaluate_gives_and_moves_with_its_motions(tiny_run, clips, tmp_path, capsys):
    (old := tmp_path / "old").mkdir()
    save_motion(old / "hop.npz", clips["jump"])
    record = ["--update", "--motions", str(old / "hop.npz"), "--trials", "3", "--conditions", "payload"]
    assert (
        main(["check", str(tiny_run), "--against", str(old / "b/b.json"), *record, "--tolerance", "0", "1", "1"]) == 0
    )
    path = shutil.move(old, tmp_path / "new") / "b/b.json"
    check, stored = ["check", str(tiny_run), "--against", str(path)], json.loads(path.read_text())
    expected = evaluate(load_policy(tiny_run), clips["jump"], "Payload", trials=3, sensor_noise=0.5)
    assert stored["scores"]["Payload"]["mpjpe"] == pytest.approx(expected.mpjpe, abs=1e-3)
    for metric, factor, code in [("mpjpe", 1.5, 0), ("mpjpe", 0.995, 0), ("mpjpe", 0.985, 1), ("mpjve", 0.985, 1)]:
        scores = stored["scores"]["Payload"] | {metric: factor * stored["scores"]["Payload"][metric]}
        path.write_text(json.dumps(stored | {"scores": {"Payload": scores}}))
        assert main(check) == code
    assert main([*check, "--update"]) == 0
    assert json.loads(path.read_text()) == stored
    path.write_text(json.dumps(stored | {"conditions": {"Payload": {"env": "Tracking"}}}))
    assert main(check) == 2
    path.write_text(json.dumps(stored))
    for words, said in [(["--motions", "builtin"], "other motions"), (["--trials", "9"], "change it with --update")]:
        assert main([*check, *words]) == 2
        assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "cannot read"),
        ('{"name": "other"}', "its format is None"),
        ('{"format": 1, "conditions": {"x": {"max_link_error": 9}}}', "unknown setting 'max_link_error'"),
        ('{"format": 1, "sr": 90}', "unknown setting 'sr'"),
    ],
)
def test_a_file_that_is_no_baseline_is_neither_used_nor_replaced(content, said, tiny_run, tmp_path, capsys):
    (path := tmp_path / "b.json").write_text(content)
    for words in ([], ["--update"]):
        assert main(["check", str(tiny_run), "--against", str(path), *words]) == 2
        assert said in capsys.readouterr().err
    assert path.read_text() == content
