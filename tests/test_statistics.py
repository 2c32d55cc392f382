import numpy as np
import pytest
import scipy

from seedsweep.report import reference, statistics


def test_intervals_hold_their_coverage_at_five_seeds():
    samples = np.random.default_rng(0).normal(3, 2, (5000, 5))
    intervals = map(statistics.mean_interval, samples)
    assert np.mean([low <= 3 <= high for _, low, high in intervals]) == pytest.approx(
        0.95, abs=0.01
    )


def test_an_interval_matches_a_worked_case():
    margin = 4.302653 / 3**0.5
    assert statistics.mean_interval(np.array([1, 2, 3])) == pytest.approx(
        (2, 2 - margin, 2 + margin)
    )
    assert statistics.mean_interval(np.array([0, 1, 1]), 0, 1)[1:] == (0, 1)
    assert np.isnan(statistics.mean_interval(np.array([4])).low)


def test_rounding_is_not_a_difference():
    same = statistics.compare(np.full(30, 0.1 + 0.2), np.full(30, 0.3))
    assert (same.difference.centre, same.p_value, same.improvement) == (0, 1, 0.5)


def test_a_comparison_matches_a_worked_case():
    result = statistics.compare(np.array([2, 3, 4]), np.array([1, 2, 3]))
    assert result.improvement == pytest.approx(7 / 9)
    assert result.p_value == pytest.approx(2 * scipy.stats.t.sf(1.5**0.5, 4))
    assert result.difference.high == pytest.approx(1 + 2.776445 * (2 / 3) ** 0.5)
    assert statistics.compare(np.ones(3), np.zeros(3)).p_value == 0.1  # three seeds prove little


def test_holms_correction():
    adjusted = statistics.holm([0.04, np.nan, 0.01, 0.03])
    np.testing.assert_allclose(adjusted, [0.06, np.nan, 0.03, 0.06])


@pytest.mark.parametrize(("level", "needed"), [(0.05, 4), (0.005, 6)])
def test_with_no_variance_the_seeds_needed_are_those_of_the_permutation_test(level, needed):
    assert statistics.seeds_needed(np.full(3, 0.1), np.zeros(3), level) == needed
    fewer, enough = (statistics.compare(np.ones(n), np.zeros(n)) for n in (needed - 1, needed))
    assert fewer.p_value > level > enough.p_value


def test_the_bootstrap_is_stratified_by_environment():
    constant = [np.zeros(4), np.ones(4)]
    assert statistics.interquartile_mean(constant) == (0.5, 0.5, 0.5)
    spread = [np.array([-50.0, 1, 2, 3]), np.array([4.0, 5, 6, 90])]
    assert statistics.interquartile_mean(spread).centre == 3.5
    assert statistics.profile(spread, np.array([0, 5.5])).tolist() == [7 / 8, 2 / 8]


@pytest.mark.parametrize("failure_rate", [0, 0.03, 0.3])
def test_a_sound_rerun_rarely_differs_even_where_scores_are_far_from_normal(failure_rate):
    failed = np.random.default_rng(0).random((150, 2, 30)) < failure_rate
    alarms = [reference.differs(*np.where(pair, 20.0, 500.0), level=0.02) for pair in failed]
    assert np.mean(alarms) <= 0.02


def test_the_reference_test_has_power_and_a_tolerance():
    level = reference.FALSE_ALARM / 28
    assert reference.differs(np.full(30, 500.0), np.full(30, 480.0), level)
    assert not reference.differs(np.full(30, 500.0), np.full(30, 495.0), level)
