import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from any2track_algos.report.statistics import estimate, estimate_rate, linearised, significant


def test_one_seed_gives_the_paired_t_test():
    first, second = np.random.default_rng(0).normal(size=(2, 1, 40))
    found, expected = estimate(first - second), stats.ttest_rel(first[0], second[0])
    assert (found.low, found.high, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_trials_that_all_agree_give_the_t_test_over_seeds():
    seeds = np.array([1.0, 2.5, 4.0])
    found, expected = estimate(np.tile(seeds[:, None], 50)), stats.ttest_1samp(seeds, 0)
    assert (found.low, found.high, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


@pytest.mark.parametrize(("of_seeds", "of_trials"), [(0, 0), (0, 3), (1, 0), (1, 1), (0.15, 2)])
def test_intervals_cover_the_truth_whichever_source_of_noise_leads(of_seeds, of_trials):
    rng, covered = np.random.default_rng(1), []
    for _ in range(1000):
        values = rng.normal(0, of_seeds, (3, 1)) + rng.normal(0, of_trials, 100) + rng.normal(size=(3, 100))
        covered.append((found := estimate(values)).low < 0 < found.high)
    assert 0.92 <= np.mean(covered) <= 0.99


def test_the_pooled_error_and_its_spread_agree_with_a_bootstrap():
    rng = np.random.default_rng(2)
    counts = rng.integers(0, 1000, (1, 400))
    sums = counts * (30 - counts / 50 + rng.normal(0, 3, 400))  # short trials err more
    picks = rng.integers(400, size=(4000, 400))
    resampled, found = sums[0, picks].sum(axis=1) / counts[0, picks].sum(axis=1), estimate(linearised(sums, counts))
    assert found.mean == pytest.approx(sums.sum() / counts.sum())
    assert (found.low, found.high) == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=0.04)
    assert linearised(0 * sums, 0 * counts) is None


@given(st.integers(1, 4), st.integers(1, 30), st.floats(0, 1), st.integers(0, 99))
def test_a_rate_has_an_interval_no_narrower_than_wilsons(seeds, trials, chance, seed):
    successes = np.random.default_rng(seed).random((seeds, trials)) < chance
    found = estimate_rate(100.0 * successes)
    assert 0 <= found.low <= found.mean + 1e-9 <= found.high + 2e-9 <= 100 + 2e-9
    if seeds == 1:
        wilson = stats.binomtest(int(successes.sum()), trials).proportion_ci(method="wilson")
        assert found.low <= 100 * wilson.low + 1e-4 and found.high >= 100 * wilson.high - 1e-4


def test_one_lucky_trial_per_seed_is_no_difference():
    assert estimate(100.0 * np.eye(3, 500)).p > 0.05


def test_one_small_p_among_many_is_not_significant():
    assert significant([0.03]) == [True]
    assert significant([0.03, 0.0001, *[0.5] * 26])[:3] == [False, True, False]
    assert estimate(np.zeros((3, 5))).p == 1
