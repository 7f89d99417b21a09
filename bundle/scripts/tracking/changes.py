"""Compares the sizes of two visits, against the error of measurement."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .measurements import Measurement

LARGER, SMALLER, WITHIN_ERROR, NOT_COMPARABLE = CHANGES = "larger", "smaller", "within error", "not comparable"
SIZES = ("diameter_mm", "area_mm2")
DIFFERENCES = ("compactness", "asymmetry", "contrast")
COLUMNS = (
    *("lesion_id", "pair", "image_before", "image_after", "change", "reason"),
    *(f"{name}_{when}" for name in ("date", "visit", *SIZES) for when in ("before", "after")),
    *("diameter_ratio", "area_ratio", "years", "diameter_mm_per_year", "area_mm2_per_year"),
    *(f"{name}_change" for name in DIFFERENCES),
)
FEWEST_REPEATS = 3
Z_99 = 2.576


class Limits(NamedTuple):
    """The greatest ratio between two photos of a lesion that has not changed."""

    diameter: float
    area: float
    repeats: int = 0  # the number that they were estimated from


# Real photos of moles that were described as unchanged differ by up to 1.16 and 1.42. See rulers.md.
DEFAULT = Limits(1.2, 1.45)
LEAST = Limits(1.05, 1.13)  # One simulated retake in twenty differs by more.


def limits_from(visits: Iterable[Sequence[Measurement]]) -> Limits:
    """From the photos that repeat a visit: the 99% limit of a difference, and at least the largest that was seen."""
    # A copy of a photo is no repeat.
    distinct = ({tuple(one.measures[name] for name in SIZES) for one in visit if not one.doubt} for visit in visits)
    groups = [np.log(list(sizes)) for sizes in distinct if len(sizes) > 1]
    count = sum(len(group) - 1 for group in groups)
    largest = np.exp(np.max([np.zeros(2), *(np.ptp(group, axis=0) for group in groups)], 0))
    if count < FEWEST_REPEATS:  # Too few to lower the limits. They can still show that the limits are too low.
        diameter, area = np.maximum(largest, DEFAULT[:2]).tolist()
        return Limits(diameter, area, count if (largest > DEFAULT[:2]).any() else 0)
    variance = sum(((group - group.mean(0)) ** 2).sum(0) for group in groups) / count
    student = math.sqrt(count * math.expm1(Z_99**2 * (count - 1.5) / (count - 1) ** 2))  # Student's t, to within 2%
    diameter, area = np.max([np.exp(student * np.sqrt(2 * variance)), largest, LEAST[:2]], 0).tolist()
    return Limits(diameter, area, count)


def change_of(diameter_ratio: float, area_ratio: float, limits: Limits) -> str:
    """One measure must pass its limit, and the other must not go the opposite way."""
    moves = math.log(diameter_ratio, limits.diameter), math.log(area_ratio, limits.area)
    if max(map(abs, moves)) <= 1:
        return WITHIN_ERROR
    return LARGER if min(moves) >= 0 else SMALLER if max(moves) <= 0 else NOT_COMPARABLE


def compared(before: Measurement, after: Measurement, pair: str, limits: Limits) -> dict[str, Any]:
    row: dict[str, Any] = {"lesion_id": before.sighting.lesion_id, "pair": pair}
    for when, size in (("before", before), ("after", after)):
        row |= {
            f"{name}_{when}": value for name, value in size.row().items() if name in ("image", "date", "visit", *SIZES)
        }
    start, end = before.sighting.years, after.sighting.years
    years = None if start is None or end is None else end - start
    row["years"] = years and round(years, 3)
    if doubts := [f"{size.sighting.image}: {size.doubt}" for size in (before, after) if size.doubt]:
        return row | {"change": NOT_COMPARABLE, "reason": "; ".join(doubts)}
    old, new = before.measures, after.measures
    ratios = [new[name] / old[name] for name in SIZES]
    figures = dict(zip(("diameter_ratio", "area_ratio"), ratios, strict=True))
    figures |= {f"{name}_per_year": (new[name] - old[name]) / years for name in SIZES if years and years > 0}
    figures |= {f"{name}_change": new[name] - old[name] for name in DIFFERENCES if name in old and name in new}
    row |= {name: round(value, 3) for name, value in figures.items()}
    row["change"] = change_of(ratios[0], ratios[1], limits)
    if row["change"] == NOT_COMPARABLE:
        row["reason"] = "the diameter and the area changed in opposite directions; check both masks"
    return row


def changes_of(sizes: Sequence[Measurement], limits: Limits) -> Iterator[dict[str, Any]]:
    """`sizes` has one for each visit of a lesion. With two visits, the one pair is also first to last."""
    for before, after in pairwise(sizes):
        yield compared(before, after, "successive", limits)
    if len(sizes) > 2:
        yield compared(sizes[0], sizes[-1], "first to last", limits)
    # Slow growth shows only over several visits, so one poor photo at an end must not hide it.
    sure = [at for at, size in enumerate(sizes) if not size.doubt]
    if sure and 1 < sure[-1] - sure[0] < len(sizes) - 1:
        yield compared(sizes[sure[0]], sizes[sure[-1]], "first to last comparable", limits)
