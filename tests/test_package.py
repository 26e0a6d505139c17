import configparser
import os
import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest

from any2track_envs import save_motion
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

    found = "import any2track_motions as m, any2track_algos.common.run_folder as r; print(m, r, r.shipped_policies())"
    assert run("-c", found).count(str(site)) == 3 and next(site.glob("any2track_policies/*/policy.safetensors"))
    printed = run(site / "bin/any2track", "demo", "--minutes", "0.1", "--trials", "2")
    assert all(re.search(rf"{condition} +2 +\d", printed) for condition in ("Tracking", "Terrain", "Push", "Payload"))
    (plot,) = tmp_path.glob("runs/*/learning_curve.png")
    assert plot.with_name("replay.html").stat().st_size > 100_000
    assert plot.read_bytes().startswith(b"\x89PNG")


def python_of(page):
    return "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


def test_the_readmes_example(capsys):
    exec(python_of("README.md"), {})
    assert "Evaluation(trials=" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "made"),
    [("environments", "obs"), ("motions", "motion"), ("evaluation", "result"), ("deployment", "torque")],
)
def test_the_manuals_examples(page, made, clips, tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_motion("dance1_subject2.csv", motion := clips["stand"])
    code, pose = python_of(f"docs/{page}.md"), motion.qpos[0]
    stand_ins = {
        "path/to/clips": "builtin",
        '"lafan1"': '"dance*"',
        "runs/lafan1": str(tiny_run),
        "=1024": "=4",
        "=500": "=2",
    }
    for theirs, ours in stand_ins.items():
        code = code.replace(theirs, ours)
    names = {"motion": motion, "qpos": motion.qpos, "pose": pose, "quat_wxyz": pose[3:7], "q": pose[7:]}
    exec(code, names := names | {"gyro": np.zeros(3), "qd": np.zeros(29)})
    assert names[made] is not motion


@pytest.mark.parametrize(
    ("name", "printed"), [("stock_ppo.py", "Evaluation(trials="), ("plain_mujoco.py", "pelvis height")]
)
def test_examples(name, printed, trained_run, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(trained_run) if name == "plain_mujoco.py" else "64"])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    assert printed in capsys.readouterr().out
