"""Means and intervals of sets of photos. The terminal, the summaries and the page all show these same tables."""

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..wording import counted
from .metrics import METRICS
from .photo_scores import Row
from .statistics import (
    ANY_NUMBER,
    NOT_NEGATIVE,
    WITHIN_ONE,
    ZERO_TO_ONE,
    Estimate,
    Interval,
    Statistic,
    Values,
    estimates_of,
    mean_of,
    mean_with_failures,
    ratio_of,
    share_of,
)

ALL = "all photos"
UNKNOWN = "unknown"
DISTANCES = ("hd95", "hd95_mm")  # A photo has none if just one of its two masks is empty.
FIGURES = (*METRICS, *DISTANCES, "baseline_jaccard", "jaccard_difference")
# Figures that divide the sum of one column by the sum of another.
RATIOS = {
    "pooled_jaccard": (ratio_of, "shared_area", "joint_area"),
    "lesion_recall": (share_of, "found_lesions", "true_lesions"),
    "lesion_precision": (share_of, "found_lesions", "predicted_lesions"),
}
# By column: the bands' edges, and their names.
BANDS = {
    "lesion_share": ((0.02, 0.1, 0.3), ("under 2% of the photo", "2% to 10%", "10% to 30%", "over 30%")),
    "contrast": ((10, 20, 30), ("ΔE under 10", "10 to 20", "20 to 30", "over 30")),
}


class ScoreLine(NamedTuple):
    name: str
    photos: int
    estimates: dict[str, Estimate]
    counts: dict[str, int]  # of photos, for the figures that cover only some
    tallies: Mapping[str, float] = {}  # figures without an interval

    def figures(self) -> Row:
        figures: Row = {"count": self.photos}
        for name, estimate in self.estimates.items():
            figures |= estimate.columns(name)
        return figures | {f"{name}_count": count for name, count in self.counts.items()}

    def text(self, figure: str, digits: int = 4) -> str:
        value = self.estimates[figure].text(digits) if figure in self.estimates else "none"
        photos = counted(self.photos, "photo")
        return f"{value}, on {self.counts[figure]} of {photos}" if figure in self.counts else value

    @property
    def names(self) -> list[str]:
        """Of its figures, with those that no photo has."""
        return list(dict.fromkeys([*self.estimates, *self.counts]))


class ScoreTable(NamedTuple):
    lines: list[ScoreLine]
    covered: int  # photos, which may be fewer than were scored


def column_of(rows: Sequence[Row], name: str) -> Values:
    """NaN where a row has no value."""
    return np.array([row.get(name) for row in rows], float)


def ratio_named(figure: str, rows: Sequence[Row]) -> Statistic:
    divided, part, whole = RATIOS[figure]
    return divided(column_of(rows, part), column_of(rows, whole))


def bounds_of(figure: str, is_difference: bool = False) -> Interval:
    if figure in DISTANCES:
        return ANY_NUMBER if is_difference else NOT_NEGATIVE
    return WITHIN_ONE if is_difference or figure == "jaccard_difference" else ZERO_TO_ONE


def line_of(name: str, rows: Sequence[Row], further: Mapping[str, Statistic], is_difference: bool = False) -> ScoreLine:
    """The mean of each figure that the rows have, and then the `further` statistics."""
    columns = {figure: column_of(rows, figure) for figure in FIGURES if figure in rows[0]}
    statistics = {figure: mean_of(column, bounds_of(figure, is_difference)) for figure, column in columns.items()}
    if "thresholded_jaccard" in columns and not is_difference:
        statistics["thresholded_jaccard"] = mean_with_failures(columns["thresholded_jaccard"])
    statistics.update(further)
    counts = {figure: int(np.isfinite(columns[figure]).sum()) for figure in DISTANCES if figure in columns}
    return ScoreLine(name, len(rows), estimates_of(statistics, [row["group"] for row in rows]), counts)


def table_of(sets: Mapping[str, Sequence[Row]], ratios: Sequence[str] = ()) -> ScoreTable:
    """A line for each set of photos that is not empty. `ratios` are names in RATIOS."""
    lines = []
    for name, rows in sets.items():
        if rows:
            lines.append(line_of(name, rows, {figure: ratio_named(figure, rows) for figure in ratios}))
    covered = {row["image"] for rows in sets.values() for row in rows}
    return ScoreTable(lines, len(covered))


def reading_order(name: str) -> tuple[bool, list[str | int]]:
    """Puts 9 before 10, and the unknown last."""
    pieces = re.split(r"(\d{1,18})", name.casefold())
    return name == UNKNOWN, [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def split_by(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    sets = defaultdict(list)
    for row in rows:
        sets[row.get(column) or UNKNOWN].append(row)
    return {name: sets[name] for name in sorted(sets, key=reading_order)}


def split_into_bands(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    edges, names = BANDS[column]
    sets: dict[str, list[Row]] = {name: [] for name in names}
    for row in rows:
        if row.get(column) is not None:
            sets[names[bisect.bisect(edges, row[column])]].append(row)
    return sets
