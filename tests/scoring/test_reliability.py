import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dermseg.scoring.distributions import f_quantile, t_quantile
from dermseg.scoring.reliability import (
    generalised_icc,
    icc,
    kappa,
    limit_between_any_two,
    limit_of_agreement,
    log_ratios,
    mean_difference,
)
from dermseg.scoring.statistics import estimates_of


def estimate(statistic, groups=None):
    return estimates_of({"": statistic}, groups).get("")


def ratings(seed, photos, readers):
    """The variances of the photos, the readers and the noise are 9, 1 and 1."""
    random = np.random.default_rng(seed)
    bias = stats.zscore(random.normal(size=readers), ddof=1)
    return 50 + random.normal(0, 3, (photos, 1)) + bias + random.normal(size=(photos, readers))


def test_the_icc_of_shrout_and_fleiss_own_example():
    table = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert estimate(icc(np.array(table, float))) == pytest.approx((0.290, 0.019, 0.761), abs=0.001)


@given(st.integers(0, 999), st.integers(3, 30), st.integers(2, 5), st.sampled_from([1e-3, 1, 1e6]))
def test_the_icc_is_that_of_the_analysis_of_variance_in_any_unit(seed, n, k, unit):
    values = ratings(seed, n, k)
    photos, readers = k * values.mean(1).var(ddof=1), n * values.mean(0).var(ddof=1)
    error = (values.var() * n * k - photos * (n - 1) - readers * (k - 1)) / ((n - 1) * (k - 1))
    expected = (photos - error) / (photos + (k - 1) * error + k * (readers - error) / n)
    assert estimate(icc(values * unit)).mean == pytest.approx(expected)


def test_the_icc_is_found_when_readers_have_different_photos():
    values = ratings(0, 3000, 6)
    values[np.random.default_rng(1).random(values.shape) < np.linspace(0.1, 0.9, 6)] = np.nan
    found = estimate(icc(values))
    assert found.low < found.mean < found.high and found.mean == pytest.approx(9 / 11, abs=0.025)


def test_more_photos_do_not_remove_the_doubt_that_comes_from_few_readers():
    found = estimate(icc(ratings(0, 3000, 3)))
    assert found.high - found.low > 0.2


def test_the_icc_keeps_the_wider_interval_where_patients_have_several_photos():
    values = ratings(2, 12, 3).repeat(10, 0)
    by_formula = estimate(icc(values))
    found = estimate(icc(values), [f"p{photo // 10}" for photo in range(120)])
    assert found.low <= by_formula.low
    assert found.high >= by_formula.high
    assert found.high - found.low > by_formula.high - by_formula.low + 0.01


@pytest.mark.parametrize("readers", [2, 3])
def test_the_generalised_interval_holds_the_icc_of_many_photos_and_few_readers(readers):
    random = np.random.default_rng(0)
    held = []
    for _ in range(300):
        values = random.normal(0, 3, (100, 1)) + random.normal(size=readers) + random.normal(size=(100, readers))
        found = estimate(generalised_icc(values))
        held.append(found.low < 9 / 11 < found.high)
    assert np.mean(held) > 0.92


def test_no_figure_is_made_up_from_too_little():
    assert estimate(icc(np.ones((5, 2)))) is None and estimate(icc(np.array([[1.0, 2]]))) is None
    assert estimate(kappa(np.zeros((5, 3)))) is None
    assert estimate(icc(np.arange(5.0)[:, None].repeat(3, 1))).mean == 1


def test_the_limits_of_agreement():
    values = ratings(3, 2000, 3)
    differences = np.append(values[:, 0] - values[:, 1], np.nan)
    for side in (-1, 1):
        expected = differences[:-1].mean() + side * 1.96 * differences[:-1].std(ddof=1)
        assert estimate(limit_of_agreement(differences, side)).mean == pytest.approx(expected)
    within = abs(values - np.roll(values, 1, 1)) < estimate(limit_between_any_two(values, 1)).mean
    assert within.mean() == pytest.approx(0.95, abs=0.02)


def test_the_intervals_of_bland_and_altman():
    differences = np.random.default_rng(0).normal(2, 3, 12)
    mean = estimate(mean_difference(differences))
    assert mean[1:] == pytest.approx(tuple(stats.ttest_1samp(differences, 0).confidence_interval()), abs=1e-3)
    upper = estimate(limit_of_agreement(differences, 1))
    margin = stats.t.ppf(0.975, 11) * differences.std(ddof=1) * (1 / 12 + 1.96**2 / 22) ** 0.5
    assert upper[1:] == pytest.approx((upper.mean - margin, upper.mean + margin), abs=1e-3)


def test_readers_who_never_differed_may_still_differ():
    answers = np.repeat([[1.0, 1], [0, 0]], [3, 17], 0)
    assert estimate(kappa(answers)).low < 0.5


def test_equal_readers_have_no_bias_at_all():
    areas = np.array([2417.0, 3491, 4733, 6173, 7817, 9641])
    assert not log_ratios(areas[:, None].repeat(3, 1)).any()


@given(st.sampled_from([0.005, 0.025, 0.975, 0.995]), st.floats(1, 1e5), st.floats(1, 1e5))
def test_the_quantiles_are_scipys(share, first, second):
    assert f_quantile(share, first, second) == pytest.approx(stats.f.ppf(share, first, second), rel=1e-3)
    assert t_quantile(0.975, first) == pytest.approx(stats.t.ppf(0.975, first), rel=1e-3)


def test_cohens_and_fleiss_kappa():
    two = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0], [1, np.nan]], [20, 5, 10, 15, 7], 0)
    assert estimate(kappa(two)).mean == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    three = np.repeat([[1.0, 1, 1], [1, 0, 0], [0, 0, 0]], [2, 3, 5], 0)
    assert estimate(kappa(three)).mean == pytest.approx((0.8 - 0.58) / (1 - 0.58))


def test_a_reader_is_compared_only_with_the_others_of_the_same_photo():
    ratios = np.exp(log_ratios(np.array([[4, 1, 4], [30, 10, np.nan], [7, np.nan, np.nan]])))
    np.testing.assert_allclose(ratios, [[2, 0.25, 2], [3, 1 / 3, np.nan], [np.nan] * 3])
