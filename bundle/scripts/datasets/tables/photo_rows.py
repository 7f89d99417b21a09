"""Gives each photo its row of a user's table."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ...errors import DermsegError, UsageError
from ...storage.csv_files import HEADER_WITHIN, column_name, read_table, read_text
from .. import columns
from ..columns import Row, group_of, interpreted
from ..groups import with_groups_joined
from ..photo_names import NameIndex, caseless, parts_of, place_of, some, words
from ..rows import AnyRow, DatasetRow

HEADER_WORDS = (*columns.NAME_COLUMNS, *columns.MEANINGFUL_COLUMNS, "checked")
ISIC_2016_ROW = re.compile(
    r'^"?(ISIC_\d+)[" ]*[,;\t][" ]*(benign|malignant|[01](?:[.,]0)?)[" ,;\t]*$', re.MULTILINE | re.IGNORECASE
)
# Two rows of one photo must agree on these.
BINDING_COLUMNS = (*(column for column in columns.GROUP_COLUMNS if column != columns.SAME_ROW), "split")


@dataclass
class UserTable:
    path: Path
    rows: list[Row]
    folders: tuple[str, ...] = ()  # where it lies in its dataset
    named_by_user: bool = False
    binding: Collection[str] = ("class",)  # more columns on which two rows of one photo must agree
    name_columns: list[str] = field(default_factory=list)  # those that name photos; `match_rows` finds them

    def has(self, wanted: Collection[str]) -> bool:
        return any(cell for row in self.rows for column, cell in row.items() if column in wanted)


def is_text(cell: str) -> bool:
    """Row numbers and ages look like the names of 0.jpg and 45.jpg, so numbers alone name no photo."""
    return bool(re.search(r"[^\d.,\s]", cell))


def head_of(text: str) -> list[list[str]]:
    lines = text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    return [[cell.strip(' "\r') for cell in re.split("[,;\t|]", line, maxsplit=200)] for line in lines]


def headings_above_photos(text: str, index: NameIndex) -> list[set[str]] | None:
    """Those of each line above the first that names a photo. None if no line near the top does."""
    lines = [cells for cells in head_of(text) if any(cells)]
    at = next((at for at, cells in enumerate(lines) if any(is_text(c) and index.find(c) for c in cells)), None)
    return None if at is None else [{column_name(cell) for cell in cells if cell} for cells in lines[:at]]


def read_rows(path: Path, text: str, index: NameIndex, more_columns: Collection[str] = ()) -> list[Row]:
    """Where no heading is known, the header is the line above the first photo."""
    known, above = (*HEADER_WORDS, *more_columns), headings_above_photos(text, index)
    # ISIC-2016's tables have no header. That for training has words, and that for the test 0.0 and 1.0.
    if ISIC_2016_ROW.match(text.lstrip()):
        found = ISIC_2016_ROW.findall(text)
        return [{"image": name, "class": "benign" if cell[0] in "bB0" else "malignant"} for name, cell in found]
    is_unknown = above and all(line.isdisjoint(known) for line in above)
    return read_table(path, sorted(above[-1]) if above and is_unknown else known, text)


def name_columns(table: UserTable, index: NameIndex) -> list[str]:
    """The column that names most photos, best one whose heading says so; then any that names further photos."""
    heads = dict.fromkeys(column for row in table.rows[:100] for column in row)
    usual = [column for column in columns.NAME_COLUMNS if column in heads]
    others = [column for column in heads if column not in usual and column not in columns.MEANINGFUL_COLUMNS]
    likely = [column for column in others if words(column) & columns.NAME_WORDS]

    def photos_under(column: str, numbers_too: bool) -> set[int]:
        cells = {row.get(column, "") for row in table.rows} - {""}
        return {number for cell in cells if numbers_too or is_text(cell) for number in index.find(cell)}

    for candidates in (usual, likely, others):
        named = {column: photos_under(column, candidates is not others) for column in candidates}
        if any(named.values()):
            found = [max(named, key=lambda column: len(named[column]))]
            known = named[found[0]]
            for column in (*usual, *others) if len(known) < len(index.paths) else ():
                # Mostly new photos: a column such as `duplicate_of` names photos that have their own rows.
                if len((more := photos_under(column, False)) - known) > len(more) / 2:
                    found, known = [*found, column], known | more
            return found
    return [*usual, *likely][:1]


class Claim(NamedTuple):
    closeness: tuple[int, ...]
    row: Row


def match_rows(table: UserTable, index: NameIndex, used: Collection[int]) -> dict[int, Claim]:
    """Each photo's row, by its number. Of photos with one name that nothing tells apart, the one in `used` is meant."""
    table.name_columns = name_columns(table, index)
    claims: dict[int, Claim] = {}
    own_split, around = place_of(table.folders).split, (*table.folders, table.path.stem)
    for row in table.rows:
        names = [row[column] for column in table.name_columns if row.get(column)]
        row = row | {columns.SAME_ROW: min(names)} if names[1:] else row
        for name in names:
            path = f"{own_split}/{name}" if own_split else name
            # In `pat0,IMG_1.jpg` the other cells say which folder is meant.
            found = index.find(path, (*around, *(cell for cell in row.values() if cell != name)), parts_of(name)[-1])
            if len(found) > 1:
                found = [number for number in found if number in used] or found[:1]
            if len(found) > 1 and (table.named_by_user or not columns.MEANINGFUL_COLUMNS.isdisjoint(row)):
                photos = some((index.paths[number] for number in found), 2)
                raise DermsegError(f"{table.path}: {name} could be {photos}; give each photo's folder in the table")
            if len(found) == 1:
                claim = Claim(index.closeness(found[0], path, (*around, row.get("split", ""))), row)
                earlier = claims.setdefault(found[0], claim)
                if claim.closeness == earlier.closeness and earlier is not claim:
                    claim = claim._replace(row=merged(earlier.row, row, f"{table.path}: gives {name}", *table.binding))
                claims[found[0]] = max(claim, earlier, key=lambda one: one.closeness)
    return claims


