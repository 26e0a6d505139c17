import configparser
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT


def test_every_package_is_listed():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("any2track_*/**/*.py")}
    assert set(config["options"]["packages"].split()) == found | {
        "any2track_benchmarks",
        "any2track_motions",
        "any2track_policies",
        "any2track_robots",
    }


def test_the_suite_knows_nothing_of_learning():
    imports = re.compile(r"^\s*(from|import) (torch|any2track_algos|stable_baselines3)", re.MULTILINE)
    assert not [path for path in ROOT.glob("any2track_envs/**/*.py") if imports.search(path.read_text())]


def test_the_installed_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__"))
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run(install, check=True, capture_output=True)
    shutil.rmtree(source)

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(site), "MUJOCO_GL": "disable"}
        return subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, check=True, capture_output=True, text=True
        ).stdout

    assert (
        run("-c", "import any2track_motions as m, any2track_algos as a; print(m.__file__, a.__file__)").count(str(site))
        == 2
    )
    assert '"sr": 100.0' in run(site / "bin/any2track", "eval", "any2track-lafan1", "--trials", "2", "--json")
    printed = run(site / "bin/any2track", "demo", "--minutes", "0.1", "--trials", "2")
    assert all(re.search(rf"{condition} +2 +\d", printed) for condition in ("Tracking", "Terrain", "Push", "Payload"))
    (plot,) = tmp_path.glob("runs/*/learning_curve.png")
    assert plot.with_name("replay.html").stat().st_size > 100_000
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_readmes_example(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], {})
    assert "Evaluation(trials=" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "printed"), [("stock_ppo.py", "Evaluation(trials="), ("plain_mujoco.py", "pelvis height")]
)
def test_examples(name, printed, trained_run, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(trained_run) if name == "plain_mujoco.py" else "64"])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    assert printed in capsys.readouterr().out
