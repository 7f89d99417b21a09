"""Finds the tables and lists among a dataset's files, gathers what they say, and names those that were not used."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...errors import DermsegError
from ...formats.annotations import MASK_LEGENDS
from ...storage.csv_files import HEADER_WITHIN, NoHeaderError, column_name, read_table, read_text
from ...storage.workbooks import WORKBOOK_ENDINGS, is_workbook, sheets_of
from ...study import lesion_table
from .. import columns, layouts
from ..columns import Row, first, interpreted
from ..folder_contents import File, PictureFile, folder_kind
from ..photo_names import NameIndex, caseless, first_few, key_of, parts_of, some, split_named
from ..rows import Dataset
from . import photo_rows
from .photo_rows import BINDING_COLUMNS, Claim, UserTable
from .split_lists import (
    LIST_ENDINGS,
    SETTINGS_ENDINGS,
    listed_names,
    names_only_a_split,
    nested_splits,
    split_listed_by,
)

SHEET_ENDINGS = (".csv", ".tsv", ".tab", *WORKBOOK_ENDINGS, "_metadata")  # HAM10000's table has no suffix.
TABLE_ENDINGS = (*SHEET_ENDINGS, *LIST_ENDINGS)


def start_of(path: Path) -> str:
    """The first lines show whether a table is about photos. Others need not be read whole, nor be in UTF-8."""
    with path.open("rb") as file:
        lines = [file.readline(4096) for _ in range(HEADER_WITHIN)]
    return b"".join(lines).replace(b"\0", b"").replace(b"\r", b"\n").decode("utf-8-sig", "replace")


def headings_in(text: str) -> set[str]:
    return {column_name(cell.strip("\ufffd")) for cells in photo_rows.head_of(text) for cell in cells}


def speaks_of_photos(text: str, index: NameIndex) -> bool:
    is_known = not (headings_in(text) - {"label"}).isdisjoint(photo_rows.HEADER_WORDS)
    return is_known or photo_rows.headings_above_photos(text, index) is not None


def listed_masks(
    files: Sequence[File], pictures: Sequence[PictureFile], dataset: Dataset
) -> dict[PictureFile, PictureFile]:
    """The pictures that a table in the dataset lists as masks, each with its photo and annotator."""
    by_ending: defaultdict[tuple[str, ...], list[PictureFile]] = defaultdict(list)
    listed: dict[PictureFile, PictureFile] = {}

    def picture_at(cell: str) -> PictureFile | None:
        """The cell may lack the picture's first folders, or have more, as a whole path does."""
        parts = parts_of(caseless(cell))
        end = next((parts[start:] for start in range(len(parts)) if parts[start:] in by_ending), ())
        fits = by_ending.get(end, [])
        return fits[0] if len(fits) == 1 and len(end) in (len(parts), len(fits[0].folders) + 1) else None

    for file in (file for file in files if file.name.lower().endswith(SHEET_ENDINGS) and file.name != "lesions.csv"):
        rows = []
        with suppress(DermsegError):  # Its faults are told where it is read as a table.
            if is_workbook(file.path) or columns.path_columns(headings_in(start_of(file.path)) - {"label"})[1]:
                rows = read_table(file.path, columns.NAME_COLUMNS)
        photo_column, mask_columns = columns.path_columns(rows[0] if rows else ())
        for picture in pictures if mask_columns and not by_ending else ():
            parts = parts_of(caseless(picture.relative))
            for start in range(len(parts)):
                by_ending[parts[start:]].append(picture)
        count = len(listed)
        for row, column in ((row, column) for row in rows for column in mask_columns if row.get(photo_column)):
            if (mask := picture_at(row[column])) and mask != (photo := picture_at(row[photo_column])):
                annotator = column.removeprefix("mask_") if mask_columns[1:] else first(row, columns.ANNOTATOR_COLUMNS)
                stated = mask.stated._replace(photos=(photo.relative if photo else row[photo_column],))
                stated = stated._replace(annotator=annotator or stated.annotator)
                listed[mask] = replace(mask, is_mask=True, stated=stated, is_listed=True)
        if len(listed) > count:
            dataset.readings.append(f"{file.relative}: pairs {len(listed) - count} masks with their photos")
    return listed


