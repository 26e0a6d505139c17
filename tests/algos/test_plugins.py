"""The doors for other people's code, used as the guide says."""

import json
import re
import shutil
import subprocess
import sys
import time

import mujoco
import numpy as np
import pytest
import torch
from torch import nn

from any2track_algos import Algorithm, Controller, Method, Stage, load_policy, train
from any2track_algos.cli.main import main
from any2track_algos.common.run_folder import PLAN, POLICY
from any2track_envs import evaluate, register_disturbance, register_observation, register_reward
from any2track_envs.core import REGISTRIES
from any2track_envs.registry import installed
from tests.helpers import ROOT, TINY, TINY_PPO, flags, live_data, make, make_vec

GUIDE = (ROOT / "docs/plugins.md").read_text()
OWN_METHOD, OWN_TERMS = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A working directory to put plug-ins in. What they register or import is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for registry in REGISTRIES.values():
        monkeypatch.setattr(registry, "registered", {})
    installed.cache_clear()
    yield tmp_path
    installed.cache_clear()
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def declare(site, package, entry_points):
    (info := site / f"{package}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(entry_points)


def test_the_example_package_installs_trains_scores_and_is_listed(site, capsys, clips):
    source = shutil.copytree(ROOT / "examples/tqc_plugin", site / "source")
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run(install, check=True, capture_output=True)
    assert main(["train", "tqc", "--steps", "200", "--num-envs", "8", "--width", "16", "--out", "run"]) == 0
    assert main(["eval", "run", "--trials", "2"]) == main(["list"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"\(all\) +2 ", printed) and re.search(r"tqc +Truncated Quantile", printed)
    controller = Controller("run")
    controller.reset(clips["stand"])
    assert controller.step([1, 0, 0, 0], np.zeros(3), np.zeros(29), np.zeros(29)).shape == (29,)
    assert main(["train", "tqc", "--out", "run", "--resume"]) == 2
    assert "tqc cannot resume" in capsys.readouterr().err


def test_the_guides_own_method_trains_and_its_run_imports_nothing_unasked(site, capsys):
    assert len(OWN_METHOD.splitlines()) < 60
    (site / "odometry.py").write_text(OWN_METHOD)
    training, scoring = (line.split()[1:] for line in re.search(r"```sh\n(.*?)```", GUIDE, re.DOTALL)[1].splitlines())
    assert main([*" ".join(training).replace("--minutes 10", "--steps 800").split(), *flags(TINY_PPO)]) == 0
    del sys.modules["odometry"]
    assert main(scoring[:2]) == 2
    assert "--import odometry" in capsys.readouterr().err and "odometry" not in sys.modules
    assert main([*scoring, "--trials", "2"]) == 0


def test_a_class_trained_in_a_script_is_found_again_by_the_scripts_name(site):
    script = (
        f"{OWN_METHOD}\nif __name__ == '__main__':\n    load_policy(train(Odometry, out='run', steps=1, **{TINY_PPO}))"
    )
    (site / "study.py").write_text(f"from any2track_algos import load_policy, train\n{script}")
    subprocess.run([sys.executable, "study.py"], check=True)
    assert main(["eval", "run", "--import", "study", "--trials", "1"]) == 0


class Remembering(Method):
    """Hands a tensor from `embed` to `losses` through the module, as a variational encoder would."""

    def __init__(self, layout, settings):
        super().__init__(layout, settings, embedding_size=2)
        self.encoder = nn.Linear(layout.frame, 2)

    def embed(self, moments):
        self.mean = self.encoder(moments.history.frames(last=1)[:, 0])
        time.sleep(0.002)  # lets another thread in
        return self.mean + torch.randn_like(self.mean)

    def losses(self, moments, embedding):
        assert self.mean.equal(self.encoder(moments.history.frames(last=1)[:, 0]))
        return {"prior": self.mean.square().mean()}


def test_a_method_with_state_is_not_shared_between_threads(tmp_path):
    given = TINY_PPO | {"num_envs": 130, "critic_rounds": 0, "steps": 1}
    first, second = (train(Remembering, out=tmp_path / name, **given) / POLICY for name in "ab")
    assert first.read_bytes() == second.read_bytes()


def test_a_broken_plugin_is_named_and_does_not_stop_the_others(site, capsys):
    (site / "faulty.py").write_text("import no_such_package")
    declare(
        site, "acme", "[any2track.algorithms]\nbad = faulty:Bad\nodd = os:sep\n[any2track.rewards]\nsour = faulty:x\n"
    )
    assert main(["list"]) == 0
    listed = capsys.readouterr().out
    assert re.search(r"bad +BROKEN: .*package acme.*no_such_package", listed) and re.search(r"odd +BROKEN", listed)
    assert "BROKEN: the plug-in 'sour'" in listed and re.search(r"rma +Learn", listed)
    for words in ["bad"], ["ppo", "--rewards", '{"sour": {"weight": 1}}']:
        assert main(["train", *words]) == 2
        assert "no_such_package" in capsys.readouterr().err
    assert not (site / "runs").exists()
    assert main(["train", "ppo", "--steps", "1", *flags(TINY_PPO)]) == 0


def test_a_package_cannot_silently_replace_a_method(site):
    declare(site, "acme", "[any2track.algorithms]\nppo = acme:Ppo\n")
    with pytest.raises(ValueError, match=r"'ppo' is claimed by .*acme"):
        train("ppo")


class Counting(Algorithm):
    class Settings(Algorithm.Settings):
        gain: float = 0.0

    def train(self, envs, budget, run_folder):
        first, _ = envs.reset()
        while not budget.over:
            envs.step(envs.action_space.sample())
        (run_folder / "seen.json").write_text(json.dumps([budget.steps, float(first.sum())]))

    def load(self, run_folder):
        return self.act

    def act(self, observations):
        return self.settings.gain * observations[:, :29]


def test_an_algorithm_is_seeded_and_metered_and_its_policy_gets_its_task(tmp_path):
    given = {"steps": 30, "num_envs": 4, "gain": 0.5, "observations": ["joint_position_error"]}
    runs = [train(Counting, out=tmp_path / str(i), seed=seed, **given) for i, seed in enumerate([0, 0, 1])]
    first, same, other = (json.loads((run / "seen.json").read_text()) for run in runs)
    assert first == same != other and first[0] == 32
    policy = load_policy(runs[0])
    assert policy.task.observations == ("joint_position_error",)
    assert evaluate(policy, trials=2).mpjpe == evaluate(lambda seen: 0.5 * seen, task=policy.task, trials=2).mpjpe


class Unfinished(Algorithm):
    def load(self, run_folder): ...


class Clashing(Counting):
    class Settings(Algorithm.Settings):
        payload: float = 0


class Peeking(Method):
    def __init__(self, layout, settings):
        super().__init__(layout, settings, embedding_size=3)

    def embed(self, moments):
        return (moments.privileged[:, 1:4] > 0).float()


class Replaying(Method):
    def __init__(self, layout, settings):
        super().__init__(layout, settings)
        self.extra = nn.Linear(1, 1)

    def stages(self):
        return [Stage(policy=[self.tracker], replay=[self.extra])]


class TooNarrow(Remembering):
    def embed(self, moments):
        return super().embed(moments)[:, :1]


class Forgetful(Remembering):
    training_only = ("encoder",)


class Misspelt(Remembering):
    training_only = ("encodr",)


class Undefined(Remembering):
    def losses(self, moments, embedding):
        return {"prior": embedding.sum() * torch.nan}


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Unfinished, "Unfinished' lacks train"),
        (Clashing, "has a setting 'payload'"),
        (Peeking, "reads privileged values"),
        (Replaying, "must subclass ReplaySettings"),
        (TooNarrow, "does embed return embedding_size values"),
        (Forgetful, "acts through a module in training_only"),
        (Misspelt, "names 'encodr'"),
        (Undefined, "'prior' must be one finite number"),
        ("nowhere:Class", "'nowhere' failed to load"),
        ("os:Nothing", "has no 'Nothing'"),
        ("collections:Counter", "no subclass of"),
    ],
)
def test_a_faulty_method_is_refused_before_a_folder_is_made(method, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(method, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_run_cannot_name_code_to_run(site, tiny_run):
    (site / "trap.py").write_text("open('sprung', 'w')")
    plan = shutil.copytree(tiny_run, site / "run") / PLAN
    plan.write_text(plan.read_text().replace('"bptt"', '"trap:Class"'))
    with pytest.raises(ValueError, match="imports nothing"):
        load_policy(site / "run")
    assert not (site / "sprung").exists()


def test_the_guides_terms_do_what_they_say(site, clips):
    exec(OWN_TERMS, guide := {"__name__": "guide"})
    env = guide["env"].unwrapped
    observation, _ = env.reset(seed=0, options={"clip": "walk", "frame": 100})
    np.testing.assert_allclose(observation[-2:], clips["walk"].qpos[110, [10, 16]], atol=1e-6)
    terms = env.step(np.ones(29))[-1]["reward_terms"]
    assert terms["still_waist"] == pytest.approx(-0.1 * 0.02 * (env.episodes.simulator.qvel[0, 18:21] ** 2).sum())

    def gained_momentum(strength):
        """Far above the ground, nothing but the wind changes it."""
        env = make(disturbances={"wind": strength}, substeps=40)
        env.reset(seed=0, options={"clip": "stand", "frame": 0})
        env.episodes.simulator.qpos[0, 2] += 1
        env.step(np.zeros(29))
        model, data = live_data(env)
        mujoco.mj_subtreeVel(model, data)
        return model.body_subtreemass[1] * data.subtree_linvel[1, :2], data.xfrc_applied[:, :2].sum(0)

    (momentum, force), (calm, _) = gained_momentum(50), gained_momentum(0)
    assert force.all() and momentum - calm == pytest.approx(0.02 * force, rel=0.05)


def test_a_disturbance_follows_the_episodes_seed_and_changes_no_other(site):
    seen = []

    @register_disturbance
    def watcher(world, strength):
        seen.append(np.c_[world.seconds, world.draws, world.uniform(0, strength)][0])

    def readings(count, **settings):
        episodes = make_vec(count, "All", terrain_height=0, **settings).episodes
        episodes.start(episodes.everyone, np.zeros(count, int), seeds=7 + episodes.everyone)
        for _ in range(2):
            episodes.step(episodes.everyone, np.zeros((count, 29), "f"))
        return episodes.observe(episodes.everyone)[0]

    for count in (1, 3):
        np.testing.assert_array_equal(readings(count, disturbances={"watcher": 1}), readings(1))
    first, second = seen[:2]
    np.testing.assert_array_equal(seen[:2], seen[2:])
    assert (first[0], second[0]) == (0, 0.02) and (first[1:9] == second[1:9]).all() and first[9] != second[9]


@pytest.mark.parametrize(("method", "small"), [("bptt", TINY), ("dual-history", TINY_PPO)])
def test_own_terms_train_and_deploy_even_if_they_have_no_mirror_image(site, method, small, capsys):
    lopsided = "@register_observation\ndef left_knee(view):\n    return [view.robot.joint_pos[:, 3:4]]\n"
    (site / "my_terms.py").write_text(OWN_TERMS + lopsided)
    rewards = '{"root_height": {"weight": 1, "scale": 0.1}, "still_waist": {"weight": -0.1}}'
    terms = ["--observations", "left_knee", "knees_ahead", "--rewards", rewards, "--disturbances", '{"wind": 9}']
    assert (
        main(["train", method, "--import", "my_terms", *terms, "--steps", "1600", "--out", "run", *flags(small)]) == 0
    )
    assert main(["eval", "run", "--trials", "2", "--disturbances", '{"wind": 30}', "--json"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["protocol"]["config"]["disturbances"] == {"wind": 30}
    REGISTRIES["observations"].registered.clear()
    with pytest.raises(ValueError, match="unknown observation term 'left_knee'"):
        Controller("run")


def test_a_term_can_come_from_an_entry_point_but_not_replace_a_built_in_one(site):
    (site / "packaged.py").write_text("def seven(view):\n    return [7 + 0 * view.robot.gravity]")
    declare(site, "acme", "[any2track.observations]\nsevens = packaged:seven\n")
    assert make(observations=["sevens"]).reset()[0].tolist() == [7, 7, 7]
    with pytest.raises(ValueError, match="built-in observation term"):

        @register_observation
        def gravity(view): ...


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda view: view.robot.gravity, "must return a list"),
        (lambda view: [view.robot.gravity[:, 0]], r"must return arrays of shape \(N, k\)"),
        (lambda view: [view.reference(31).height], "looks 31 frames ahead"),
    ],
)
def test_a_faulty_observation_is_named_in_an_environment_and_in_training(term, message, site):
    register_observation(term)
    with pytest.raises(ValueError, match=f"'<lambda>' {message}"):
        make(observations=["<lambda>"]).reset()
    with pytest.raises(ValueError, match=f"'<lambda>' {message}"):
        train("ppo", observations=["<lambda>"])


def test_a_faulty_reward_is_named_and_the_same_command_works_once_it_is_mended(site):
    def attempt(residual):
        register_reward(residual)
        return train("ppo", out="run", steps=1, rewards={"<lambda>": {"weight": 1}}, **TINY_PPO)

    with pytest.raises(ValueError, match="'<lambda>' must return an array of shape"):
        attempt(lambda step: step.action[:, 0])
    with pytest.raises(ValueError, match="a reward is not finite"):
        attempt(lambda step: step.action * np.nan)
    assert (attempt(lambda step: step.action) / POLICY).exists()
