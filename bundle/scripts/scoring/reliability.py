"""The statistics of agreement between readers. Arrays are (photos, readers), with NaN where a reader has no value."""

from typing import Any

import numpy as np

from .statistics import Statistic, Values

Z_95 = 1.96


def read_twice(values: Values) -> Values:
    """Without the values of photos that only one reader has."""
    return np.where(np.isfinite(values).sum(1, keepdims=True) > 1, values, np.nan)


def sums_of_squares(values: Values) -> Values:
    """For each photo: its degrees of freedom, and its readers' squared distances from their mean."""
    readers = np.isfinite(values).sum(1)
    means = np.nansum(values, 1) / readers.clip(1)
    return np.array([(readers - 1).clip(0), np.nansum((values - means[:, None]) ** 2, 1)])


def icc(values: Values) -> Statistic:
    """ICC(2,1) of Shrout and Fleiss: two-way random effects, absolute agreement, a single reader.

    The variances come from Henderson's method I, which is their analysis of variance when every reader has every photo,
    and which also works when some are missing.
    """
    values = read_twice(values)
    known = np.isfinite(values)
    centred = np.where(known, values - np.nansum(values) / max(1, known.sum()), 0)
    readers = known.sum(1)

    def of_totals(totals: Values) -> Any:
        (photos, squared_counts, by_photo, freedom, squares), (counts, sums) = totals[:5], np.split(totals[5:], 2)
        total, present, within = counts.sum(0), (counts > 0).sum(0), squares / freedom
        grand, k_photos, k_readers = sums.sum(0) ** 2 / total, squared_counts / total, (counts**2).sum(0) / total
        # Two equations, a * (the photos' variance) + b * (the readers' variance) = c.
        a1, b1, c1 = total - k_photos, 1 - k_readers, by_photo - grand - (photos - 1) * within
        a2, b2 = present - k_photos, total - k_readers - present + 1
        c2 = (sums**2 / counts.clip(1)).sum(0) - grand - (present - 1) * within
        between = (c1 * b2 - c2 * b1) / (a1 * b2 - a2 * b1)
        return between / (between + within)

    own = [readers > 0, readers**2, centred.sum(1) ** 2 / readers.clip(1), *sums_of_squares(values)]
    return Statistic(np.vstack([*own, known.T, centred.T]), of_totals)


def limit_of_agreement(differences: Values, side: int) -> Statistic:
    """Bland and Altman's lower (-1) or upper (1) limit, from one difference for each photo."""

    def of_totals(totals: Values) -> Any:
        count, total, squares = totals
        return total / count + side * Z_95 * np.sqrt(((squares - total**2 / count) / (count - 1)).clip(0))

    return Statistic(np.nan_to_num([np.isfinite(differences), differences, differences**2]), of_totals)


def limit_between_any_two(values: Values, side: int) -> Statistic:
    """The same for two readers taken at random. Their mean difference is 0, and each one's bias adds to the spread."""
    return Statistic(sums_of_squares(values), lambda totals: side * Z_95 * np.sqrt(2 * totals[1] / totals[0]))


def same_answers(answers: Values) -> Values:
    """For each photo, the share of its pairs of readers that give the same answer, 0 or 1."""
    readers, yes = np.isfinite(answers).sum(1), np.nansum(answers, 1)
    return np.where(readers > 1, 1 - 2 * yes * (readers - yes) / (readers * (readers - 1)).clip(1), np.nan)


def kappa(answers: Values) -> Statistic:
    """Cohen's kappa for two readers, and Fleiss's for more."""
    answers, same = read_twice(answers), same_answers(answers)
    shares = np.nansum(answers, 1) / np.isfinite(answers).sum(1).clip(1)

    def of_totals(totals: Values) -> Any:
        observed, first, second = totals[1:] / totals[0]
        chance = first * second + (1 - first) * (1 - second)
        return (observed - chance) / (1 - chance)

    rates = answers.T if answers.shape[1] == 2 else (shares, shares)
    return Statistic(np.nan_to_num([np.isfinite(same), same, *rates]), of_totals)


def log_ratios(values: Values) -> Values:
    """The logarithm of each value, minus the mean logarithm of the other readers' values for the same photo."""
    logs = np.log(read_twice(values))
    others = np.isfinite(logs).sum(1, keepdims=True) - 1
    return np.asarray(logs - (np.nansum(logs, 1, keepdims=True) - logs) / others.clip(1))