def merged(row: Row, other: Row, culprit: str, *binding: str) -> Row:
    binding = (*binding, *BINDING_COLUMNS) if row else ()
    if row and any(
        row.get(place) != other.get(place) for place in ("lesion", "x", "y") if place in row and place in other
    ):
        # The rows are about two lesions of one photo.
        binding = tuple(column for column in binding if column not in ("class", *columns.LESION_COLUMNS))
        ids = row.get(columns.MORE_LESIONS), group_of(other, columns.LESION_COLUMNS)
        row = row | {columns.MORE_LESIONS: "\n".join(filter(None, ids))}
    for column in binding:
        if row.get(column) and other.get(column) and caseless(row[column]) != caseless(other[column]):
            kind = "classes" if column == "class" else f"values of {column}"
            raise DermsegError(f"{culprit} two {kind}, {row[column]} and {other[column]}")
    return other | row | {column: cell for column, cell in other.items() if not row.get(column)}


def names_nobody(table: UserTable, index: NameIndex) -> str:
    if not table.name_columns:
        return f"{table.path}: has no column of photos' names; give that column the heading `image`"
    column = table.name_columns[0]
    example = next((row[column] for row in table.rows if row.get(column)), "nothing")
    return (
        f"{table.path}: names none of these photos. Under `{column}` it has {example}, and a photo is {index.paths[0]}"
    )


def rows_for(table: Path, names: Sequence[str], needed: Collection[str] = ()) -> list[Row | None]:
    """The row of each photo or mask, with its `class` and `group`. Its rows must agree on the `needed` columns."""
    if not table.is_file():
        raise UsageError(f"{table}: no such file")
    index = NameIndex(names)
    given = interpreted(table, read_rows(table, read_text(table), index, needed))
    read = UserTable(table, given, named_by_user=True, binding=("class", *needed))
    claims = match_rows(read, index, range(len(names)))
    if names and not claims:
        raise DermsegError(names_nobody(read, index))
    rows = (claims[number].row if number in claims else None for number in range(len(names)))
    return [row | {"group": group} if row and (group := group_of(row)) else row for row in rows]


def with_cells(truth: AnyRow, row: Row | None) -> AnyRow:
    if not row:
        return truth
    diagnosis, group = row.get("class") or truth.diagnosis, group_of(row) or truth.group
    split = row.get("split") or truth.split
    return replace(truth, diagnosis=diagnosis, group=group, split=split, columns={**truth.columns, **row})


def with_table(truths: Sequence[AnyRow], table: Path) -> list[AnyRow]:
    """The rows with their cells. One that the table does not list comes back as it is, unless its group is joined."""
    rows = rows_for(table, [truth.name for truth in truths])
    return with_groups_joined([with_cells(truth, row) for truth, row in zip(truths, rows, strict=True)])


def user_columns(rows: Iterable[DatasetRow]) -> list[str]:
    """The columns that the user's tables add to the rows, without those that name a photo, a mask or its annotator."""
    found = dict.fromkeys(column for row in rows for column in row.columns)
    photos, masks = columns.path_columns(found.keys() - {"label"})
    hidden = (photos, *masks, *columns.ANNOTATOR_COLUMNS, columns.SAME_ROW, columns.MORE_LESIONS)
    return [column for column in found if column not in hidden]
