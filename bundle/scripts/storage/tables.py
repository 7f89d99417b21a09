"""CSV files, as spreadsheets save them and as spreadsheets will open them."""

import csv
import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import DermsegError

HEADER_WITHIN = 20  # rows; a title may stand above the header


class NoHeaderError(DermsegError):
    """The file is some other table than the one looked for."""


def column_name(cell: str) -> str:
    return "_".join(cell.casefold().replace("-", " ").split())


def read_table(path: Path, key_columns: Collection[str]) -> list[dict[str, str]]:
    """The rows under the first line that names one of `key_columns`. Column names come back in snake case."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DermsegError(f'{path}: not UTF-8 text; save it as "CSV UTF-8"') from None
    for delimiter in ",;\t":
        try:
            rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise DermsegError(f"{path}: not a CSV table ({error})") from None
        for line, row in enumerate(rows[:HEADER_WITHIN]):
            header = [column_name(cell) for cell in row]
            if len(header) < 2 or not set(header) & set(key_columns):
                continue
            named = [name for name in header if name]
            if len(set(named)) < len(named):
                raise DermsegError(f"{path}: two columns have the same name")
            body = ([cell.strip() for cell in row] + [""] * len(header) for row in rows[line + 1 :])
            return [
                dict(zip(header, cells, strict=False))
                for cells in body
                if any(cells) and [column_name(cell) for cell in cells[: len(header)]] != header
            ]
    raise NoHeaderError(f"{path}: found no header with two or more columns, one of them {' or '.join(key_columns)}")


def as_cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    # A spreadsheet would run these as formulas; the apostrophe keeps them text.
    if isinstance(value, str) and (value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value


def table_bytes(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([as_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
