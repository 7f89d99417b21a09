"""Gives each photo its row of a user's table, and its split from lists such as train.txt."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..errors import DermsegError, UsageError
from ..storage.tables import HEADER_WITHIN, NoHeaderError, read_table, read_text
from . import classes, layouts
from .classes import Row, group_of, interpreted
from .listing import File
from .names import NameIndex, caseless, first_few, key_of, parts_of, place_of, some, split_named, words
from .truth import Dataset, Truth

AnyTruth = TypeVar("AnyTruth", bound=Truth)
HEADER_WORDS = (*classes.NAME_COLUMNS, *classes.MEANINGFUL_COLUMNS, "checked")
LIST_ENDINGS = (".txt", ".lst", ".list")
TABLE_ENDINGS = (
    ".csv",
    ".tsv",
    ".tab",
    *LIST_ENDINGS,
    "_metadata",
)  # HAM10000's own archive gives its table no suffix.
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


def read_rows(path: Path, more_columns: Collection[str] = ()) -> list[Row]:
    try:
        return read_table(path, (*HEADER_WORDS, *more_columns))
    except NoHeaderError:
        # ISIC-2016's tables have no header. That for training has words, and that for the test 0.0 and 1.0.
        if not (found := ISIC_2016_ROW.findall(read_text(path))):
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
    read, index = (
        Table(table, interpreted(table, read_rows(table, columns)), named_by_user=True, binding=("class", *columns)),
        NameIndex(names),
    )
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
    """The truths with their rows. One that the table does not list comes back as it is."""
    rows = rows_for(table, [truth.name for truth in truths])
    return [described(truth, row) for truth, row in zip(truths, rows, strict=True)]


def names_only_a_split(name: str) -> bool:
    return bool(split_named(name)) and all(map(split_named, words(name) - layouts.LIST_WORDS))


def split_listed_by(file: File, index: NameIndex) -> str | None:
    """The split of train.txt, test_ids.csv and the like; and of isic_test.txt, if it is a bare list of the photos."""
    stem = file.path.stem
    if not (split := split_named(stem)) or names_only_a_split(stem):
        return split
    if "fold" in words(stem) or not file.name.lower().endswith(LIST_ENDINGS):
        return None
    lines = file.path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return split if all(index.find(line.strip()) for line in lines if line.strip()) else None


def listed_names(path: Path, index: NameIndex) -> list[Row]:
    """A name on each line, which a mask's name or a class may follow."""
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    forms = ((line.strip('"'), *(re.split(gap, line)[0].strip('"') for gap in ("[,;\t]", r"\s"))) for line in lines)
    return [{"image": next(filter(index.find, choices), choices[0])} for choices in forms]


def split_sections(path: Path, split: str | None) -> list[Row]:
    """The names under "train", "test" and so on in a MONAI datalist or splits.json, or in a list of one `split`."""
    try:
        sections = json.loads(path.read_bytes())
    except ValueError:
        return []
    rows = []
    for section, items in sections.items() if isinstance(sections, dict) else [(split or "", sections)]:
        if names_only_a_split(section) and isinstance(items, list):
            entries = (item if isinstance(item, dict) else {"image": item} for item in items)
            rows += [{"split": section} | {key: str(cell) for key, cell in entry.items()} for entry in entries]
    return rows


def speaks_of_photos(path: Path) -> bool:
    """Spares reading other tables whole, and objecting to their encoding."""
    with path.open("rb") as file:
        lines = [file.readline(4096) for _ in range(HEADER_WITHIN)]
    head = b"".join(lines).replace(b"\0", b"").replace(b"\r", b"\n").decode("utf-8-sig", "replace")
    cells = {"_".join(re.findall("[a-z0-9]+", cell.lower())) for cell in re.split("[,;\t|\r\n]", head)}
    return bool(ISIC_2016_ROW.search(head)) or not (cells - {"label"}).isdisjoint(HEADER_WORDS)


def read_found_table(file: File, split: str | None, index: NameIndex) -> Table | None:
    path, name = file.path, file.name.lower()
    rows: list[Row] = []
    if name.endswith(".json"):
        rows = split_sections(path, split)
    elif name.endswith(TABLE_ENDINGS) and not layouts.OTHER_TASKS_LISTS.search(file.relative.lower()):
        try:
            rows = read_rows(path) if speaks_of_photos(path) else []
        except NoHeaderError:
            rows = []
        if split:
            rows = [row | {"split": row.get("split") or split} for row in rows or listed_names(path, index)]
    return Table(path, interpreted(path, rows), file.folders) if rows else None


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
            if table := read_found_table(file, split, index):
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
