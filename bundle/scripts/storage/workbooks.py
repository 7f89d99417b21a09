"""The sheets of an Excel or OpenDocument workbook, as CSV text."""

import csv
import io
from pathlib import Path
from typing import Any

from ..errors import DermsegError

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_ENDINGS


def sheets_of(path: Path) -> dict[str, str]:
    """Those that are not empty, by name."""
    from python_calamine import CalamineError, SheetTypeEnum, load_workbook

    has_merges = path.suffix.lower() != ".ods"  # The library does not read OpenDocument's.
    try:
        with load_workbook(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names)
            return {sheet.name: as_text(sheet, has_merges) for sheet in sheets if sheet.height}
    except CalamineError as error:
        way_out = 'save it as "CSV UTF-8", or move it away if it holds no splits, groups or classes'
        raise DermsegError(f"{path}: cannot be read as a workbook ({error}); {way_out}") from None


def as_text(sheet: Any, has_merges: bool) -> str:
    rows, (top, left) = sheet.to_python(), sheet.start
    # A cell that is merged downwards, such as a patient's, speaks for each of its rows.
    for (first, column), (last, _) in sheet.merged_cell_ranges if has_merges else ():
        if first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell_text, row) for row in rows)
    return text.getvalue()


def cell_text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else " ".join(str(value).splitlines())
