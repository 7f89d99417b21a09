"""Scores photo by photo, and their means: overall, by class, and by the kind of lesion."""

import bisect
import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..formats.photos import Photo
from ..imaging.arrays import Mask, Pixels
from ..imaging.colour import colour_measures
from .gallery import MOST_CARDS, Card, comparison_thumbnail, small_mask, small_photo
from .metrics import METRICS, border_distance, overlap_scores
from .statistics import Estimate, Roc, bootstrap, level_counts

Row = dict[str, Any]
ALL = "all photos"
# By column: the bands' edges, and their names.
BANDS = {
    "lesion_share": ((0.02, 0.1, 0.3), ("under 2% of the photo", "2% to 10%", "10% to 30%", "over 30%")),
    "contrast": ((10, 20, 30), ("ΔE under 10", "10 to 20", "20 to 30", "over 30")),
    "skin_ita": (
        (10, 28, 41, 55),
        ("under 10°: darker", "10° to 28°", "28° to 41°", "41° to 55°", "over 55°: lighter"),
    ),
}


@dataclass
class Assessment:
    row: Row
    counts: NDArray[Any] | None = None
    thumbnail: bytes | None = None


def assess(name: str, diagnosis: str | None, predicted: Mask, truth: Mask) -> Assessment:
    return Assessment({"image": name, "class": diagnosis, **overlap_scores(predicted, truth)})


def assess_fully(
    name: str, diagnosis: str | None, predicted: Mask, truth: Mask, photo: Photo | None, levels: Pixels | None
) -> Assessment:
    """Adds what a report needs. `levels` are the probabilities at the photo's size."""
    row = assess(name, diagnosis, predicted, truth).row
    row |= {"hd95": border_distance(predicted, truth), "lesion_share": int(np.count_nonzero(truth)) / truth.size}
    small_truth = small_mask(truth)
    pixels = small_photo(photo, small_truth)
    if photo:
        row |= {key: value for key, value in colour_measures(pixels, small_truth).items() if key in BANDS}
    counts = None if levels is None else level_counts(levels, truth)
    return Assessment(row, counts, comparison_thumbnail(pixels, small_mask(predicted), small_truth))


def estimates(rows: list[Row]) -> dict[str, Estimate]:
    found = dict(zip(METRICS, bootstrap([[row[metric] for row in rows] for metric in METRICS]), strict=True))
    if distances := [row["hd95"] for row in rows if row.get("hd95") is not None]:
        found["hd95"] = bootstrap([distances])[0]
    return found


def means(rows: list[Row]) -> Row:
    return {"count": len(rows), **{metric: sum(row[metric] for row in rows) / len(rows) for metric in METRICS}}


@dataclass
class Scorecard:
    notes: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    counts: dict[str, NDArray[Any]] = field(default_factory=dict)
    _worst: list[tuple[float, int, bytes]] = field(default_factory=list)

    def add(self, assessment: Assessment) -> None:
        row = assessment.row
        if assessment.counts is not None:
            for group in {ALL, row["class"] or ALL}:
                self.counts[group] = self.counts.get(group, 0) + assessment.counts
        if assessment.thumbnail:
            heapq.heappush(self._worst, (-row["jaccard"], -len(self.rows), assessment.thumbnail))
            if len(self._worst) > MOST_CARDS:
                heapq.heappop(self._worst)
        self.rows.append(row)

    def by_class(self) -> dict[str, list[Row]]:
        if not any(row["class"] for row in self.rows):
            return {}
        classes = defaultdict(list)
        for row in self.rows:
            classes[row["class"] or "unknown"].append(row)
        return dict(sorted(classes.items()))

    def groups(self) -> list[tuple[str, list[Row]]]:
        return [(ALL, self.rows), *self.by_class().items()]

    def by_band(self, column: str) -> list[tuple[str, list[Row]]]:
        edges, names = BANDS[column]
        bands: list[list[Row]] = [[] for _ in names]
        for row in self.rows:
            if column in row:
                bands[bisect.bisect(edges, row[column])].append(row)
        return [(name, rows) for name, rows in zip(names, bands, strict=True) if rows]

    def curves(self) -> dict[str, Roc]:
        """For the groups that have both skin and lesion pixels."""
        usable = {group: counts for group, counts in sorted(self.counts.items()) if counts.sum(1).all()}
        return {group: Roc.from_counts(counts) for group, counts in usable.items()}

    def cards(self) -> list[Card]:
        worst = ((self.rows[-index], jpeg) for _, index, jpeg in sorted(self._worst, reverse=True))
        return [Card(r["image"], r["class"] or "", {"IoU": r["jaccard"], "Dice": r["dice"]}, jpeg) for r, jpeg in worst]

    def summary(self) -> Row:
        return {**means(self.rows), "classes": {name: means(rows) for name, rows in self.by_class().items()}}

    def text(self) -> str:
        lines = []
        for name, rows in self.groups():
            lines.append(f"{name} ({len(rows)}): mean and 95% interval")
            lines += [f"  {metric:<21}{estimate.text(4)}" for metric, estimate in estimates(rows).items()]
        return "\n".join(lines)
