"""Intervals, paired tests and ROC curves."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..imaging.arrays import Mask, Pixels, Size
from .distributions import t_quantile

Z_95 = 1.96
RESAMPLES = 1000
FEW_GROUPS = 20  # Resampling fewer groups gives an interval that is too narrow.
SIGN_FLIPS = 9999
MOST_COUNTED = 100_000  # pixels of a photo, for its ROC curve
DRAWS_AT_ONCE = 1 << 18  # bounds the memory of resampling

Values = NDArray[Any]
Interval = tuple[float, float]
Groups = Sequence[str | None] | None  # each photo's patient or lesion; a photo without one stands alone

# The values that a figure can take.
ANY_NUMBER: Interval = (-math.inf, math.inf)
NOT_NEGATIVE: Interval = (0, math.inf)
ZERO_TO_ONE: Interval = (0, 1)
WITHIN_ONE: Interval = (-1, 1)


class Estimate(NamedTuple):
    """A mean, or another figure, with its 95% interval. With one photo or group, `low` and `high` are NaN."""

    mean: float
    low: float
    high: float

    def as_json(self) -> dict[str, float | None]:
        if math.isnan(self.low):
            return {"mean": self.mean, "low": None, "high": None}
        return self._asdict()

    def columns(self, name: str) -> dict[str, float | None]:
        plain = self.as_json()
        return {name: self.mean, f"{name}_low": plain["low"], f"{name}_high": plain["high"]}

    def interval(self, digits: int = 3) -> str:
        return "no interval" if math.isnan(self.low) else f"{self.low:.{digits}f} to {self.high:.{digits}f}"

    def text(self, digits: int = 3) -> str:
        return f"{self.mean:.{digits}f} ({self.interval(digits)})"


class Statistic(NamedTuple):
    """A figure that depends only on sums over photos, so that a thousand resamples are one matrix product."""

    terms: Values  # (terms, photos)
    of_totals: Callable[[Values], Values]  # from (terms, resamples) to (resamples,)
    formula: Interval | None = None  # its 95% interval by a formula, which takes the photos as independent
    is_formula_enough: bool = True  # False if the formula only covers what resampling misses
    bounds: Interval = ANY_NUMBER

    def value(self) -> float | None:
        """On the photos as they are. None if they do not give one."""
        with np.errstate(all="ignore"):
            value = float(self.of_totals(self.terms.sum(1)))
        return value if math.isfinite(value) else None


def group_sums(values: NDArray[Any], groups: Groups) -> NDArray[Any]:
    """From (photos, columns) to (groups, columns)."""
    if groups is None:
        return values
    numbers: dict[str | int, int] = {}
    owners = [numbers.setdefault(group or photo, len(numbers)) for photo, group in enumerate(groups)]
    return np.column_stack([np.bincount(owners, column) for column in values.T])


def batches(draws: int, units: int) -> list[int]:
    step = max(1, DRAWS_AT_ONCE // units)
    return [min(step, draws - done) for done in range(0, draws, step)]


def mean_of(values: Values, bounds: Interval = ANY_NUMBER) -> Statistic:
    """Over the photos whose value is not NaN."""
    return Statistic(np.nan_to_num([values, np.isfinite(values)]), lambda totals: totals[0] / totals[1], bounds=bounds)


def ratio_of(parts: Values, wholes: Values) -> Statistic:
    """The sum of the photos' parts, divided by the sum of their wholes."""
    return Statistic(np.array([parts, wholes]), lambda totals: totals[0] / totals[1], bounds=ZERO_TO_ONE)


def wilson_interval(successes: float, trials: float) -> Interval:
    centre = successes + Z_95**2 / 2
    margin = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    return max(0, (centre - margin) / (trials + Z_95**2)), min(1, (centre + margin) / (trials + Z_95**2))


def share_of(successes: Values, trials: Values) -> Statistic:
    """As `ratio_of`, for counts. If nothing failed, no resample has a failure either, so Wilson's interval is added."""
    formula = wilson_interval(successes.sum(), trials.sum()) if trials.any() else None
    return ratio_of(successes, trials)._replace(formula=formula, is_formula_enough=False)


def mean_with_failures(scores: Values) -> Statistic:
    """For scores that are 0 where a photo failed. A few photos may show no failure, so Wilson's interval is added."""
    statistic = mean_of(scores, ZERO_TO_ONE)
    if len(scores) >= FEW_GROUPS:
        return statistic
    passed = scores[scores > 0]
    usual_score = float(passed.mean()) if passed.size else 1
    fewest, most = wilson_interval(len(passed), len(scores))
    return statistic._replace(formula=(fewest * usual_score, most * usual_score), is_formula_enough=False)


def difference_of(first: Statistic, second: Statistic) -> Statistic:
    """The first minus the second, on the same photos."""
    count = len(first.terms)
    terms = np.concatenate([first.terms, second.terms])
    bounds = first.bounds[0] - second.bounds[1], first.bounds[1] - second.bounds[0]

    def of_totals(totals: Values) -> Values:
        return first.of_totals(totals[:count]) - second.of_totals(totals[count:])

    return Statistic(terms, of_totals, bounds=bounds)


def resampled_totals(sums: Values) -> Values:
    """From the groups' sums, (groups, terms), to the totals of each seeded resample, (terms, resamples)."""
    groups = len(sums)
    random = np.random.default_rng(0)
    totals = []
    for draws in batches(RESAMPLES, groups):
        drawn = random.integers(groups, size=(draws, groups))
        # Each resample gets its own range of numbers, so that one call counts them all.
        numbers = drawn + groups * np.arange(draws)[:, None]
        times_drawn = np.bincount(numbers.ravel(), minlength=drawn.size).reshape(drawn.shape)
        totals.append(times_drawn.astype(float) @ sums)
    return np.vstack(totals).T


