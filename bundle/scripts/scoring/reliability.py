"""The statistics of agreement between readers. Arrays are (photos, readers), with NaN where a reader has no value."""

import math
from typing import Any, NamedTuple

import numpy as np

from .distributions import INFINITE, f_quantile, t_quantile
from .statistics import WITHIN_ONE, Z_95, Interval, Statistic, Values, mean_of, share_of, wilson_interval

DRAWS = 10_000  # for the generalised interval


def read_twice(values: Values) -> Values:
    """Without the values of photos that only one reader has."""
    return np.where(np.isfinite(values).sum(1, keepdims=True) > 1, values, np.nan)


def sums_of_squares(values: Values) -> Values:
    """For each photo: its degrees of freedom, and its readers' squared distances from their mean."""
    readers = np.isfinite(values).sum(1)
    means = np.nansum(values, 1) / readers.clip(1)
    return np.array([(readers - 1).clip(0), np.nansum((values - means[:, None]) ** 2, 1)])


class Variances(NamedTuple):
    """How much of the variation comes from each source. Each field is one number, or one for each resample."""

    photos: Any
    readers: Any
    noise: Any


def variance_terms(values: Values) -> Values:
    """Each photo's share of the sums that `variances_of` needs."""
    values = read_twice(values)
    known = np.isfinite(values)
    centred = np.where(known, values - np.nansum(values) / max(1, known.sum()), 0)
    readers = known.sum(1)
    freedom, squares = sums_of_squares(values)
    by_photo = centred.sum(1) ** 2 / readers.clip(1)
    return np.vstack([readers > 0, readers**2, by_photo, freedom, squares, known.T, centred.T])


def variances_of(totals: Values) -> Variances:
    """By Henderson's method I. If every reader has every photo, that is the usual analysis of variance."""
    photos, squared_counts, by_photo, freedom, squares = totals[:5]
    reader_counts, reader_sums = np.split(totals[5:], 2)
    readings = reader_counts.sum(0)
    readers = (reader_counts > 0).sum(0)
    within = squares / freedom
    grand = reader_sums.sum(0) ** 2 / readings
    by_reader = (reader_sums**2 / reader_counts.clip(1)).sum(0)
    photo_weight = squared_counts / readings
    reader_weight = (reader_counts**2).sum(0) / readings
    # Two equations, each a * (the photos' variance) + b * (the readers' variance) = c.
    a1 = readings - photo_weight
    b1 = 1 - reader_weight
    c1 = by_photo - grand - (photos - 1) * within
    a2 = readers - photo_weight
    b2 = readings - reader_weight - readers + 1
    c2 = by_reader - grand - (readers - 1) * within
    determinant = a1 * b2 - a2 * b1
    of_photos = (c1 * b2 - c2 * b1) / determinant
    of_readers = (a1 * c2 - a2 * c1) / determinant
    return Variances(of_photos, of_readers, within - of_readers)


class MeanSquare(NamedTuple):
    value: float
    freedom: float


class AnalysisOfVariance(NamedTuple):
    """If readers have different photos, these are the figures of a full table with the same variances and size."""

    photos: MeanSquare
    readers: MeanSquare
    noise: MeanSquare
    readers_a_photo: float
    photos_a_reader: float


def analysis_of_variance(values: Values) -> AnalysisOfVariance | None:
    """None if there are too few readings to tell the three sources apart."""
    known = np.isfinite(read_twice(values))
    readings, photos, readers = int(known.sum()), int(known.any(1).sum()), int(known.any(0).sum())
    noise_freedom = readings - photos - readers + 1
    if photos < 2 or noise_freedom < 1:
        return None
    with np.errstate(all="ignore"):
        variances = variances_of(variance_terms(values).sum(1))
    if not np.isfinite(variances).all():
        return None
    readers_a_photo = readings / photos
    photos_a_reader = readings / readers
    # With missing readings, the estimate of the noise can be below 0.
    within = variances.readers + variances.noise
    noise = max(0, variances.noise)
    return AnalysisOfVariance(
        MeanSquare(max(0, readers_a_photo * variances.photos + noise), photos - 1),
        MeanSquare(max(0, photos_a_reader * (within - noise) + noise), readers - 1),
        MeanSquare(noise, noise_freedom),
        readers_a_photo,
        photos_a_reader,
    )


