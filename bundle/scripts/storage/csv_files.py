"""CSV files, as spreadsheets save them and as spreadsheets will open them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import DermsegError
from .workbooks import is_workbook, sheets_of

DELIMITERS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Excel's "CSV UTF-8", "Unicode Text" and plain "CSV"
HEADER_WITHIN = 20  # rows; a title may stand above the header


class NoHeaderError(DermsegError):
    """The file is some other table than the one looked for."""


def column_name(cell: str) -> str:
    return "_".join(re.sub("[-.#]", " ", cell.casefold()).split())


def read_text(path: Path) -> str:
    """A text file, or a workbook's only sheet as CSV."""
    if is_workbook(path):
        sheets = sheets_of(path)
        if len(sheets) > 1:
            raise DermsegError(f'{path}: has several sheets ({", ".join(sheets)}); save the right one as "CSV UTF-8"')
        return "".join(sheets.values())
    from charset_normalizer import from_bytes

    # The smallest sample turns off its judging of the letters, which took some UTF-8 tables for Windows-1252.
    text = from_bytes(path.read_bytes(), steps=1, chunk_size=1, cp_isolation=ENCODINGS).best()
    if text is None:
        raise DermsegError(f'{path}: its text cannot be read; save it as "CSV UTF-8"')
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def split_cells(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    if delimiter == "|":
        text = text.replace("||", "|")  # PH2's table has both, and pads an empty cell with spaces.
    try:
        yield from csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise DermsegError(f"{path}: not a CSV table ({error})") from None


def read_cells(
    path: Path, key_columns: Collection[str], text: str | None = None, repeats: bool = False
) -> tuple[list[str], list[list[str]]]:
    """The first line that names one of `key_columns`, and the rows under it, none shorter than that header.

    `text` is the file's, or one sheet's, if it was read already. With `repeats`, two headings may differ in nothing
    but their spelling, as `Status` and `status` do.
    """
    text = read_text(path) if text is None else text
    for delimiter in DELIMITERS:
        lines = split_cells(path, text, delimiter)
        for header in islice(lines, HEADER_WITHIN):
            names = [column_name(cell) for cell in header]
            named = [name for name in names if name]
            if len(named) < 2 or not set(named) & set(key_columns):
                continue
            distinct = {cell.strip() for cell in header if column_name(cell)} if repeats else set(named)
            if len(distinct) < len(named):
                raise DermsegError(f"{path}: two columns have the same name")
            rows = (row + [""] * (len(header) - len(row)) for row in lines if "".join(row).strip())
            return header, [with_quotes_closed(path, row, delimiter) for row in rows if not is_header(row, names)]
    raise NoHeaderError(f"{path}: found no header with two or more columns, such as `{next(iter(key_columns), '')}`")


def with_quotes_closed(path: Path, row: list[str], delimiter: str) -> list[str]:
    """A cell that runs on over what looks like a whole row has lost its closing quote."""
    later_lines = (line for cell in row if "\n" in cell for line in cell.split("\n")[1:])
    if any(line.count(delimiter) >= max(1, len(row) - 1) for line in later_lines):
        raise DermsegError(f"{path}: a quote in the row that begins with {row[0][:80]!r} is not closed")
    return row


def is_header(row: Sequence[str], names: Sequence[str]) -> bool:
    """Tables that were joined repeat their header."""
    return all(column_name(cell) == name for cell, name in zip(row, names, strict=False))


def read_table(path: Path, key_columns: Collection[str], text: str | None = None) -> list[dict[str, str]]:
    """As `read_cells`, with cells stripped and column names in snake case."""
    header, rows = read_cells(path, key_columns, text)
    names = [column_name(cell) for cell in header]
    too_long = [row for row in rows if "".join(row[len(header) :]).strip()]
    if too_long:
        raise DermsegError(
            f"{path}: the row that begins with {too_long[0][0]} has more cells than the header; "
            "give each column a heading, and put a cell that holds a comma in quotes"
        )
    return [{name: as_typed(cell.strip()) for name, cell in zip(names, row, strict=False) if name} for row in rows]


def looks_like_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))


def as_cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    # A spreadsheet would run it as a formula; the apostrophe keeps it text.
    return f"'{value}" if isinstance(value, str) and looks_like_formula(value) else value


def as_typed(cell: str) -> str:
    """Takes off the apostrophe that `as_cell` added."""
    return cell[1:] if cell.startswith("'") and looks_like_formula(cell[1:]) else cell


def table_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_cell, columns))
    writer.writerows([as_cell(row.get(column)) for column in columns] for row in rows)
    # Without a byte order mark, Excel takes UTF-8 for the computer's own code page.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig", "backslashreplace")