def percentile_interval(resampled: Values, groups: int) -> Interval | None:
    """Hesterberg's expanded percentile interval. With few groups, the plain 2.5% and 97.5% are too close together."""
    resampled = resampled[np.isfinite(resampled)]
    if not resampled.size:
        return None
    tail = NormalDist().cdf(-t_quantile(0.975, groups - 1) * math.sqrt(groups / (groups - 1)))
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return low, high


def jackknife_interval(statistic: Statistic, value: float, sums: Values) -> Interval | None:
    """Student's interval, from leaving out one group at a time. `sums` are the groups', (groups, terms).

    No resample goes beyond the most extreme group, but with three groups the truth does so one time in four.
    """
    without_each = statistic.of_totals((sums.sum(0) - sums).T)
    without_each = without_each[np.isfinite(without_each)]
    freedom = len(without_each) - 1
    if freedom < 1:
        return None
    margin = t_quantile(0.975, freedom) * math.sqrt(freedom * without_each.var())
    least, most = statistic.bounds
    return max(least, value - margin), min(most, value + margin)


def estimates_of(statistics: Mapping[str, Statistic], groups: Groups = None) -> dict[str, Estimate]:
    """Each statistic with its 95% interval. A statistic with no value is left out.

    The interval is the statistic's formula, or else comes from resampling whole groups. A formula is too narrow where
    a group has several photos, so then the interval covers both.
    """
    terms = np.concatenate([statistic.terms for statistic in statistics.values()])
    sums = group_sums(terms.T, groups)
    has_related_photos = len(sums) < terms.shape[1]
    totals = resampled_totals(sums)
    estimates = {}
    start = 0
    for name, statistic in statistics.items():
        own = slice(start, start + len(statistic.terms))
        start = own.stop
        value = statistic.value()
        if value is None:
            continue
        own_sums = sums[sums[:, own].any(1), own]
        groups_with_values = len(own_sums)
        if groups_with_values < 2:
            estimates[name] = Estimate(value, math.nan, math.nan)
            continue
        intervals = [statistic.formula]
        if has_related_photos or not statistic.formula or not statistic.is_formula_enough:
            with np.errstate(all="ignore"):
                intervals.append(percentile_interval(statistic.of_totals(totals[own]), groups_with_values))
                if groups_with_values < FEW_GROUPS:
                    intervals.append(jackknife_interval(statistic, value, own_sums))
        ends = [float(end) for interval in intervals if interval for end in interval]
        estimates[name] = Estimate(value, min(ends, default=math.nan), max(ends, default=math.nan))
    return estimates


def bootstrap(columns: Sequence[ArrayLike], groups: Groups = None, bounds: Interval = ANY_NUMBER) -> list[Estimate]:
    """The mean of each column over photos, with its interval."""
    means = {str(at): mean_of(np.asarray(column, float), bounds) for at, column in enumerate(columns)}
    found = estimates_of(means, groups)
    return [found.get(str(at), Estimate(math.nan, math.nan, math.nan)) for at in range(len(columns))]


def paired_difference(values: ArrayLike, baseline: ArrayLike, groups: Groups = None) -> Estimate:
    """The mean gain over the baseline's scores for the same photos, in the same order."""
    return bootstrap([np.subtract(values, baseline)], groups, WITHIN_ONE)[0]


def sign_flip_test(differences: ArrayLike, groups: Groups = None) -> float:
    """The two-sided p: how often the mean is this far from 0 when each group's sign is chosen at random."""
    sums = group_sums(np.array(differences, float)[:, None], groups)[:, 0]
    observed = abs(sums.sum()) - 1e-9  # Rounding must not break ties.
    random = np.random.default_rng(0)
    as_far = 0
    for draws in batches(SIGN_FLIPS, len(sums)):
        flipped = random.integers(2, size=(draws, len(sums)), dtype=bool) @ sums
        as_far += int(np.count_nonzero(abs(sums.sum() - 2 * flipped) >= observed))
    return (as_far + 1) / (SIGN_FLIPS + 1)


def counting_grid(shape: Sequence[int]) -> Size:
    """The photo's own pixels or, in a large photo, an even sample of them."""
    step = math.ceil(math.sqrt(shape[0] * shape[1] / MOST_COUNTED))
    return math.ceil(shape[0] / step), math.ceil(shape[1] / step)


def level_counts(levels: Pixels, truth: Mask) -> NDArray[Any]:
    """(2, 256): the share of a photo's pixels at each probability, on skin and on lesion."""
    grid = counting_grid(truth.shape)[::-1]
    # Averaging would smooth the probabilities, and raise the curve.
    sampled = cv2.resize(levels, grid, interpolation=cv2.INTER_NEAREST_EXACT)
    lesion = cv2.resize(truth.view(np.uint8), grid, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    counts = [cv2.calcHist([sampled], [0], side.view(np.uint8), [256], [0, 256]).ravel() for side in (~lesion, lesion)]
    return np.asarray(np.divide(counts, lesion.size, dtype=float))


class Roc(NamedTuple):
    false_positives: NDArray[Any]
    true_positives: NDArray[Any]

    @classmethod
    def from_counts(cls, counts: NDArray[Any]) -> "Roc":
        return cls(*(np.append(0, row[::-1].cumsum() / row.sum()) for row in counts))

    @property
    def auc(self) -> float:
        return float(np.diff(self.false_positives) @ (self.true_positives[1:] + self.true_positives[:-1]) / 2)
