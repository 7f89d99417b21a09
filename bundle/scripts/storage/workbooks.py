"""The sheets of an Excel or OpenDocument workbook, as CSV text."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import DermsegError

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
MOST_CELLS = 5_000_000  # in the rectangles around the sheets' values, for which the library takes 32 bytes each
MOST_UNPACKED = 250_000_000  # bytes
EXCEL_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>""")
ODS_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)\s([^<>]*)>")
ODS_REPEAT = re.compile(rb"""-repeated=["'](\d{1,18})""")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_ENDINGS


def extents(path: Path) -> Iterator[tuple[int, int]]:
    """The last row and column that hold a value, in each sheet. One stray cell can make a tiny file huge in memory."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED:
            raise DermsegError(f"unpacked, it is over the limit of {MOST_UNPACKED // 10**6} MB")
        for name in archive.namelist():
            if name == "content.xml":
                yield from ods_extents(archive.read(name))
            elif "worksheets/" in name:
                rows, letters = 0, {b"A"}
                for cell in EXCEL_CELL.finditer(archive.read(name)):
                    rows = max(rows, int(cell[2]))
                    letters.add(cell[1])
                yield rows, max(map(column_number, letters))


def column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def ods_extents(content: bytes) -> Iterator[tuple[int, int]]:
    row = column = rows = columns = 0
    for kind, attributes in map(re.Match.groups, ODS_TAG.finditer(content)):
        repeat = ODS_REPEAT.search(attributes)
        count = int(repeat[1]) if repeat else 1
        if kind == b"-row":
            row, column = row + count, 0
        elif kind == b"-cell":
            column += count
            if b"value" in attributes:
                rows, columns = row, max(columns, column)
        else:
            yield rows, columns
            row = rows = columns = 0
    yield rows, columns


def check_extents(sizes: list[tuple[int, int]]) -> None:
    if sum(rows * columns for rows, columns in sizes) > MOST_CELLS:
        rows, columns = max(sizes, key=lambda size: size[0] * size[1])
        raise DermsegError(
            f"its values reach row {rows} and column {columns}, which is over the limit of {MOST_CELLS:,} cells. "
            "Perhaps a far cell holds a space"
        )


def sheets_of(path: Path) -> dict[str, str]:
    """Those that are not empty, by name."""
    from python_calamine import CalamineError, SheetTypeEnum, load_workbook

    has_merges = path.suffix.lower() != ".ods"  # The library does not read OpenDocument's.
    try:
        check_extents(list(extents(path)) if zipfile.is_zipfile(path) else [])
        with load_workbook(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names)
            texts = {sheet.name: as_text(sheet, has_merges) for sheet in sheets if sheet.height}
            return {name: text for name, text in texts.items() if text}
    except (CalamineError, DermsegError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        way_out = 'save it as "CSV UTF-8", or move it away if it holds no splits, groups or classes'
        raise DermsegError(f"{path}: cannot be read as a workbook ({error}); {way_out}") from None


def as_text(sheet: Any, has_merges: bool) -> str:
    check_extents([(sheet.height, sheet.width)])  # An .xls file could not be measured before it was read.
    rows, (top, left) = sheet.to_python(), sheet.start
    # A cell that is merged downwards, such as a patient's, counts for each of its rows.
    for (first, column), (last, _) in sheet.merged_cell_ranges if has_merges else ():
        if first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    text = io.StringIO()
    filled = (row for row in rows if row.count("") < len(row))
    csv.writer(text, lineterminator="\n").writerows(map(cell_text, row) for row in filled)
    return text.getvalue() if text.getvalue().strip(' ,"\n') else ""


def cell_text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else " ".join(str(value).splitlines())
