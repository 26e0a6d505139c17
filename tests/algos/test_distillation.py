"""Teachers, DAgger, and the methods of Table IV."""

import json
import runpy
import shutil
import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest

from any2track_algos import Controller, load_policy, train
from any2track_algos.common.budget import Budget, Limit
from any2track_algos.common.run_folder import CHECKPOINT, POLICY, RunFolder
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.distillation.dagger import DaggerLearner
from any2track_algos.distillation.teachers import Teacher, read_teachers
from any2track_algos.exbody2 import clip_errors
from any2track_algos.matrix.local import LocalSlot
from any2track_algos.matrix.work import CellWorker
from any2track_algos.planning import choose_settings
from any2track_algos.plugins import find_algorithm
from any2track_envs import Motion, Task, evaluate
from any2track_envs.motion.library import Library
from tests.helpers import ROOT, TINY, TINY_PPO, lying, make_vec, standing

SMALL = TINY_PPO | {"distill_batch": 32}


@pytest.fixture
def in_process(monkeypatch):
    """Spares each teacher a process, and its import of torch."""
    monkeypatch.setattr(LocalSlot, "run", lambda slot, cell, root: CellWorker(slot._motions).perform(cell, root))


def constant_teacher(run, folder, action):
    """A copy of `run` whose every action is `action`."""
    copy = RunFolder(shutil.copytree(run, folder))
    arrays = {name: 0 * array for name, array in copy.read_arrays(POLICY).items()}
    arrays[max(name for name in arrays if name.startswith("bias"))] += np.arctanh(action)
    copy.write_arrays(POLICY, arrays)
    return copy.path


def test_the_student_learns_each_teachers_action_on_that_teachers_clips(tiny_run, tmp_path):
    motions, actions = [Motion(standing(), name="standing"), lying(51), Motion(standing(height=3))], (0.1, -0.2)
    teachers = [Teacher(constant_teacher(tiny_run, tmp_path / str(i), a), [i]) for i, a in enumerate(actions)]
    found = find_algorithm("anytracker")
    config, settings = choose_settings(found, "Tracking", SMALL | {"mirrored": False, "distill_rate": 0.02})
    student, budget = found.method.for_task(config, settings), Budget(Limit(steps=3200), time.monotonic())
    envs = TrainingEnvs(Library(motions), config, 8, True, budget)
    envs.motions = motions
    learner = DaggerLearner(student, teachers, None, envs, budget, np.random.default_rng(0), None)
    while not budget.over:
        learner.update()
        assert set(learner._room._episodes.library.clip_of_row[learner._room._episodes.rows]) == {0, 1}
    learner.close()
    for motion, action in zip(motions, actions, strict=False):
        observations, _ = make_vec(4, motions=motion, task=config.task).reset(seed=0)
        np.testing.assert_allclose(np.tanh(student.tracker.to_plain()(observations)), action, atol=0.04)


def test_anytracker_stops_resumes_and_is_a_base_for_any2track(clips, tmp_path, monkeypatch, capsys):
    motions, run = [clips[name] for name in ("walk", "wave", "squat")], tmp_path / "run"
    (file := tmp_path / "clusters.toml").write_text(
        '[clusters]\n"../legs" = ["walk", "squat", "gone"]\narms = ["wave"]'
    )

    def stop(progress):
        if (run / "teachers/common/result.json").exists():
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt, match="--resume"):
        train(
            "anytracker",
            motions,
            out=run,
            clusters=file,
            steps=24_000,
            common_share=0.15,
            distill_share=0.15,
            report=stop,
            optimizer="bptt",
            **TINY,
        )
    file.unlink()
    common = (run / "teachers/common/run" / POLICY).read_bytes()
    train("anytracker", motions, out=run, resume=True)
    assert (run / "teachers/common/run" / POLICY).read_bytes() == common

    assert RunFolder(run).read_arrays(CHECKPOINT)["steps"] == pytest.approx(24_000, abs=50)
    teachers = read_teachers(RunFolder(run))
    learned = {name: [clip[0] for clip in RunFolder(t.run).read_plan().clips] for name, t in teachers.items()}
    assert learned == {"../legs": ["walk", "squat"], "arms": ["wave"]}
    assert all(teacher.run.resolve().is_relative_to(run) for teacher in teachers.values())
    before, after = (
        RunFolder(path).read_arrays(CHECKPOINT) for path in (run / "teachers/common/run", teachers["arms"].run)
    )
    assert after["rounds"] > before["rounds"]

    monkeypatch.setattr("sys.argv", ["specialists", str(run), "builtin"])
    monkeypatch.setattr("any2track_envs.evaluate", lambda *given, trials: evaluate(*given, trials=1))
    runpy.run_path(str(ROOT / "examples/specialists.py"))
    assert [line.split(":")[0] for line in capsys.readouterr().out.splitlines()[-2:]] == ["../legs", "arms"]

    adapted = train("any2track", motions, out=tmp_path / "adapted", init=run, steps=1, num_envs=8, rollout_steps=2)
    observations, _ = make_vec(4, task=load_policy(adapted).task).reset(seed=0)
    np.testing.assert_allclose(
        load_policy(adapted).predict(observations)[0], load_policy(run)(observations[:, :-93]), atol=1e-3
    )


