"""Takes one lesion's measures from its photo's rows, and says whether they can be compared."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..datasets.rows import Pair, region_of
from ..errors import DermsegError
from ..formats.picture_formats import read_header
from ..imaging.outline import Region
from ..imaging.scales import Point, with_scale_doubts
from ..inference.photo_outputs import Row
from ..predictions.measuring import lesions_in
from .visit_order import Sighting

SIZES = ("diameter_mm", "area_mm2")
CARRIED = ("lesion", *SIZES, "compactness", "asymmetry", "contrast", "mm_per_pixel", "scale_source")
COLUMNS = ("lesion_id", "image", "date", "visit", *CARRIED, "decision", "compared", "reason", "view_id")
NO_SCALE = "the photo has no scale"


class Measurement(NamedTuple):
    sighting: Sighting
    measures: Row  # as in lesions.csv
    doubt: str = ""  # why it cannot be compared
    photo_rows: Sequence[Row] = ()  # the measures of all lesions in the photo

    @property
    def sizes(self) -> tuple[float, ...]:
        return tuple(self.measures[name] for name in SIZES)

    def row(self) -> dict[str, Any]:
        """For sizes.csv."""
        one = self.sighting
        told = {"lesion_id": one.lesion_id, "image": one.image, "date": one.date, "visit": one.visit_cell}
        return self.measures | told | {"reason": self.doubt, "view_id": one.view_id}


def is_around(row: Row, point: Point) -> bool:
    x, y = point
    return bool(0 <= x - row["box_x"] <= row["box_width"] and 0 <= y - row["box_y"] <= row["box_height"])


def why_no_lesion(rows: Sequence[Row]) -> str:
    """Empty if the photo's rows are those of one or more lesions."""
    if rows[0].get("status") == "error":
        return str(rows[0]["reason"])
    return "" if rows[0].get("area") else "the mask is empty"


def chosen(rows: Sequence[Row], which: int | Point | None, is_shared: bool) -> Row | str:
    """The row of the lesion that the table means, or why there is none. `is_shared`: the photo has other table rows."""
    if why_no_lesion(rows):
        return why_no_lesion(rows)
    if isinstance(which, int):
        return next((row for row in rows if row["lesion"] == which), f"the mask has no lesion number {which}")
    if which:
        around = [row for row in rows if is_around(row, which)]
        nearest = min(around, key=lambda row: math.dist(which, (row["centre_x"], row["centre_y"])), default=None)
        return nearest or f"the mask has no lesion at x {which[0]:g}, y {which[1]:g}"
    if len(rows) > 1 or is_shared:
        return "the photo has several lesions; say which in a column `lesion` of the table, or in columns `x` and `y`"
    return rows[0]


def doubts_about(row: Row, usual_scale: float | None) -> list[str]:
    # Visits may be photographed from different distances, so only a ruler that nobody has looked at is doubted.
    is_unchecked = row.get("scale_source") == "ruler" and not row.get("decision")
    [row] = with_scale_doubts([row], usual_scale if is_unchecked else None)
    doubts = []
    if not row.get("mm_per_pixel"):
        doubts.append(NO_SCALE)
    if row["status"] != "ok":
        doubts.append(f"it needs review ({row['reason']})")
    if row["touches_frame"]:
        doubts.append("the lesion is cut by the photo's edge")
    return doubts


def measurement_of(
    sighting: Sighting, by_annotator: Sequence[list[Row]], is_shared: bool, usual_scale: float | None
) -> Measurement:
    """Of several annotators' masks, the middle one by area counts. `usual_scale` is that of the other photos."""
    found = [chosen(rows, sighting.which, is_shared) for rows in by_annotator]
    rows = sorted((row for row in found if isinstance(row, dict)), key=lambda row: row["area"])
    if 2 * len(rows) <= len(found):
        reason = next(reason for reason in found if isinstance(reason, str))
        return Measurement(sighting, {}, reason, () if why_no_lesion(by_annotator[0]) else by_annotator[0])
    row = rows[(len(rows) - 1) // 2]
    photo_rows = by_annotator[found.index(row)]
    return Measurement(sighting, row, ", and ".join(doubts_about(row, usual_scale)), photo_rows)


def regions_by_number(photo: Pair, photo_rows: Sequence[Row]) -> dict[int, Region]:
    """Reads the mask that these rows were measured in."""
    own = photo.by(photo.annotators.index(photo_rows[0]["annotator"]))
    photo_shape, _ = read_header(photo.image)
    lesions = lesions_in(own, region_of(own.mask, photo_shape))
    regions = {lesion.number: lesion.region for lesion in lesions}
    if regions.keys() != {row["lesion"] for row in photo_rows}:
        raise DermsegError(f"the mask of {photo.name} has changed since it was measured")
    return {row["lesion"]: regions[row["lesion"]] for row in photo_rows}
