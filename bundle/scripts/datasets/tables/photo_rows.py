"""Joins a table's rows to photos. Every table goes through `UserTable`, whether it was named or found in a dataset."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...errors import DermsegError, UsageError
from ...storage.csv_files import read_text
from ...wording import counted
from .. import columns
from ..columns import Cells, Headings, group_of
from ..groups import describe_groups, with_groups_joined
from ..photo_names import NameIndex, caseless, parts_of, place_of, some, words
from ..rows import AnyRow, DatasetRow
from .table_reading import is_text, read_rows

# Two rows of one photo must agree on these.
BINDING_COLUMNS = (*(column for column in columns.GROUP_COLUMNS if column != columns.SAME_ROW), "split")


class JoinedRow(NamedTuple):
    """A table's row, and one photo that it names."""

    photo: int  # its number in the index
    closeness: tuple[int, ...]  # If several rows lead to one photo, those that name it most exactly count.
    name: str  # as the table gives it
    cells: Cells


class UserTable:
    """A table's rows, beside the photos that they may be about."""

    def __init__(
        self, path: Path, rows: list[Cells], index: NameIndex, headings: Headings, folders: Sequence[str] | None = None
    ) -> None:
        """`folders` say where the table lies in its dataset. A table that the user named has None."""
        self.path = path
        self.rows = rows
        self.index = index
        self.is_named = folders is None
        self.folders = tuple(folders or ())
        is_declared = bool(headings.get("image")) and self.has(["image"])
        self.name_columns = ["image"] if is_declared else self._find_name_columns()

    def has(self, wanted: Collection[str]) -> bool:
        return any(cell for row in self.rows for column, cell in row.items() if column in wanted)

    def _photos_under(self, column: str, numbers_too: bool) -> set[int]:
        cells = {row.get(column, "") for row in self.rows} - {""}
        return {number for cell in cells if numbers_too or is_text(cell) for number in self.index.find(cell)}

    def _find_name_columns(self) -> list[str]:
        """The column that names most photos, and any that names further ones. A usual heading is tried first."""
        headings = dict.fromkeys(column for row in self.rows[:100] for column in row)
        usual = [column for column in columns.NAME_COLUMNS if column in headings]
        others = [column for column in headings if column not in usual and column not in columns.MEANINGFUL_COLUMNS]
        likely = [column for column in others if words(column) & columns.NAME_WORDS]
        for candidates, numbers_too in ((usual, True), (likely, True), (others, False)):
            photos = {column: self._photos_under(column, numbers_too) for column in candidates}
            if any(photos.values()):
                best = max(photos, key=lambda column: len(photos[column]))
                return [best, *self._columns_of_further_photos([*usual, *others], photos[best])]
        return [*usual, *likely][:1]

    def _columns_of_further_photos(self, candidates: Sequence[str], known: set[int]) -> list[str]:
        """Most of their photos must be new: a column such as `duplicate_of` names photos that have their own rows."""
        if len(known) == len(self.index.paths):
            return []
        found = []
        for column in candidates:
            photos = self._photos_under(column, numbers_too=False)
            if len(photos - known) > len(photos) / 2:
                found.append(column)
                known = known | photos
        return found

    def join(self, row: Cells, with_masks: Collection[int] | None = None) -> list[JoinedRow]:
        """The photos that one row names. Of photos that nothing else tells apart, one of `with_masks` is meant."""
        names = [row[column] for column in self.name_columns if row.get(column)]
        if len(names) > 1:
            row = row | {columns.SAME_ROW: min(names)}
        own_split = place_of(self.folders).split
        around = (*self.folders, self.path.stem)
        joined = []
        for name in names:
            path = f"{own_split}/{name}" if own_split else name
            # In `pat0,IMG_1.jpg` the other cells say which folder is meant.
            hints = (*around, *(cell for cell in row.values() if cell != name))
            found = self.index.find(path, hints, parts_of(name)[-1])
            if len(found) > 1 and with_masks is not None:
                found = [number for number in found if number in with_masks] or found[:1]
            if len(found) == 1:
                closeness = self.index.closeness(found[0], path, (*around, row.get("split", "")))
                joined.append(JoinedRow(found[0], closeness, name, row))
            elif found and (self.is_named or not columns.MEANINGFUL_COLUMNS.isdisjoint(row)):
                photos = some((self.index.paths[number] for number in found), 2)
                raise DermsegError(f"{self.path}: {name} could be {photos}; give each photo's folder in the table")
        return joined

    def row_of_each_photo(
        self, with_masks: Collection[int] | None = None, needed: Collection[str] = ()
    ) -> dict[int, JoinedRow]:
        """By the photo's number. Several rows of one photo are merged, and must agree on the `needed` columns."""
        best: dict[int, JoinedRow] = {}
        for row in self.rows:
            for joined in self.join(row, with_masks):
                earlier = best.get(joined.photo)
                if earlier is None or joined.closeness > earlier.closeness:
                    best[joined.photo] = joined
                elif joined.closeness == earlier.closeness:
                    culprit = f"{self.path}: gives {joined.name}"
                    cells = merged(earlier.cells, joined.cells, culprit, "class", *needed)
                    best[joined.photo] = joined._replace(cells=cells)
        return best

    def why_no_photo(self) -> str:
        """The error for a table that names none of the photos."""
        if not self.rows:
            return f"{self.path}: has no rows under its header"
        if not self.name_columns:
            return f"{self.path}: has no column of photos' names; give that column the heading `image`"
        column = self.name_columns[0]
        example = next((row[column] for row in self.rows if row.get(column)), "nothing")
        photo = self.index.paths[0]
        return f"{self.path}: names none of these photos. Under `{column}` it has {example}, and a photo is {photo}"