def rows_in(path: Path, text: str, split: str | None, index: NameIndex) -> list[Row]:
    rows: list[Row] = []
    with suppress(NoHeaderError):
        rows = photo_rows.read_rows(path, text, index) if speaks_of_photos(text, index) else []
    return [row | {"split": row.get("split") or split} for row in rows or listed_names(text, index)] if split else rows


def with_numbered_splits(table: Path, rows: list[Row]) -> list[Row]:
    for name, split in layouts.DERM7PT_SPLIT_FILES.items():
        for number in read_text(file).split()[1:] if (file := table.with_name(name)).is_file() else ():
            if (at := columns.number_in(number, len(rows))) is None:
                raise DermsegError(f"{file}: {table.name} has no row {number}; the first row has the number 0")
            rows[at] = photo_rows.merged(rows[at], {"split": split}, f"{file.parent}: its index files give row {at}")
    return rows


def tables_in(file: File, split: str | None, index: NameIndex) -> Iterator[list[Row]]:
    path, name = file.path, file.name.lower()
    if name.endswith(SETTINGS_ENDINGS):
        yield nested_splits(file, split, index)
    elif is_workbook(path):
        for sheet, text in sheets_of(path).items():
            yield rows_in(path, text, split_named(sheet) if names_only_a_split(sheet) else split, index)
    elif name == "lesions.csv" and (heads := {*map(column_name, photo_rows.head_of(start_of(path))[0])}) >= {
        "model",
        "lesion",
    }:
        ours = {*lesion_table.columns(costly=True), lesion_table.OUTLINE_FROM} - {"image", "lesion"}
        rows = read_table(path, ["image"]) if heads - ours - {"image", "lesion", ""} else []
        yield [{column: cell for column, cell in row.items() if column not in ours} for row in rows]
    elif name.endswith(TABLE_ENDINGS) and (split or speaks_of_photos(start_of(path), index)):
        rows = rows_in(path, read_text(path), split, index)
        yield with_numbered_splits(path, rows) if name == layouts.DERM7PT_TABLE else rows


def files_beside(folders: Iterable[Path]) -> list[File]:
    """Where the tables about photos outside the dataset would be: in their folder, or next to their images/."""
    places = {p for f in map(Path.resolve, folders) for p in ([f, f.parent] if folder_kind((f.name,)) else [f])}
    names = ((place, name) for place in sorted(places) for name in sorted(os.listdir(place)))
    tables = (File(place, (), name) for place, name in names if name.lower().endswith(TABLE_ENDINGS))
    return [table for table in tables if not table.name.startswith(".") and table.path.is_file()]


