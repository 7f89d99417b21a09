"""Gives each photo its row of a user's table."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..errors import DermsegError, UsageError
from ..storage.tables import NoHeaderError, read_table, read_text
from . import classes
from .classes import Row, group_of, interpreted
from .groups import with_groups_joined
from .names import NameIndex, caseless, parts_of, place_of, some, words
from .truth import AnyTruth

HEADER_WORDS = (*classes.NAME_COLUMNS, *classes.MEANINGFUL_COLUMNS, "checked")
ISIC_2016_ROW = re.compile(
    r'^"?(ISIC_\d+)[" ]*[,;\t][" ]*(benign|malignant|[01](?:[.,]0)?)[" ,;\t]*$', re.MULTILINE | re.IGNORECASE
)
# Photos with a different value under one of these names are a contradiction, and not a second opinion.
BINDING_COLUMNS = (*classes.GROUP_COLUMNS, "split")


@dataclass(frozen=True)
class Table:
    path: Path
    rows: list[Row]
    folders: tuple[str, ...] = ()  # where it lies in its dataset
    named_by_user: bool = False
    binding: Collection[str] = ("class",)  # Beside those of groups and splits, the columns that rows must agree on.

    def has(self, columns: Collection[str]) -> bool:
        return any(row.get(column) for row in self.rows for column in columns)


def read_rows(path: Path, text: str, more_columns: Collection[str] = ()) -> list[Row]:
    try:
        return read_table(path, (*HEADER_WORDS, *more_columns), text)
    except NoHeaderError:
        # ISIC-2016's tables have no header. That for training has words, and that for the test 0.0 and 1.0.
        if not (found := ISIC_2016_ROW.findall(text)):
            raise
        return [{"image": name, "class": "benign" if cell[0] in "bB0" else "malignant"} for name, cell in found]


def name_column(table: Table, index: NameIndex) -> str | None:
    """The column that names most photos, by preference one whose heading says so."""
    columns = dict.fromkeys(column for row in table.rows[:100] for column in row)
    usual = [column for column in classes.NAME_COLUMNS if column in columns]
    others = [column for column in columns if column not in usual and column not in classes.MEANINGFUL_COLUMNS]
    likely = [column for column in others if words(column) & classes.NAME_WORDS]
    for candidates in (usual, likely, others):
        cells = {column: [row[column] for row in table.rows if row.get(column)] for column in candidates}
        if candidates is others:  # Row numbers and ages look like the names of 0.jpg and 45.jpg.
            cells = {column: [cell for cell in found if re.search(r"[^\d.,]", cell)] for column, found in cells.items()}
        named = {column: sum(bool(index.find(cell)) for cell in found) for column, found in cells.items()}
        if any(named.values()):
            return max(named, key=named.__getitem__)
    return next(iter((*usual, *likely)), None)


class Claim(NamedTuple):
    closeness: tuple[int, ...]
    row: Row


def match_rows(table: Table, index: NameIndex, used: Collection[int]) -> dict[int, Claim]:
    """Each photo's row, by its number. Of namesakes that nothing tells apart, the one in `used` is meant."""
    column = name_column(table, index)
    claims: dict[int, Claim] = {}
    own_split = place_of(table.folders).split
    for row in table.rows:
        if not column or not (name := row.get(column)):
            continue
        path = f"{own_split}/{name}" if own_split else name
        # In `pat0,IMG_1.jpg` the other cells say which folder is meant.
        hints = (*table.folders, table.path.stem, *(cell for cell in row.values() if cell != name))
        found = index.find(path, hints, parts_of(name)[-1])
        if len(found) > 1:
            found = [number for number in found if number in used] or found[:1]
        if len(found) > 1 and not table.named_by_user and classes.MEANINGFUL_COLUMNS.isdisjoint(row):
            continue
        if len(found) > 1:
            raise DermsegError(
                f"{table.path}: {name} could be {some((index.paths[number] for number in found), 2)}; "
                "give each photo's folder in the table"
            )
        for number in found:
            claim = Claim(index.closeness(number, path, (*table.folders, table.path.stem, row.get("split", ""))), row)
            earlier = claims.setdefault(number, claim)
            if claim.closeness > earlier.closeness:
                claims[number] = claim
            elif claim.closeness == earlier.closeness and earlier is not claim:
                claims[number] = claim._replace(
                    row=merged(earlier.row, row, f"{table.path}: gives {name}", *table.binding)
                )
    return claims


def merged(row: Row, other: Row, culprit: str, *binding: str) -> Row:
    for column in (*binding, *BINDING_COLUMNS):
        if row.get(column) and other.get(column) and caseless(row[column]) != caseless(other[column]):
            kind = "classes" if column == "class" else f"values of {column}"
            raise DermsegError(f"{culprit} two {kind}, {row[column]} and {other[column]}")
    return other | row | {column: cell for column, cell in other.items() if not row.get(column)}


def names_nobody(table: Table, index: NameIndex) -> str:
    column = name_column(table, index)
    if not column:
        return f"{table.path}: has no column of photos' names; head it `image`"
    example = next((row[column] for row in table.rows if row.get(column)), "nothing")
    return (
        f"{table.path}: names none of these photos. Under `{column}` it has {example}, and a photo is {index.paths[0]}"
    )


def rows_for(table: Path, names: Sequence[str], columns: Collection[str] = ()) -> list[Row | None]:
    """The row of each photo or mask, with its `class` and `group`. `columns` are those that the caller needs."""
    if not table.is_file():
        raise UsageError(f"{table}: no such file")
    given, index = interpreted(table, read_rows(table, read_text(table), columns)), NameIndex(names)
    read = Table(table, given, named_by_user=True, binding=("class", *columns))
    claims = match_rows(read, index, range(len(names)))
    if names and not claims:
        raise DermsegError(names_nobody(read, index))
    rows = (claims[number].row if number in claims else None for number in range(len(names)))
    return [row | {"group": group} if row and (group := group_of(row)) else row for row in rows]


def described(truth: AnyTruth, row: Row | None) -> AnyTruth:
    if not row:
        return truth
    diagnosis, group = row.get("class") or truth.diagnosis, group_of(row) or truth.group
    split = row.get("split") or truth.split
    return replace(truth, diagnosis=diagnosis, group=group, split=split, columns={**truth.columns, **row})


def with_table(truths: Sequence[AnyTruth], table: Path) -> list[AnyTruth]:
    """The truths with their rows. One that the table does not list comes back as it is, unless its group is joined."""
    rows = rows_for(table, [truth.name for truth in truths])
    return with_groups_joined([described(truth, row) for truth, row in zip(truths, rows, strict=True)])
