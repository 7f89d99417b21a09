"""Takes one lesion's measures from its photo's rows, and says whether they can be compared."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..imaging.scales import Point, with_scale_doubts
from ..inference.photo_outputs import Row
from .visit_table import Sighting

CARRIED = ("lesion", "diameter_mm", "area_mm2", "compactness", "asymmetry", "contrast", "mm_per_pixel", "scale_source")
COLUMNS = ("lesion_id", "image", "date", "visit", *CARRIED, "decision", "compared", "reason")
NO_SCALE = "the photo has no scale"


class Measurement(NamedTuple):
    sighting: Sighting
    measures: Row  # as in lesions.csv
    doubt: str = ""  # why it cannot be compared

    def row(self) -> dict[str, Any]:
        one = self.sighting
        told = {"lesion_id": one.lesion_id, "image": one.image, "date": one.date, "reason": self.doubt}
        return self.measures | told | {"visit": None if one.visit is None else f"{one.visit:g}"}


def is_around(row: Row, point: Point) -> bool:
    return bool(0 <= point[0] - row["box_x"] <= row["box_width"] and 0 <= point[1] - row["box_y"] <= row["box_height"])


def chosen(rows: Sequence[Row], which: int | Point | None, is_shared: bool) -> Row | str:
    """The row of the lesion that the table means, or why there is none. `is_shared`: the photo has other table rows."""
    if rows[0].get("status") == "error":
        return str(rows[0]["reason"])
    if not rows[0].get("area"):
        return "the mask is empty"
    if isinstance(which, int):
        return next((row for row in rows if row["lesion"] == which), f"the mask has no lesion number {which}")
    if which:
        around = [row for row in rows if is_around(row, which)]
        nearest = min(around, key=lambda row: math.dist(which, (row["centre_x"], row["centre_y"])), default=None)
        return nearest or f"the mask has no lesion at x {which[0]:g}, y {which[1]:g}"
    if rows[1:] or is_shared:
        return "the photo has several lesions; say which in a column `lesion` of the table, or in columns `x` and `y`"
    return rows[0]


def measurement_of(
    sighting: Sighting, by_annotator: Sequence[list[Row]], is_shared: bool, usual: float | None
) -> Measurement:
    """Of several annotators' masks, the middle one by area counts. `usual` is the other photos' scale."""
    found = [chosen(rows, sighting.which, is_shared) for rows in by_annotator]
    rows = sorted((row for row in found if isinstance(row, dict)), key=lambda row: row["area"])
    if 2 * len(rows) <= len(found):
        return Measurement(sighting, {}, next(reason for reason in found if isinstance(reason, str)))
    row = rows[(len(rows) - 1) // 2]
    # Visits may be photographed from different distances, so only a ruler that nobody has looked at is doubted.
    is_unchecked = row.get("scale_source") == "ruler" and not row.get("decision")
    [row] = with_scale_doubts([row], usual if is_unchecked else None)
    doubts = [
        "" if row.get("mm_per_pixel") else NO_SCALE,
        "" if row["status"] == "ok" else f"it needs review ({row['reason']})",
        "the lesion is cut by the photo's edge" if row["touches_frame"] else "",
    ]
    return Measurement(sighting, row, ", and ".join(filter(None, doubts)))
