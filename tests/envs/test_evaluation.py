import json

import numpy as np
import pytest
from scipy.stats import binomtest

from any2track_envs import Motion, Task, evaluate
from any2track_envs.evaluation.metrics import ERRORS, ErrorMeter
from any2track_envs.evaluation.results import Scores, TrialResult
from any2track_envs.evaluation.trials import draw_trials
from any2track_envs.motion.library import Library
from any2track_envs.state import State, state_vectors
from tests.helpers import forward, lying, standing, turned, yaw


def limp(observations):
    return np.zeros((len(observations), 29))


def errors_of(poses, reference):
    meter = ErrorMeter(1)
    for pair in zip(poses, reference, strict=True):
        states = [State(state_vectors(qpos[None], np.zeros((1, 35)))) for qpos in pair]
        meter.add(np.array([0]), *states, (pair[0] - pair[1])[None, :2])
    return {name: 1000 * meter.sums[name][0] / max(meter.counts[name][0], 1) for name in ERRORS}


def test_each_metric_is_in_its_own_frame():
    still, nothing = standing(60), dict.fromkeys(ERRORS, 0)
    assert errors_of(still + np.eye(36)[0], still) == pytest.approx(nothing | {"mpjpe_global": 1000}, abs=1e-3)
    swung = 1000 * np.linalg.norm(forward(still[0]).xpos[1:, :2], axis=1).mean() * 2**0.5
    expected = nothing | {"mpjpe_root": swung, "mpjpe_global": swung}
    assert errors_of(turned(still, yaw(90)), still) == pytest.approx(expected, abs=1e-3)
    walking = still + np.outer(np.arange(60) * 0.3 / 50, np.eye(36)[1])
    assert errors_of(still, walking)["drift"] == pytest.approx(300)


def test_link_errors_match_plain_mujoco():
    still, bending = standing(3), standing(3)
    bending[:, 10] += [0.1, 0.2, 0.3]
    gaps = np.array([forward(qpos).xpos[1:] - forward(still[0]).xpos[1:] for qpos in bending])
    errors = errors_of(bending, still)
    assert errors["mpjpe"] == pytest.approx(1000 * np.linalg.norm(gaps, axis=-1).mean(), rel=1e-4)
    assert errors["mpjve"] == pytest.approx(
        1000 * np.linalg.norm(np.diff(gaps, axis=0, prepend=0), axis=-1).mean(), rel=1e-4
    )


def test_trials_cover_the_library_by_length_and_do_not_depend_on_their_number():
    library = Library([Motion(standing(300)), Motion(standing(2700))])
    many, few = draw_trials(library, 3000, seed=1), draw_trials(library, 10, seed=1)
    np.testing.assert_array_equal(np.array(many)[:, :10], few)
    assert (many.clips == 0).mean() == pytest.approx(0.1, abs=0.02)
    assert not many.frames[many.clips == 0].any()
    assert 1690 < many.frames.max() <= 1699


def test_results_do_not_depend_on_the_batch_size():
    def twitchy(observations):
        return 0.2 * np.sin(30 * observations[:, 6:35])

    def run(batch_size):
        return evaluate(twitchy, env="All", trials=7, batch_size=batch_size, push_interval=(0.1, 0.3)).results

    for whole, split in zip(run(7), run(3), strict=True):
        assert (whole.clip, whole.steps) == (split.clip, split.steps)
        assert whole.error_sums == pytest.approx(split.error_sums, rel=1e-5)


def test_success_and_failure_by_category():
    result = evaluate(limp, [lying(), Motion(standing(301), name="stand1_a")], trials=12)
    assert {name: scores.sr for name, scores in result.by_category.items()} == {"lying": 100, "stand": 0}
    assert result.sr == pytest.approx(100 * result.by_category["lying"].trials / 12)
    assert {trial.steps for trial in result.results if trial.success} == {100}
    assert json.loads(json.dumps(result.to_dict()))["protocol"]["config"]["substeps"] == 10


def test_a_policy_that_puts_out_nan_fails_at_once():
    with pytest.warns(UserWarning, match="NaN"):
        result = evaluate(lambda observations: limp(observations) * np.nan, trials=2)
    assert (result.sr, result.mpjpe) == (0, None)


def test_a_policy_gets_its_memory_its_task_and_privileges_only_as_an_oracle():
    class Counter:
        task = Task(observations=("gyro",))

        def __init__(self, oracle):
            self.oracle, self.calls = oracle, []

        def predict(self, observations, state, episode_start):
            self.calls.append((observations, state, episode_start.tolist()))
            return np.zeros((2, 29)), (state or 0) + 1

    blind, oracle = Counter(False), Counter(True)
    for policy in (blind, oracle):
        evaluate(policy, Motion(standing(4)), trials=2)
    assert [call[1:] for call in blind.calls] == [(None, [True, True]), (1, [False, False]), (2, [False, False])]
    assert blind.calls[0][0].shape == (2, 3)
    assert oracle.calls[0][0].keys() == {"policy", "privileged"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_height_error": 1}, "fixed at 0.2 by the evaluation protocol"),
        ({"trials": 0}, "trials must be"),
        ({"env": "Moon"}, "unknown environment 'Moon'"),
        ({"policy": lambda observations: np.zeros(29)}, r"shape \(500, 29\)"),
        ({"policy": "runs/mine"}, "load_policy"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"policy": limp} | arguments)


def test_intervals_match_scipy_and_cover_the_truth():
    rng = np.random.default_rng(0)

    def scores(successes):
        steps, level = rng.integers(10, 1000, 100), rng.normal(0.015, 0.004, 100)
        return Scores.of(
            [
                TrialResult(
                    "a", "a", 0, i < successes, n, dict.fromkeys(ERRORS, n * level[i]), dict.fromkeys(ERRORS, n)
                )
                for i, n in enumerate(steps)
            ]
        )

    for successes in (0, 37, 100):
        expected = binomtest(successes, 100).proportion_ci(method="wilson")
        assert scores(successes).intervals["sr"] == pytest.approx([100 * end for end in expected], abs=1e-4)
    covered = [low < 15 < high for low, high in (scores(50).intervals["mpjpe"] for _ in range(400))]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)
