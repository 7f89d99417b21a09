"""The scales that a call gives: --mm-per-pixel as one number or a table, and --ruler."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..datasets.columns import SCALE_COLUMNS
from ..errors import DermsegError
from ..imaging.scales import Scale, choose_scale
from ..wording import counted

if TYPE_CHECKING:
    from ..datasets.rows import DatasetRow

NOT_GIVEN = ("", "na", "n/a", "nan", "null", "none", "#n/a", "-")


def scale_in(row: Mapping[str, str], table: object, name: str) -> float | None:
    cell = next((row[column] for column in SCALE_COLUMNS if column in row), "")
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
    from ..datasets.tables import rows_for  # It would add a twentieth to every start.

    rows = [row or {} for row in rows_for(given, names, SCALE_COLUMNS, notes)]
    if not any(column in row for row in rows for column in SCALE_COLUMNS):
        raise DermsegError(f"{given}: has no column mm_per_pixel")
    scales = [scale_in(row, given, name) for row, name in zip(rows, names, strict=True)]
    lacking = [name for name, scale in zip(names, scales, strict=True) if scale is None]
    if lacking:
        notes.append(
            f"{given.name} gives no scale for {len(lacking)} of {counted(len(names), 'photo')}, such as {lacking[0]}"
        )
    return scales


def given_scales(rows: Sequence["DatasetRow"], given: float | Path | None, notes: list[str]) -> list[float | None]:
    """For a dataset's rows: from --mm-per-pixel, or else from a column of the dataset's own table."""
    scales = millimetres(given, [row.name for row in rows], notes)
    table = "the dataset's table"
    return [scale or scale_in(row.columns, table, row.name) for row, scale in zip(rows, scales, strict=True)]


def scale_for(
    row: "DatasetRow", given: float | None, spacing: tuple[float, float] | None = None, ruler: Scale | None = None
) -> Scale | None:
    """The scale of a dataset's row. `spacing` is that of the photo's file, and `ruler` what this call found in it."""
    cases = [stored.case for stored in row.stored if stored]
    by_a_person = [case.scale for case in cases if case.scale_by is not None]
    scales = by_a_person or [case.scale for case in cases if case.scale]
    stored = scales[0] if scales else None
    return choose_scale(stored=stored, stored_by_a_person=bool(by_a_person), given=given, ruler=ruler, spacing=spacing)