def merged(row: Cells, other: Cells, culprit: str, *binding: str) -> Cells:
    """Two rows of one photo as one, in which `row` comes first. `culprit` begins the error if they disagree."""
    if not row:
        return dict(other)
    must_agree = [*binding, *BINDING_COLUMNS]
    places = [column for column in ("lesion", "x", "y") if column in row and column in other]
    if any(row[column] != other[column] for column in places):  # The rows are about two lesions of one photo.
        must_agree = [column for column in must_agree if column not in ("class", *columns.LESION_COLUMNS)]
        lesion_ids = row.get(columns.MORE_LESIONS), group_of(other, columns.LESION_COLUMNS)
        row = row | {columns.MORE_LESIONS: "\n".join(filter(None, lesion_ids))}
    for column in must_agree:
        if row.get(column) and other.get(column) and caseless(row[column]) != caseless(other[column]):
            kind = "classes" if column == "class" else f"values of {column}"
            raise DermsegError(f"{culprit} two {kind}, {row[column]} and {other[column]}")
    return other | row | {column: cell for column, cell in other.items() if not row.get(column)}


def named_table(table: Path, photos: Sequence[str], headings: Headings, wanted: Collection[str]) -> UserTable:
    if not table.is_file():
        raise UsageError(f"{table}: no such file")
    index = NameIndex(photos)
    rows = read_rows(table, read_text(table), index, (*wanted, *columns.declared_columns(headings)))
    rows = columns.renamed(rows, headings)
    columns.check_headings({"image": headings.get("image", "")}, rows)
    return UserTable(table, rows, index, headings)


def used_note(table: Path, photo_count: int) -> str:
    return f"Used the table {table.name} for {counted(photo_count, 'photo')}"


def join_table(
    table: Path, photos: Sequence[str], notes: list[str], headings: Headings | None = None, wanted: Collection[str] = ()
) -> list[tuple[str, Cells]]:
    """Every row of a table, with the name of its photo. A photo with several lesions may have several rows.

    `headings` are those of --column. `wanted` are more headings by which the header can be recognised.
    """
    read = named_table(table, photos, headings or {}, wanted)
    rows = []
    unknown = []
    for row in read.rows:
        joined = read.join(row)
        if joined:
            rows.append((photos[joined[0].photo], row))
        else:
            unknown.append(columns.first(row, read.name_columns) or "a row without a photo")
    if not rows:
        raise DermsegError(read.why_no_photo())
    notes.append(used_note(table, len(dict(rows))))
    if unknown:
        count = counted(len(unknown), "row")
        notes.append(f"Left out {count} of {table.name} whose photos have no mask here: {some(unknown)}")
    return rows


def rows_for(
    table: Path,
    photos: Sequence[str],
    needed: Collection[str] = (),
    notes: list[str] | None = None,
    headings: Headings | None = None,
) -> list[Cells | None]:
    """One row for each photo or mask, with its `class`. Several rows of one must agree on the `needed` columns."""
    read = named_table(table, photos, headings or {}, needed)
    read.rows = columns.with_class_and_split(table, read.rows)
    found = read.row_of_each_photo(needed=needed)
    if photos and not found:
        raise DermsegError(read.why_no_photo())
    if notes is not None:
        notes.append(used_note(table, len(found)))
    return [found[number].cells if number in found else None for number in range(len(photos))]


def with_cells(row: AnyRow, cells: Cells) -> AnyRow:
    return replace(
        row,
        diagnosis=cells.get("class") or row.diagnosis,
        group=group_of(cells) or row.group,
        split=cells.get("split") or row.split,
        columns={**row.columns, **cells},
    )


def with_table(
    rows: Sequence[AnyRow], table: Path | None, notes: list[str], headings: Headings | None = None
) -> list[AnyRow]:
    """A dataset's rows with the cells of --table, if there is one."""
    if table is None:
        return list(rows)
    listed = rows_for(table, [row.name for row in rows], notes=notes, headings=headings)
    if None in listed:
        notes.append(f"{counted(listed.count(None), 'photo is', 'photos are')} not in {table.name}")
    joined = [with_cells(row, cells) if cells else row for row, cells in zip(rows, listed, strict=True)]
    notes += [warning for warning in describe_groups(joined) if warning not in notes]
    return with_groups_joined(joined)


def user_columns(rows: Iterable[DatasetRow]) -> list[str]:
    """The columns that the user's tables add to the rows, without those that name a photo, a mask or its annotator."""
    found = dict.fromkeys(column for row in rows for column in row.columns)
    photos, masks = columns.path_columns(found.keys() - {"label"})
    hidden = (photos, *masks, *columns.ANNOTATOR_COLUMNS, columns.SAME_ROW, columns.MORE_LESIONS, columns.PHOTO_TRAIL)
    return [column for column in found if column not in hidden]