def icc_interval(analysis: AnalysisOfVariance) -> Interval:
    """The F interval of Shrout and Fleiss (1979), which statistics programs give."""
    photos, readers, noise, readers_a_photo, photos_a_reader = analysis
    within = (readers.value + (photos_a_reader - 1) * noise.value) / photos_a_reader
    if within <= 1e-12 * photos.value:
        return 1, 1

    def icc_with(photos_mean_square: float) -> float:
        between = (photos_mean_square - noise.value) / readers_a_photo
        return between / (between + within) if between + within > 0 else -1

    # The photos' mean square is expected to be the sum of two parts. Satterthwaite gives that sum's degrees of freedom.
    weight = (photos.value - noise.value) / within / photos_a_reader
    from_readers = weight * readers.value
    from_noise = (1 + weight * (photos_a_reader - 1)) * noise.value
    spread = from_readers**2 / readers.freedom + from_noise**2 / noise.freedom
    freedom = max(1, (from_readers + from_noise) ** 2 / spread) if spread else 1
    low = icc_with(photos.value / f_quantile(0.975, photos.freedom, freedom))
    high = icc_with(photos.value * f_quantile(0.975, freedom, photos.freedom))
    return low, high


def icc(values: Values) -> Statistic:
    """ICC(2,1) of Shrout and Fleiss: two-way random effects, absolute agreement, a single reader."""

    def of_totals(totals: Values) -> Any:
        variances = variances_of(totals)
        return variances.photos / sum(variances)

    analysis = analysis_of_variance(values)
    return Statistic(variance_terms(values), of_totals, icc_interval(analysis) if analysis else None, bounds=WITHIN_ONE)


def generalised_interval(analysis: AnalysisOfVariance) -> Interval | None:
    """Draws true mean squares that could have given the observed ones, and takes the middle 95% of their ICCs."""
    random = np.random.default_rng(0)
    photos, readers, noise = (
        square.value * square.freedom / random.chisquare(square.freedom, DRAWS)
        for square in (analysis.photos, analysis.readers, analysis.noise)
    )
    between = (photos - noise) / analysis.readers_a_photo
    within = (readers + (analysis.photos_a_reader - 1) * noise) / analysis.photos_a_reader
    totals = between + within
    if not (totals > 0).all():
        return None
    low, high = np.quantile(between / totals, [0.025, 0.975]).clip(*WITHIN_ONE).tolist()
    return low, high


def generalised_icc(values: Values) -> Statistic:
    """The same ICC, with an interval that also holds for many photos and few readers, where the F interval does not."""
    statistic = icc(values)
    analysis = analysis_of_variance(values)
    generalised = generalised_interval(analysis) if analysis else None
    if not statistic.formula or not generalised:
        return statistic
    ends = *statistic.formula, *generalised
    return statistic._replace(formula=(min(ends), max(ends)))


def t_interval(differences: Values, deviations: float) -> Interval | None:
    """Of the mean plus this many standard deviations, as in Bland and Altman (1999). With 0, it is Student's."""
    known = differences[np.isfinite(differences)]
    count = len(known)
    if count < 2:
        return None
    deviation = float(known.std(ddof=1))
    centre = float(known.mean()) + deviations * deviation
    standard_error = deviation * math.sqrt(1 / count + deviations**2 / (2 * (count - 1)))
    margin = t_quantile(0.975, count - 1) * standard_error
    return centre - margin, centre + margin


def mean_difference(differences: Values) -> Statistic:
    return mean_of(differences)._replace(formula=t_interval(differences, 0))


