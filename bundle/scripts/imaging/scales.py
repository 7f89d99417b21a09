"""How many millimetres a photo's pixel is, how that is known, and whether to believe it."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

SMALLEST_MM, LARGEST_MM = 0.5, 100  # of a believable lesion
AGREEING, MOST_AGREE, FEWEST_SCALES = 1.1, 0.75, 4  # Scales agree if 3 in 4 are within a tenth of their median.
FAR = 1.25  # times the usual scale, either way

Point = tuple[float, float]


class Scale(NamedTuple):
    mm_per_pixel: float
    source: Literal["drawn", "given", "ruler", "file"]
    ends: tuple[Point, Point] | None = None  # of the drawn line, or of the ruler


def choose_scale(
    *,
    stored: Scale | None = None,
    stored_by_a_person: bool = False,
    given: float | None = None,
    ruler: Scale | None = None,
    spacing: tuple[float, float] | None = None,
) -> Scale | None:
    """The one place where a photo's scale is chosen. The first of these counts:

    1. What a person set, even if that is "no scale".
    2. The millimetres that this call gives.
    3. The ruler that this call asked for and found.
    4. What an earlier call stored.
    5. The pixel spacing in the photo's file.
    """
    if stored_by_a_person:
        return stored
    if given:
        return Scale(given, "given")
    if ruler or stored:
        return ruler or stored
    if spacing:  # For pixels that are not square, this is the side of a square of the same area.
        return Scale(rounded(math.sqrt(math.prod(spacing))), "file")
    return None


def rounded(mm_per_pixel: float) -> float:
    return float(f"{mm_per_pixel:.6g}")


def usual_scale(scales: Iterable[float | None]) -> float | None:
    """The median of a folder's scales, if they agree, as those of a dermatoscope with a fixed lens do."""
    known = [scale for scale in scales if scale]
    if len(known) < FEWEST_SCALES:
        return None
    median = statistics.median_low(known)
    agreeing = sum(1 / AGREEING <= scale / median <= AGREEING for scale in known)
    return median if agreeing >= MOST_AGREE * len(known) else None


def scale_doubt(rows: Sequence[dict[str, Any]], usual: float | None) -> str:
    """Why the scale in one photo's rows is hard to believe, if it is.

    Rows from an output folder also say whether a person accepted the photo with this scale, and what its ruler gives.
    """
    first = rows[0]
    scale = first.get("mm_per_pixel")
    if not scale or first.get("scale_is_accepted"):
        return ""
    size = scale * max(row.get(side) or 0 for row in rows for side in ("box_width", "box_height"))
    if size and not SMALLEST_MM <= size <= LARGEST_MM:
        return f"the scale makes the lesion {round(size, 2):g} mm long; check the scale"
    ruler = first.get("ruler_mm_per_pixel")
    if ruler and is_far(scale, ruler):
        return f"the scale is {scale / ruler:.2g} times that of the photo's own ruler; check the scale"
    # A person who drew the scale has looked at the photo, so other photos say nothing more about it.
    if usual and first["scale_source"] != "drawn" and is_far(scale, usual):
        return f"the scale is {scale / usual:.2g} times that of the folder's other photos; check the scale"
    return ""


def is_far(scale: float, other: float) -> bool:
    return not 1 / FAR <= scale / other <= FAR


def with_scale_doubts(rows: list[dict[str, Any]], usual: float | None) -> list[dict[str, Any]]:
    """One photo's rows, sent to review if its scale is hard to believe."""
    doubt = scale_doubt(rows, usual)
    if not doubt or rows[0].get("status") == "error":
        return rows
    return [row | {"status": "review", "reason": "; ".join(filter(None, (row.get("reason"), doubt)))} for row in rows]
