"""Finds the tables and lists among a dataset's files, and gathers what they say of each photo."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import DermsegError
from ..storage.tables import HEADER_WITHIN, NoHeaderError, read_text
from ..storage.workbooks import WORKBOOK_ENDINGS, is_workbook, sheets_of
from . import classes, layouts
from .classes import Row, interpreted
from .listing import File
from .metadata import (
    BINDING_COLUMNS,
    HEADER_WORDS,
    ISIC_2016_ROW,
    Claim,
    Table,
    match_rows,
    merged,
    name_column,
    names_nobody,
    read_rows,
)
from .names import NameIndex, first_few, key_of, split_named
from .split_lists import (
    LIST_ENDINGS,
    YAML_ENDINGS,
    json_splits,
    listed_names,
    names_only_a_split,
    split_listed_by,
    yaml_splits,
)
from .truth import Dataset

# HAM10000's own archive gives its table no suffix.
TABLE_ENDINGS = (".csv", ".tsv", ".tab", *LIST_ENDINGS, *WORKBOOK_ENDINGS, "_metadata")


def head_of(path: Path) -> str:
    """Spares reading other tables whole, and objecting to their encoding."""
    with path.open("rb") as file:
        lines = [file.readline(4096) for _ in range(HEADER_WITHIN)]
    return b"".join(lines).replace(b"\0", b"").replace(b"\r", b"\n").decode("utf-8-sig", "replace")


def speaks_of_photos(head: str) -> bool:
    cells = {"_".join(re.findall("[a-z0-9]+", cell.lower())) for cell in re.split("[,;\t|\r\n]", head)}
    return bool(ISIC_2016_ROW.search(head)) or not (cells - {"label"}).isdisjoint(HEADER_WORDS)


def rows_in(path: Path, text: str, split: str | None, index: NameIndex) -> list[Row]:
    rows: list[Row] = []
    with suppress(NoHeaderError):
        if speaks_of_photos("\n".join(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN])):
            rows = read_rows(path, text)
    return [row | {"split": row.get("split") or split} for row in rows or listed_names(text, index)] if split else rows


def tables_in(file: File, split: str | None, index: NameIndex) -> Iterator[list[Row]]:
    path, name = file.path, file.name.lower()
    if name.endswith(".json"):
        yield json_splits(file, split)
    elif name.endswith(YAML_ENDINGS):
        yield yaml_splits(file, split, index)
    elif is_workbook(path):
        for sheet, text in sheets_of(path).items() if not name.startswith("~$") else ():  # That is Excel's lock.
            yield rows_in(path, text, split_named(sheet) if names_only_a_split(sheet) else split, index)
    elif name.endswith(TABLE_ENDINGS) and not layouts.OTHER_TASKS_LISTS.search(file.relative.lower()):
        yield rows_in(path, read_text(path), split, index) if split or speaks_of_photos(head_of(path)) else []


def find_rows(
    files: Sequence[File], nearby: Sequence[File], index: NameIndex, used: Collection[int], dataset: Dataset
) -> dict[int, Row]:
    """What tables and lists say of each photo, by its number. Those `nearby` may well be about something else."""
    claims: defaultdict[int, list[tuple[Claim, Table]]] = defaultdict(list)
    for file, is_inside in (*((file, True) for file in files), *((file, False) for file in nearby)):
        stem, _, suffix = file.name.lower().rpartition(".")
        split = split_listed_by(file, index)
        if suffix in ("json", "txt") and not split:
            if key_of(stem) in index:
                continue  # about one photo
            is_inside = is_inside and suffix == "json"  # A README can look like a table.
        try:
            for listed in filter(None, tables_in(file, split, index)):
                table = Table(file.path, interpreted(file.path, listed), file.folders)
                matched = match_rows(table, index, used)
                for number, claim in matched.items():
                    claims[number].append((claim, table))
                if is_inside:
                    report_coverage(table, matched, index, dataset)
        except DermsegError as error:
            if is_inside:
                dataset.problems.append(str(error))
            else:
                dataset.notes.append(f"Not used: {str(error).replace(str(file.path), file.name)}")
    rows, contradictions = {}, []
    for number, found in claims.items():
        row: Row = {}
        try:
            for claim, _ in sorted(found, key=lambda entry: entry[0].closeness, reverse=True):
                row = merged(
                    row, claim.row, f"{' and '.join(str(t.path) for _, t in found)}: give {index.paths[number]}"
                )
        except DermsegError as error:
            contradictions.append(str(error))
        rows[number] = row
    dataset.problems += first_few(contradictions)
    return rows


def report_coverage(table: Table, matched: Collection[int], index: NameIndex, dataset: Dataset) -> None:
    is_download = layouts.PUBLISHED.search(table.path.name.lower())  # whose photos need not all have been fetched
    if matched or is_download or not table.has(classes.MEANINGFUL_COLUMNS):
        if matched and len(matched) < len(table.rows) and table.has(BINDING_COLUMNS):
            dataset.notes.append(f"{table.path.name}: its {len(table.rows)} rows name {len(matched)} of the photos")
    elif name_column(table, index) or (table.has(["split"]) and table.has(classes.GROUP_COLUMNS)):
        dataset.problems.append(f"{names_nobody(table, index)}. Correct it, or move it out of the dataset")
    elif table.has(BINDING_COLUMNS):
        dataset.notes.append(f"Not used: {table.path.name} has no column that names photos")
