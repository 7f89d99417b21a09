"""How many millimetres a photo's pixel is, how that is known, and whether to believe it."""

import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..errors import DermsegError
from ..imaging.measures import quick_measures
from ..inference.lesion import Lesion

COLUMNS = ("mm_per_pixel", "mm_per_px", "mm/pixel", "mm/px")
NOT_GIVEN = ("", "na", "n/a", "nan", "null", "none", "#n/a", "-")
SMALLEST_MM, LARGEST_MM = 0.5, 100  # of a believable lesion
AGREEING, MOST_AGREE, FEWEST_SCALES = 1.1, 0.75, 4  # Scales agree if 3 in 4 are within a tenth of their median.
FAR = 1.25  # times the usual scale, either way

Point = tuple[float, float]


class Scale(NamedTuple):
    mm_per_pixel: float
    source: Literal["drawn", "given", "ruler", "file"]
    ends: tuple[Point, Point] | None = None  # of the drawn line, or of the ruler


def choose_scale(lesion: Lesion, known: Scale | None, ruler_mm: float | None) -> Scale | None:
    """The known scale; else that of a ruler whose finest ticks are `ruler_mm` apart; else the file's own."""
    if known and known.source != "file":
        return known
    if ruler_mm:
        from ..inference.rulers import find_ruler

        place = quick_measures(lesion.region, None)
        if ruler := find_ruler(lesion.photo, (place["centre_x"], place["centre_y"]) if place["area"] else None):
            return Scale(rounded(ruler_mm / ruler.tick_px), "ruler", ruler.ends)
    # For pixels that are not square, this is the side of a square of the same area.
    return Scale(rounded(math.sqrt(math.prod(lesion.photo.spacing))), "file") if lesion.photo.spacing else None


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
    scale = rows[0].get("mm_per_pixel")
    if not scale:
        return ""
    size = scale * max(row.get(side) or 0 for row in rows for side in ("box_width", "box_height"))
    if size and not SMALLEST_MM <= size <= LARGEST_MM:
        return f"the scale makes the lesion {round(size, 2):g} mm long; check the scale"
    # A person who drew the scale has looked at the photo, which is all that a review could add.
    if usual and rows[0]["scale_source"] != "drawn" and not 1 / FAR <= scale / usual <= FAR:
        return f"the scale is {scale / usual:.2g} times that of the folder's other photos; check the scale"
    return ""


def with_scale_doubts(rows: list[dict[str, Any]], usual: float | None) -> list[dict[str, Any]]:
    """One photo's rows, sent to review if its scale is hard to believe."""
    if not (doubt := scale_doubt(rows, usual)) or rows[0].get("status") == "error":
        return rows
    return [row | {"status": "review", "reason": "; ".join(filter(None, (row.get("reason"), doubt)))} for row in rows]


def scale_in(cell: str, table: Path, name: str) -> float | None:
    if cell.casefold() in NOT_GIVEN:
        return None
    try:
        value = float(cell.replace(",", "."))  # No pixel is a thousand millimetres wide, so a comma is a decimal one.
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise DermsegError(f"{table}: the mm_per_pixel of {name} is '{cell}'; it must be a plain number above 0")
    return value


def millimetres(given: float | Path | None, names: Sequence[str], notes: list[str]) -> list[float | None]:
    """What --mm-per-pixel gives each of the photos' names. Adds a note if a table lacks some."""
    if not isinstance(given, Path):
        return [given] * len(names)
    from ..datasets.metadata import rows_for  # It would add a twentieth to every start.

    rows = [row or {} for row in rows_for(given, names, COLUMNS)]
    column = next((column for column in COLUMNS if any(column in row for row in rows)), None)
    if column is None:
        raise DermsegError(f"{given}: has no column mm_per_pixel")
    scales = [scale_in(row.get(column, ""), given, name) for row, name in zip(rows, names, strict=True)]
    if lacking := [name for name, scale in zip(names, scales, strict=True) if scale is None]:
        notes.append(f"{given.name} gives no scale for {len(lacking)} of {len(names)} photos, such as {lacking[0]}")
    return scales
