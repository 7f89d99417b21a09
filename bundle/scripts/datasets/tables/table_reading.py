"""Finds the header of a table about photos, and reads the rows under it."""

import re
from collections.abc import Collection
from pathlib import Path

from ...storage.csv_files import HEADER_WITHIN, column_name, read_table, read_text
from .. import columns
from ..columns import Cells
from ..photo_names import NameIndex

KNOWN_HEADINGS = (*columns.NAME_COLUMNS, *columns.MEANINGFUL_COLUMNS, "checked")
# ISIC-2016's tables have no header. That for training has words, and that for the test 0.0 and 1.0.
ISIC_2016_ROW = re.compile(
    r'^"?(ISIC_\d+)[" ]*[,;\t][" ]*(benign|malignant|[01](?:[.,]0)?)[" ,;\t]*$', re.MULTILINE | re.IGNORECASE
)


def start_of(path: Path) -> str:
    """A rough look at the first lines. It shows whether a table is about photos, so that no other is read whole."""
    with path.open("rb") as file:
        lines = [file.readline(4096) for _ in range(HEADER_WITHIN)]
    return b"".join(lines).replace(b"\0", b"").replace(b"\r", b"\n").decode("utf-8-sig", "replace")


def first_lines(text: str) -> list[list[str]]:
    """The cells of the lines in which the header may be."""
    lines = text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    return [[cell.strip(' "\r\ufffd') for cell in re.split("[,;\t|]", line, maxsplit=200)] for line in lines]


def headings_in(text: str) -> set[str]:
    """Each cell that may be a heading, in snake case."""
    return {column_name(cell) for cells in first_lines(text) for cell in cells}


def typed_headings(table: Path) -> dict[str, str]:
    """For messages: how the user spelt each column's name, such as `MRN` for `mrn`."""
    lines = first_lines(read_text(table))
    return {column_name(cell): cell for cells in reversed(lines) for cell in cells}


def is_text(cell: str) -> bool:
    """Row numbers and ages look like the names of 0.jpg and 45.jpg, so numbers alone name no photo."""
    return bool(re.search(r"[^\d.,\s]", cell))


def lines_above_photos(text: str, index: NameIndex) -> list[set[str]] | None:
    """The headings of each line above the first that names a photo. None if no line near the top does."""
    above: list[set[str]] = []
    for cells in first_lines(text):
        if any(is_text(cell) and index.find(cell) for cell in cells):
            return above
        if any(cells):
            above.append({column_name(cell) for cell in cells if cell})
    return None


def is_about_photos(text: str, index: NameIndex, wanted: Collection[str] = ()) -> bool:
    headings = headings_in(text) - {"label"}  # Tables of pixel values have that heading too.
    return not headings.isdisjoint((*KNOWN_HEADINGS, *wanted)) or lines_above_photos(text, index) is not None


def read_rows(path: Path, text: str, index: NameIndex, wanted: Collection[str] = ()) -> list[Cells]:
    """The header is the line with a known or a `wanted` heading, or else the line above the first photo."""
    if ISIC_2016_ROW.match(text.lstrip()):
        found = ISIC_2016_ROW.findall(text)
        return [{"image": name, "class": "benign" if cell[0] in "bB0" else "malignant"} for name, cell in found]
    known = (*KNOWN_HEADINGS, *wanted)
    above = lines_above_photos(text, index)
    if above and all(line.isdisjoint(known) for line in above):
        return read_table(path, sorted(above[-1]), text)
    return read_table(path, known, text)
