"""Reads the tables and lists that lie in a dataset or beside its photos, and names those that were used or not."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...errors import DermsegError
from ...formats.annotations import MASK_LEGENDS
from ...storage.csv_files import NoHeaderError, column_name, read_table, read_text
from ...storage.workbooks import is_workbook, sheets_of
from ...study import lesion_table
from ...study.own_files import LESION_TABLE
from ...wording import counted
from .. import columns, layouts
from ..columns import Cells, Headings
from ..folder_contents import SHEET_ENDINGS, File, folder_kind
from ..photo_names import NameIndex, first_few, key_of, some, split_named
from ..rows import Dataset
from .photo_rows import BINDING_COLUMNS, JoinedRow, UserTable, merged
from .split_lists import (
    LIST_ENDINGS,
    SETTINGS_ENDINGS,
    listed_names,
    names_only_a_split,
    nested_splits,
    split_listed_by,
)
from .table_reading import first_lines, is_about_photos, read_rows, start_of

TABLE_ENDINGS = (*SHEET_ENDINGS, *LIST_ENDINGS)
EXCEL_LOCK = "~$"  # begins the name of the file that Excel keeps beside an open workbook


class DatasetTables:
    """Gathers what the tables that nobody named say of each photo."""

    def __init__(self, index: NameIndex, with_masks: Collection[int], headings: Headings, dataset: Dataset) -> None:
        self.index = index
        self.with_masks = with_masks  # the numbers of the photos that have a mask
        self.headings = headings
        self.dataset = dataset
        self._wanted = columns.declared_columns(headings)
        self._rows: defaultdict[int, list[tuple[JoinedRow, Path]]] = defaultdict(list)

    def cells_by_photo(self, files: Sequence[File], nearby_folders: Iterable[Path]) -> dict[int, Cells]:
        """`files` are in the dataset. A table in one of the `nearby_folders` may well be about something else."""
        derm7pt_folders = {file.folders for file in files if file.name == layouts.DERM7PT_TABLE}
        unused = []
        for file in files:
            is_derm7pt_split = file.name in layouts.DERM7PT_SPLIT_FILES and file.folders in derm7pt_folders
            is_read_elsewhere = is_derm7pt_split or file.name in (LESION_TABLE, *MASK_LEGENDS, *layouts.YOLO_LEGENDS)
            is_explained = self._take(file, is_inside=True)
            if not is_explained and not is_read_elsewhere:
                unused.append(file)
        for file in tables_beside(nearby_folders):
            self._take(file, is_inside=False)
        report_unused(unused, self.dataset)
        return self._merged_rows()

    def _take(self, file: File, is_inside: bool) -> bool:
        """False if the file said nothing of the photos, and no message tells why."""
        stem, _, suffix = file.name.lower().rpartition(".")
        split = split_listed_by(file, self.index)
        is_about_one_photo = suffix in ("json", "txt") and not split and key_of(stem) in self.index
        if is_about_one_photo or file.name.startswith(EXCEL_LOCK) or layouts.VOC_OTHER_TASKS.search(file.relative):
            return True
        must_be_sound = is_inside and bool(suffix != "txt" or split)  # A README can look like a table.
        try:
            used = [self._take_sheet(file, rows, must_be_sound) for rows in self._sheets_in(file, split) if rows]
        except DermsegError as error:
            if must_be_sound:
                self.dataset.problems.append(str(error))
            else:
                self.dataset.notes.append(f"Not used: {str(error).replace(str(file.path), file.name)}")
            return True
        if any(used):
            self.dataset.use_table(file.path, file.relative if is_inside else f"{file.name} (beside the photos)")
        return any(used)

    def _take_sheet(self, file: File, rows: list[Cells], must_be_sound: bool) -> bool:
        rows = columns.renamed(rows, self.headings)
        filled_in = columns.with_class_and_split(file.path, rows)
        table = UserTable(file.path, filled_in, self.index, self.headings, file.folders)
        joined = table.row_of_each_photo(self.with_masks)
        for number, row in joined.items():
            self._rows[number].append((row, file.path))
        if joined:
            report_use(table, file.relative, rows, joined.values(), self.dataset)
        elif must_be_sound and should_name_photos(table):
            raise DermsegError(f"{table.why_no_photo()}. Correct it, or move it out of the dataset")
        return bool(joined)

    def _sheets_in(self, file: File, split: str | None) -> Iterator[list[Cells]]:
        """`split` is the one that the file's name gives."""
        path = file.path
        name = file.name.lower()
        if name.endswith(SETTINGS_ENDINGS):
            yield nested_splits(file, split, self.index)
        elif is_workbook(path):
            for sheet, text in sheets_of(path).items():
                yield self._rows_in(path, text, split_named(sheet) if names_only_a_split(sheet) else split)
        elif is_lesion_table(path):
            yield cells_added_to(path)
        elif name.endswith(TABLE_ENDINGS) and (split or is_about_photos(start_of(path), self.index, self._wanted)):
            rows = self._rows_in(path, read_text(path), split)
            yield with_derm7pt_splits(path, rows) if name == layouts.DERM7PT_TABLE else rows

    def _rows_in(self, path: Path, text: str, split: str | None) -> list[Cells]:
        rows: list[Cells] = []
        if is_about_photos(text, self.index, self._wanted):
            with suppress(NoHeaderError):
                rows = read_rows(path, text, self.index, self._wanted)
        if not split:
            return rows
        rows = rows or listed_names(text, self.index)
        return [row | {"split": row.get("split") or split} for row in rows]

    def _merged_rows(self) -> dict[int, Cells]:
        """A cell that a user added to lesions.csv is a stored fact, so no other table overrides it."""

        def rank(entry: tuple[JoinedRow, Path]) -> tuple[int, ...]:
            row, table = entry
            return table.name == LESION_TABLE, *row.closeness

        cells_by_photo = {}
        contradictions = []
        for number, entries in self._rows.items():
            tables = " and ".join(str(table) for _, table in entries)
            cells: Cells = {}
            try:
                for row, _ in sorted(entries, key=rank, reverse=True):
                    cells = merged(cells, row.cells, f"{tables}: give {self.index.paths[number]}")
            except DermsegError as error:
                contradictions.append(str(error))
            cells_by_photo[number] = cells
        self.dataset.problems += first_few(contradictions)
        return cells_by_photo