def limit_of_agreement(differences: Values, side: int) -> Statistic:
    """Bland and Altman's lower (-1) or upper (1) limit, from one difference for each photo."""

    def of_totals(totals: Values) -> Any:
        count, total, squares = totals
        variance = (squares - total**2 / count) / (count - 1)
        return total / count + side * Z_95 * np.sqrt(variance.clip(0))

    terms = np.nan_to_num([np.isfinite(differences), differences, differences**2])
    return Statistic(terms, of_totals, t_interval(differences, side * Z_95))


def within_photo_interval(analysis: AnalysisOfVariance) -> Interval:
    """Of the variance between the readings of one photo: Graybill and Wang's interval for a sum of mean squares."""
    readers_share = 1 / analysis.photos_a_reader
    parts = [
        MeanSquare(readers_share * analysis.readers.value, analysis.readers.freedom),
        MeanSquare((1 - readers_share) * analysis.noise.value, analysis.noise.freedom),
    ]
    variance = sum(part.value for part in parts)
    below = [part.value * (1 - 1 / f_quantile(0.975, part.freedom, INFINITE)) for part in parts]
    above = [part.value * (1 / f_quantile(0.025, part.freedom, INFINITE) - 1) for part in parts]
    return variance - math.hypot(*below), variance + math.hypot(*above)


def limit_between_any_two(values: Values, side: int) -> Statistic:
    """The same for two readers taken at random. Their mean difference is 0, and each one's bias adds to the spread."""

    def limit_for(variance: Any) -> Any:
        return side * Z_95 * np.sqrt(2 * variance)

    analysis = analysis_of_variance(values)
    formula = None
    if analysis:
        low, high = sorted(map(limit_for, within_photo_interval(analysis)))
        formula = low, high
    bounds = (0, math.inf) if side > 0 else (-math.inf, 0)
    return Statistic(sums_of_squares(values), lambda totals: limit_for(totals[1] / totals[0]), formula, bounds=bounds)


def same_answers(answers: Values) -> Values:
    """For each photo, the share of its pairs of readers that give the same answer, 0 or 1."""
    readers, yes = np.isfinite(answers).sum(1), np.nansum(answers, 1)
    return np.where(readers > 1, 1 - 2 * yes * (readers - yes) / (readers * (readers - 1)).clip(1), np.nan)


def share_of_same_answers(answers: Values) -> Statistic:
    same = same_answers(answers)
    return share_of(np.nan_to_num(same), np.isfinite(same))


def kappa(answers: Values) -> Statistic:
    """Cohen's kappa for two readers, and Fleiss's for more."""
    answers = read_twice(answers)
    same = same_answers(answers)
    shares = np.nansum(answers, 1) / np.isfinite(answers).sum(1).clip(1)
    rates = answers.T if answers.shape[1] == 2 else (shares, shares)
    terms = np.nan_to_num([np.isfinite(same), same, *rates])

    def of_totals(totals: Values) -> Any:
        observed, first, second = totals[1:] / totals[0]
        chance = first * second + (1 - first) * (1 - second)
        return (observed - chance) / (1 - chance)

    # If the readers never differed, no resample does either. So the interval of their share of same answers is added.
    photos, agreeing, *yes_counts = terms.sum(1)
    formula = None
    if 0 < sum(yes_counts) < 2 * photos:
        fewest, most = photos * np.array(wilson_interval(agreeing, photos))
        low, high = (of_totals(np.array([photos, count, *yes_counts])) for count in (fewest, most))
        formula = max(-1, low), high
    return Statistic(terms, of_totals, formula, is_formula_enough=False, bounds=WITHIN_ONE)


def log_ratios(values: Values) -> Values:
    """The logarithm of each value, minus the mean logarithm of the other readers' values for the same photo."""
    logs = np.log(read_twice(values))
    others = np.isfinite(logs).sum(1, keepdims=True) - 1
    mean_of_others = (np.nansum(logs, 1, keepdims=True) - logs) / others.clip(1)
    # Without the rounding, equal readers differ in the last digit, and may all do so in one direction.
    return np.asarray((logs - mean_of_others).round(12) + 0.0)
