"""How often each 95% interval that dermseg prints holds the true value, in simulated studies.

python benchmarks/intervals.py [STUDIES]

With the default of 1000 studies, each figure is exact to about 1.5 points. "10 x 5" is ten patients with five similar
photos each.
"""

import sys

import numpy as np

from dermseg.adaptation.looseness import CANDIDATES, fit_looseness
from dermseg.commands.adapt import FEWEST
from dermseg.scoring import reliability, statistics

DESIGNS = {"4": (4, 1), "10": (10, 1), "30": (30, 1), "100": (100, 1), "10 x 5": (10, 5), "30 x 3": (30, 3)}
HUGE = 400_000  # patients of the study that gives the true values


def related(random, patients, each, columns=()):
    """Standard normal values for each photo. Half of their variance is the patient's."""
    own = random.normal(size=(patients * each, *columns))
    return (own + random.normal(size=(patients, *columns)).repeat(each, 0)) / 2**0.5


def jaccards(noise):
    """Skewed as real scores are: the mean is 0.78, and one photo in five is under 0.65."""
    return 1 / (1 + np.exp(-1.5 - noise))


def scores(random, patients, each):
    difficulty = related(random, patients, each)
    ours = jaccards(difficulty)
    baseline = jaccards(0.9 * difficulty + 0.4 * related(random, patients, each) - 0.1)
    joint = (related(random, patients, each) > 0.5) * np.exp(0.7 * related(random, patients, each))
    lesions = 1 + random.poisson(15, len(ours))
    found = random.binomial(lesions, jaccards(difficulty + 2))
    found_before = random.binomial(lesions, jaccards(difficulty + 1.5))
    recall = statistics.share_of(found, lesions)
    pooled = statistics.ratio_of(ours * joint, joint)
    return {
        "mean Jaccard, Dice and the like": statistics.mean_of(ours),
        "mean thresholded Jaccard": statistics.mean_with_failures(ours * (ours >= 0.65)),
        "mean HD95, seconds or specificity (skewed)": statistics.mean_of(np.exp(0.8 * difficulty)),
        "difference from a baseline, or training's gain": statistics.mean_of(ours - baseline),
        "pooled Jaccard (class in 3 photos of 10)": pooled,
        "its difference from a baseline": statistics.difference_of(
            pooled, statistics.ratio_of(baseline * joint, joint)
        ),
        "recall or precision by lesion": recall,
        "their difference from a baseline": statistics.difference_of(
            recall, statistics.share_of(found_before, lesions)
        ),
    }


def answers(random, patients, each):
    """One photo in seven has no lesion, and each reader is wrong about one in thirty."""
    truth = related(random, patients, each) > 1.07
    given = (truth[:, None] ^ (random.random((len(truth), 3)) < 1 / 30)).astype(float)
    return {
        "same answers, 2 readers": reliability.share_of_same_answers(given[:, :2]),
        "kappa, 2 readers": reliability.kappa(given[:, :2]),
        "kappa, 3 readers": reliability.kappa(given),
    }


def two_readers(random, patients, each):
    differences = 1 + related(random, patients, each)
    return {
        "mean difference, or a reader's bias": reliability.mean_difference(differences),
        "limit of agreement, 2 readers": reliability.limit_of_agreement(differences, 1),
    }


def several_readers(random, patients, each):
    """New readers for each study. The variances of the photos, the readers and the noise are 9, 1 and 1."""
    photos = related(random, patients, each)[:, None]
    readings = random.normal(size=6) + related(random, patients, each, [6])
    values = 3 * photos + readings
    skewed = 3 * np.exp(0.7 * photos) / np.sqrt(np.expm1(0.49) * np.exp(0.49)) + readings
    partly = np.where(random.random(values.shape) < 0.5, np.nan, values)
    tables = {
        "2 readers": values[:, :2],
        "3 readers": values[:, :3],
        "6 readers": values,
        "6 readers with half each": partly,
        "3 readers, skewed sizes": skewed[:, :3],
    }
    return {
        **{f"ICC, F, {name}": reliability.icc(table) for name, table in tables.items()},
        **{f"ICC, generalised, {name}": reliability.generalised_icc(table) for name, table in tables.items()},
        "limit of agreement, 3 readers": reliability.limit_between_any_two(values[:, :3], 1),
        "limit of agreement, 6 readers with half each": reliability.limit_between_any_two(partly, 1),
    }


def true_values(simulate):
    random = np.random.default_rng(0)
    if simulate is several_readers:  # No number of photos makes up for few readers.
        return {name: 9 / 11 if name.startswith("ICC") else 1.96 * 2 for name in simulate(random, 10, 1)}
    return {name: statistic.value() for name, statistic in simulate(random, HUGE, 1).items()}


def groups_of(patients, each):
    return [str(patient) for patient in range(patients) for _ in range(each)]


def coverage(simulate, truths, patients, each, studies):
    """In percent of the studies that give an interval."""
    random = np.random.default_rng(1)
    held = {name: [] for name in truths}
    for _ in range(studies):
        estimates = statistics.estimates_of(simulate(random, patients, each), groups_of(patients, each))
        for name, estimate in estimates.items():
            if not np.isnan(estimate.low):
                held[name].append(estimate.low <= truths[name] <= estimate.high)
    return {name: 100 * np.mean(hits) for name, hits in held.items()}


def quiet_p_values(patients, each, studies):
    """The percentage of studies with p over 0.05, where the two predictions are equally good."""
    random = np.random.default_rng(2)
    groups = groups_of(patients, each)
    found = [statistics.sign_flip_test(related(random, patients, each), groups) for _ in range(studies)]
    return 100 * np.mean(np.array(found) > 0.05)


def adapted_jaccards(random, patients, each):
    """(photos, candidates). Each photo has its own best looseness, which is a little above 0 on average."""
    reach = CANDIDATES.max()
    best = reach * (0.3 + 0.3 * related(random, patients, each))
    return 0.85 * np.exp(-0.5 * ((CANDIDATES - best[:, None]) / reach) ** 2)


def adapt_coverage(patients, each, studies):
    """The true value is what the study's adapted model gains on new photos."""
    if patients * each < FEWEST:
        return "-"
    random = np.random.default_rng(3)
    means = adapted_jaccards(random, HUGE // 10, 1).mean(0)
    gains = dict(zip(CANDIDATES, means - means[0], strict=True))
    groups = np.arange(patients).repeat(each).tolist()
    fits = [fit_looseness(adapted_jaccards(random, patients, each), groups) for _ in range(studies)]
    return 100 * np.mean([fit.gain.low <= gains[fit.looseness] <= fit.gain.high for fit in fits])


def show(name, cells):
    print(f"{name:<46}", *(f"{cell:>7}" if isinstance(cell, str) else f"{cell:>7.0f}" for cell in cells), flush=True)


def main(studies=1000):
    show("photos", DESIGNS)
    for simulate in (scores, answers, two_readers, several_readers):
        truths = true_values(simulate)
        columns = [coverage(simulate, truths, *design, studies) for design in DESIGNS.values()]
        for name in truths:
            show(name, [column[name] for column in columns])
    show("adapt's gain", [adapt_coverage(*design, studies) for design in DESIGNS.values()])
    show("p over 0.05 where there is no difference", [quiet_p_values(*design, studies) for design in DESIGNS.values()])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