def first_line_of(path: Path) -> set[str]:
    return set(map(column_name, first_lines(start_of(path))[0]))


def is_lesion_table(path: Path) -> bool:
    return path.name.lower() == LESION_TABLE and first_line_of(path) >= {"model", "lesion"}


def cells_added_to(lesions: Path) -> list[Cells]:
    """The rows of a lesions.csv, with only the user's own columns and those that say which lesion is meant."""
    keys = {"image", "lesion"}
    ours = {*lesion_table.columns(costly=True), *lesion_table.OPTIONAL} - keys
    if not first_line_of(lesions) - ours - keys - {""}:
        return []
    rows = read_table(lesions, ["image"])
    return [{column: cell for column, cell in row.items() if column not in ours} for row in rows]


def with_derm7pt_splits(table: Path, rows: list[Cells]) -> list[Cells]:
    for name, split in layouts.DERM7PT_SPLIT_FILES.items():
        file = table.with_name(name)
        cells = read_text(file).split()[1:] if file.is_file() else []
        for cell in cells:
            number = columns.number_in(cell, len(rows))
            if number is None:
                raise DermsegError(f"{file}: {table.name} has no row {cell}; the first row has the number 0")
            rows[number] = merged(rows[number], {"split": split}, f"{file.parent}: its index files give row {number}")
    return rows


def tables_beside(photo_folders: Iterable[Path]) -> list[File]:
    """Where the tables about photos outside the dataset would be: in their folder, or next to their images/."""
    places = {folder.resolve() for folder in photo_folders}
    places |= {folder.parent for folder in places if folder_kind((folder.name,))}
    return [
        File(place, (), name)
        for place in sorted(places)
        for name in sorted(os.listdir(place))
        if name.lower().endswith(TABLE_ENDINGS) and not name.startswith(".") and (place / name).is_file()
    ]


def should_name_photos(table: UserTable) -> bool:
    """Whether a table that names no photo was meant to. Of a download, the user may have only some photos."""
    if layouts.ISIC_DOWNLOAD.search(table.path.name) or not table.has(columns.MEANINGFUL_COLUMNS):
        return False
    return bool(table.name_columns) or (table.has(["split"]) and table.has(columns.GROUP_COLUMNS))


def report_use(
    table: UserTable, name: str, as_read: Sequence[Cells], joined: Collection[JoinedRow], dataset: Dataset
) -> None:
    """Says which column gave what. `as_read` are the table's rows before a class and a split were filled in."""
    headings = as_read[0].keys()

    def present(candidates: Iterable[str]) -> list[str]:
        return [column for column in candidates if column in headings]

    class_columns = []
    if any(row.cells.get("class") for row in joined):
        flags = columns.one_hot_columns(as_read) or present(columns.ISIC_2017_COLUMNS)
        class_columns = present(columns.CLASS_COLUMNS) or flags
    sources = {
        "photos": table.name_columns,
        "class": class_columns,
        "group": present(columns.GROUP_COLUMNS),
        "split": present((columns.split_column(as_read), *columns.SPLIT_FLAGS)),
    }
    used = "; ".join(f"{kind} from {some(own)}" for kind, own in sources.items() if own)
    known = {"checked", *columns.ANNOTATOR_COLUMNS, *columns.MASK_COLUMNS}.union(*sources.values())
    rest = some((column for column in headings if column not in known), 10)
    kept = f". These columns give no class, group or split, and are kept for --by: {rest}" if rest else ""
    dataset.readings.append(f"{name}: is about {counted(len(joined), 'photo')} ({used}){kept}")
    named = {tuple(row.get(column) for column in table.name_columns) for row in table.rows}
    if len(joined) < len(named) and table.has(BINDING_COLUMNS):
        dataset.notes.append(f"{table.path.name}: its {len(table.rows)} rows name {len(joined)} of the photos")


def report_unused(files: Sequence[File], dataset: Dataset) -> None:
    split_lists = []
    sheets = []
    others = []
    for file in files:
        name = file.name.lower()
        if layouts.ISIC_DOWNLOAD.search(name):
            others.append(file.relative)
        elif split_named(file.path.stem) and name.endswith(TABLE_ENDINGS):
            split_lists.append(file.relative)
        elif name.endswith(SHEET_ENDINGS):
            sheets.append(file.relative)
        else:
            others.append(file.relative)
    if split_lists:
        cause = "A split's list must name the photos; folds and row numbers are not read"
        dataset.warnings.append(f"No split was taken from {some(split_lists)}. {cause}")
    if sheets:
        dataset.notes.append(f"Not used, because no column with a heading names these photos: {some(sheets)}")
    if others:
        dataset.readings.append(f"Not used for photos, masks or splits: {some(others, 10)}")
