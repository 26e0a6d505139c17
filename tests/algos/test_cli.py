import json
import sys
from functools import partial

import pytest

from any2track_algos import load_policy
from any2track_algos.cli.main import main
from any2track_envs import evaluate, save_motion


def test_eval_prints_what_evaluate_returns(tiny_run, capsys):
    assert main(["eval", str(tiny_run), "--env", "push", "--push-speed", "1.5", "3", "--trials", "4", "--json"]) == 0
    expected = evaluate(load_policy(tiny_run), env="Push", push_speed=(1.5, 3), trials=4)
    printed = json.loads(capsys.readouterr().out)
    assert (printed["sr"], printed["mpjpe"]) == (expected.sr, expected.mpjpe)
    assert printed["protocol"]["config"]["push_speed"] == [1.5, 3]


def test_a_clips_name_stays_text_in_the_table(tiny_run, clips, tmp_path, capsys):
    save_motion(tmp_path / "[red]hop:smile:.npz", clips["jump"])
    assert main(["eval", str(tiny_run), "--motions", str(tmp_path), "--trials", "2"]) == 0
    assert "[red]hop:smile:" in capsys.readouterr().out


def test_the_speed_benchmark_reports_each_figure(tiny_run, capsys, monkeypatch):
    monkeypatch.setattr("any2track_algos.timing.policies.evaluate", partial(evaluate, trials=4))
    sizes, peer = ["--num-envs", "8", "--seconds", "0.1"], f"{sys.executable} -c 'print(100)'"
    assert main(["bench", "speed", *sizes, "--peer", peer, "--policy", str(tiny_run), "--json"]) == 0
    figures = {figure["name"]: figure["value"] for figure in json.loads(capsys.readouterr().out)["figures"]}
    shares = [value for name, value in figures.items() if name.endswith("share of that speed")]
    assert len(shares) == 6 and min(shares) > 0
    assert figures["make_vec over peer"] == pytest.approx(figures["make_vec, 8 of Tracking"] / 100)


def test_a_short_soak_stays_finite(capsys):
    assert main(["bench", "soak", "--steps", "10240"]) == 0
    assert "after 10,240 finite steps" in capsys.readouterr().out


def test_the_methods_benchmark_reports_rates_shares_and_memory(capsys):
    assert main(["bench", "methods", "--beside", "nope"]) == 2 and "steps/s" not in capsys.readouterr().out
    assert (
        main(["bench", "methods", "--beside", "rma", "--device=cpu", "--num-envs=4", "--seconds=0.01", "--json"]) == 0
    )
    figures = {figure["name"]: figure["value"] for figure in json.loads(capsys.readouterr().out)["figures"]}
    rma, ppo = (figures[f"{name}, under ppo on cpu"] for name in ("rma", "ppo"))
    assert figures["rma over ppo"] == pytest.approx(100 * rma / ppo)
    assert 0.1 < figures["rma, peak memory"] < 100


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["list", "-h"],
        ["train", "any2track", "-h"],
        ["demo", "-h"],
        ["train", "-h"],
        ["train", "bptt", "-h"],
        ["eval", "-h"],
        ["bench", "-h"],
    ],
)
def test_help(words, capsys):
    with pytest.raises(SystemExit) as exit_:
        main(words)
    assert exit_.value.code == 0
    assert "usage: any2track" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fly", "invalid choice: 'fly'"),
        ("train", "required: method"),
        ("train pppo", "unknown method 'pppo'; did you mean 'ppo'?"),
        ("train bptt --horizn 3", "unknown setting '--horizn'; did you mean '--horizon'?"),
        ("train bptt --horizon many", "horizon: input should be a valid integer"),
        ("train bptt --minutes -1", "minutes: input should be greater than 0"),
        ("train bptt --minutes 1 --steps 5", "not both"),
        ("train bptt --motions nowhere", "no such file or folder of motions: nowhere"),
        ("train bptt --motions .", "no motion files"),
        ("train bptt --resume", "--out"),
        ("train bptt --resume --out nowhere", "no such run folder: nowhere"),
        ("eval .", "not a run folder"),
        ("play --clip 10", "clip index 10 is outside 0 to 9"),
        ("demo --trials 0", "trials must be"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())
