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
HEADER_WITHIN = 20  # rows; a title may stand above the header


class NoHeaderError(DermsegError):
    """The file is some other table than the one looked for."""


def column_name(cell: str) -> str:
    return "_".join(re.sub("[-.#]", " ", cell.casefold()).split())


def read_text(path: Path) -> str:
    if is_workbook(path):
        if len(sheets := sheets_of(path)) > 1:
            raise DermsegError(f'{path}: has several sheets ({", ".join(sheets)}); save the right one as "CSV UTF-8"')
        return "".join(sheets.values())
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DermsegError(f'{path}: not UTF-8 text; save it as "CSV UTF-8"') from None


def split_cells(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    if delimiter == "|":
        text = text.replace("||", "|")  # PH2's table has both, and pads an empty cell with spaces.
    try:
        yield from csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise DermsegError(f"{path}: not a CSV table ({error})") from None


def read_cells(path: Path, key_columns: Collection[str], text: str | None = None) -> tuple[list[str], list[list[str]]]:
    """The first line that names one of `key_columns`, and the rows under it, none shorter than that header.

    `text` is the file's, or one sheet's, if it was read already.
    """
    text = read_text(path) if text is None else text
    for delimiter in DELIMITERS:
        lines = split_cells(path, text, delimiter)
        for header in islice(lines, HEADER_WITHIN):
            names = [column_name(cell) for cell in header]
            named = [name for name in names if name]
            if len(named) < 2 or not set(named) & set(key_columns):
                continue
            if len(set(named)) < len(named):
                raise DermsegError(f"{path}: two columns have the same name")
            rows = (row + [""] * (len(header) - len(row)) for row in lines if "".join(row).strip())
            return header, [closed(path, row, delimiter) for row in rows if not is_header(row, names)]
    raise NoHeaderError(f"{path}: found no header with two or more columns, such as `{next(iter(key_columns), '')}`")


def closed(path: Path, row: list[str], delimiter: str) -> list[str]:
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
    if slipped := next((row for row in rows if "".join(row[len(header) :]).strip()), None):
        raise DermsegError(
            f"{path}: the row that begins with {slipped[0]} has more cells than the header; "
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
