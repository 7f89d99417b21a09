"""Compares the sizes of two visits against the error of measurement, and gives the rows of changes.csv."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..maps.comparing import LARGER, NOT_COMPARABLE, SMALLER, WITHIN_ERROR
from .error_limits import Limits
from .measurements import SIZES, Measurement

SIZE_CHANGES = (LARGER, SMALLER, WITHIN_ERROR, NOT_COMPARABLE)
# The values of the column `pair`.
SKIPPING = "skipping a visit"
SUCCESSIVE, FIRST_TO_LAST, FIRST_TO_LAST_COMPARABLE = "successive", "first to last", "first to last comparable"
RATIOS = ("diameter_ratio", "area_ratio")
DIFFERENCES = ("compactness", "asymmetry", "contrast")
OF_EACH_VISIT = ("date", "visit", *SIZES)
COLUMNS = (
    *("lesion_id", "pair", "image_before", "image_after", "change", "reason"),
    *(f"{name}_{when}" for name in OF_EACH_VISIT for when in ("before", "after")),
    *(*RATIOS, "years", "diameter_mm_per_year", "area_mm2_per_year"),
    *(f"{name}_change" for name in DIFFERENCES),
    *("view_id", "lesion_before", "lesion_after"),
)

ChangeRow = dict[str, Any]


class VisitPair(NamedTuple):
    """One lesion at two visits."""

    before: Measurement
    after: Measurement
    kind: str  # the column `pair`

    @property
    def years(self) -> float | None:
        start, end = self.before.sighting.years, self.after.sighting.years
        return None if start is None or end is None else end - start

    @property
    def doubts(self) -> str:
        return "; ".join(f"{one.sighting.image}: {one.doubt}" for one in (self.before, self.after) if one.doubt)

    def row(self, change: str, reason: str = "") -> ChangeRow:
        """Without the figures that compare the two visits."""
        sighting = self.before.sighting
        row: ChangeRow = {"lesion_id": sighting.lesion_id, "view_id": sighting.view_id, "pair": self.kind}
        for when, measurement in (("before", self.before), ("after", self.after)):
            cells = measurement.row()
            row |= {f"{name}_{when}": cells.get(name) for name in ("image", "lesion", *OF_EACH_VISIT)}
        years = None if self.years is None else round(self.years, 3)
        return row | {"years": years, "change": change, "reason": reason}

    def figures(self, ratios: Sequence[float]) -> dict[str, float]:
        """`ratios` are those of the diameter and the area."""
        old, new = self.before.measures, self.after.measures
        figures = dict(zip(RATIOS, ratios, strict=True))
        for name, ratio in zip(SIZES, ratios, strict=True):
            if old.get(name) and self.years and self.years > 0:
                figures[f"{name}_per_year"] = old[name] * (ratio - 1) / self.years
        for name in DIFFERENCES:
            if old.get(name) is not None and new.get(name) is not None:
                figures[f"{name}_change"] = new[name] - old[name]
        return {name: round(value, 3) for name, value in figures.items()}


def pairs_of(series: Sequence[Measurement]) -> list[VisitPair]:
    """`series` has one measurement for each visit of a lesion. With two visits, the one pair is also first to last."""
    pairs = [VisitPair(before, after, SUCCESSIVE) for before, after in pairwise(series)]
    if len(series) > 2:
        pairs.append(VisitPair(series[0], series[-1], FIRST_TO_LAST))
    # Slow growth shows only over several visits, so one poor photo at an end must not hide it.
    sure = [at for at, one in enumerate(series) if not one.doubt]
    if sure and 1 < sure[-1] - sure[0] < len(series) - 1:
        pairs.append(VisitPair(series[sure[0]], series[sure[-1]], FIRST_TO_LAST_COMPARABLE))
    return pairs


def change_of(diameter_ratio: float, area_ratio: float, limits: Limits) -> tuple[str, str]:
    """The change, and a reason if it is `not comparable`. One measure must pass its limit."""
    moves = math.log(diameter_ratio, limits.diameter), math.log(area_ratio, limits.area)
    if max(map(abs, moves)) <= 1:
        return WITHIN_ERROR, ""
    if min(moves) >= 0:
        return LARGER, ""
    if max(moves) <= 0:
        return SMALLER, ""
    return NOT_COMPARABLE, "the diameter and the area changed in opposite directions; check both masks"


def compared(pair: VisitPair, limits: Limits) -> ChangeRow:
    if pair.doubts:
        return pair.row(NOT_COMPARABLE, pair.doubts)
    ratios = [new / old for old, new in zip(pair.before.sizes, pair.after.sizes, strict=True)]
    return pair.row(*change_of(ratios[0], ratios[1], limits)) | pair.figures(ratios)