def find_rows(
    files: Sequence[File], nearby: Iterable[Path], index: NameIndex, used: Collection[int], dataset: Dataset
) -> dict[int, Row]:
    """What tables and lists say of each photo, by its number. Those in `nearby` folders may be about something else."""
    claims: defaultdict[int, list[tuple[Claim, Path]]] = defaultdict(list)
    unused, numbered = [], {file.folders for file in files if file.name == layouts.DERM7PT_TABLE}
    for file, is_inside in (*((file, True) for file in files), *((file, False) for file in files_beside(nearby))):
        stem, _, suffix = file.name.lower().rpartition(".")
        split = split_listed_by(file, index)
        is_about_one = suffix in ("json", "txt") and not split and key_of(stem) in index
        if (
            is_about_one or file.name.startswith("~$") or layouts.VOC_OTHER_TASKS.search(file.relative)
        ):  # ~$: Excel's lock
            continue
        is_strict = is_inside and bool(suffix != "txt" or split)  # A README can look like a table.
        is_used = file.name in ("lesions.csv", *MASK_LEGENDS, *layouts.YOLO_LEGENDS) or (
            file.name in layouts.DERM7PT_SPLIT_FILES and file.folders in numbered
        )
        try:
            for listed in filter(None, tables_in(file, split, index)):
                table = UserTable(file.path, interpreted(file.path, listed), file.folders)
                matched = photo_rows.match_rows(table, index, used)
                for number, claim in matched.items():
                    claims[number].append((claim, file.path))
                if matched:
                    is_used = True
                    report_use(table, file.relative, listed, matched.values(), dataset)
                elif is_strict and is_lost(table):
                    raise DermsegError(
                        f"{photo_rows.names_nobody(table, index)}. Correct it, or move it out of the dataset"
                    )
            unused += [file] if is_inside and not is_used else []
        except DermsegError as error:
            if is_strict:
                dataset.problems.append(str(error))
            else:
                dataset.notes.append(f"Not used: {str(error).replace(str(file.path), file.name)}")
    report_unused(unused, dataset)
    rows, contradictions = {}, []
    for number, found in claims.items():
        row: Row = {}
        culprit = f"{' and '.join(str(path) for _, path in found)}: give {index.paths[number]}" if found[1:] else ""
        try:
            for claim, _ in sorted(found, key=lambda entry: entry[0].closeness, reverse=True):
                row = photo_rows.merged(row, claim.row, culprit)
        except DermsegError as error:
            contradictions.append(str(error))
        rows[number] = row
    dataset.problems += first_few(contradictions)
    return rows


def is_lost(table: UserTable) -> bool:
    """Whether a table that names no photo was meant to. Of a download, the user may have only some photos."""
    if layouts.ISIC_DOWNLOAD.search(table.path.name) or not table.has(columns.MEANINGFUL_COLUMNS):
        return False
    return bool(table.name_columns) or (table.has(["split"]) and table.has(columns.GROUP_COLUMNS))


def report_use(table: UserTable, name: str, given: Sequence[Row], claims: Collection[Claim], dataset: Dataset) -> None:
    """`given` are the table's rows as they were read, before a class and a split were filled in."""
    heads, has_class = given[0].keys(), any(claim.row.get("class") for claim in claims)
    flags = columns.one_hot_columns(given) or [head for head in columns.ISIC_2017_COLUMNS if head in heads]
    sources = {
        "photos": table.name_columns,
        "class": ([head for head in columns.CLASS_COLUMNS if head in heads] or flags) if has_class else [],
        "group": [head for head in columns.GROUP_COLUMNS if head in heads],
        "split": [head for head in (columns.split_column(given), *columns.SPLIT_FLAGS) if head in heads],
    }
    used = "; ".join(f"{kind} from {some(own)}" for kind, own in sources.items() if own)
    known = {"checked", *columns.ANNOTATOR_COLUMNS, *columns.MASK_COLUMNS}.union(*sources.values())
    rest = some((head for head in heads if head not in known), 10)
    kept = f". These columns give no class, group or split, and are kept for --by: {rest}" if rest else ""
    dataset.readings.append(f"{name}: is about {len(claims)} photos ({used}){kept}")
    named = {tuple(row.get(column) for column in table.name_columns) for row in table.rows}
    if len(claims) < len(named) and table.has(BINDING_COLUMNS):
        dataset.notes.append(f"{table.path.name}: its {len(table.rows)} rows name {len(claims)} of the photos")


def report_unused(files: Sequence[File], dataset: Dataset) -> None:
    lists: list[str] = []
    sheets: list[str] = []
    rest: list[str] = []
    for file in files:
        is_list = split_named(file.path.stem) and file.name.lower().endswith(TABLE_ENDINGS)
        kind = lists if is_list else sheets if file.name.lower().endswith(SHEET_ENDINGS) else rest
        (rest if layouts.ISIC_DOWNLOAD.search(file.name) else kind).append(file.relative)
    if lists:
        cause = "A split's list must name the photos; folds and row numbers are not read"
        dataset.warnings.append(f"No split was taken from {some(lists)}. {cause}")
    if sheets:
        dataset.notes.append(f"Not used, because no column with a heading names these photos: {some(sheets)}")
    if rest:
        dataset.readings.append(f"Not used for photos, masks or splits: {some(rest, 10)}")
