"""The scales that --mm-per-pixel gives: one number, or a table."""

import math
from collections.abc import Sequence
from pathlib import Path

from ..errors import DermsegError

COLUMNS = ("mm_per_pixel", "mm_per_px", "mm/pixel", "mm/px")
NOT_GIVEN = ("", "na", "n/a", "nan", "null", "none", "#n/a", "-")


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