def test_a_clip_in_no_cluster_is_refused_before_any_training(tmp_path):
    with pytest.raises(ValueError, match=r"9 of the clips are in none of them.*misspelt as 'jump\.npz'"):
        train("anytracker", out=tmp_path / "run", clusters={"a": ["walk", "jump.npz"]})
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["omnih2o", "exbody2", "anytracker-no-cas", "teacher"])
def test_a_method_with_its_own_task_takes_no_init(name, tiny_run):
    with pytest.raises(ValueError, match="observations or actions of its own"):
        train(name, init=tiny_run)


@pytest.mark.parametrize(
    ("name", "widths", "alike"),
    [
        ("anytracker", (256, 256, 128), True),
        ("anytracker", (8,), False),
        ("anytracker-no-cas", (), True),
        ("exbody2", (), False),
    ],
)
def test_which_students_start_as_the_common_teacher(name, widths, alike):
    config, settings = choose_settings(found := find_algorithm(name), "Tracking", {"teacher_widths": widths})
    assert found.method.for_task(config, settings).is_like_teachers == alike


def test_absolute_actions_start_from_the_pose_that_the_robot_is_in(clips):
    envs = make_vec(1, motions=clips["squat"], action_origin="default", action_scale=[3] * 29)
    envs.reset(options={"frame": 100})
    np.testing.assert_allclose(envs.episodes.last_target[0], clips["squat"].qpos[100, 7:], atol=1e-6)


def test_omnih2o_is_an_oracle_and_no_robot_may_run_it(clips, tmp_path, in_process):
    run = train("omnih2o", clips["walk"], out=tmp_path / "run", steps=1500, goal="world_head_and_hands", **SMALL)
    assert evaluate(load_policy(run), clips["jump"], trials=1).protocol["oracle"]
    with pytest.raises(ValueError, match="oracle"):
        Controller(run)


def test_exbody2_drops_what_its_teacher_cannot_do_and_needs_nothing_privileged(tmp_path, in_process):
    impossible = standing(101)
    impossible[:, 7:] = 3  # far past every joint's limit
    motions = [Motion(impossible, name="impossible"), Motion(standing(101), name="standing")]
    run = train("exbody2", motions, out=tmp_path / "run", steps=1500, filter_threshold=0.5, **SMALL)
    assert json.loads((run / "teachers/groups.json").read_text())["groups"] == {"feasible": [1]}
    controller = Controller(run)
    controller.reset(motions[1])
    assert np.isfinite(controller.step([1, 0, 0, 0], np.zeros(3), standing()[0, 7:], np.zeros(29))).all()


def test_the_filters_score_of_a_known_error():
    """In free fall, position control holds each joint at its target."""

    class Bent(SimpleNamespace):
        def __call__(self, observations):
            return np.tile(np.eye(29, dtype="f")[21], (len(observations), 1))  # a wrist's yaw, which moves no key point

    (score,) = clip_errors(Bent(task=Task(action_scale=[1] * 29)), [Motion(standing(41, height=9))])
    assert score == pytest.approx(0.9 / 29, rel=0.15)
