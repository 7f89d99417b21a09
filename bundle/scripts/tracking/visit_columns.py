"""The columns of a table of visits, and which table they are taken from."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..datasets import columns
from ..datasets.columns import LESION_COLUMNS, PATIENT_COLUMNS, SCALE_COLUMNS, Headings
from ..datasets.rows import Dataset
from ..datasets.tables import check_headings, join_table, typed_headings
from ..datasets.tables.discovery import is_lesion_table
from ..errors import UsageError
from ..study import lesion_table

DATE_COLUMNS = ("date", "visit_date", "date_of_visit", "photo_date", "date_taken", "acquisition_date", "study_date")
VISIT_COLUMNS = ("visit", "visit_number", "visit_no", "visit_nr", "visit_id")
YEARS_COLUMN = "years_since_first"
VIEW_COLUMNS = ("view_id", "viewid")
SUBJECT_COLUMNS = (*LESION_COLUMNS, *VIEW_COLUMNS)  # what a photo shows: one lesion, or a part of the body
PLACE_COLUMNS = ("lesion", "x", "y")  # which of a photo's lesions is meant
TIME_COLUMNS = (*DATE_COLUMNS, *VISIT_COLUMNS)
USED_COLUMNS = (*SUBJECT_COLUMNS, *PLACE_COLUMNS, *TIME_COLUMNS, YEARS_COLUMN, *PATIENT_COLUMNS, *SCALE_COLUMNS)

Cells = Mapping[str, str]


class VisitRow(NamedTuple):
    image: str
    cells: Cells

    def cell(self, names: Sequence[str]) -> str:
        """Of the first of these columns that is filled. "" if it only says that nothing is known."""
        cell = " ".join((columns.first(self.cells, names) or "").split())
        cell = re.sub(r"^(\d+)\.0$", r"\1", cell)  # pandas writes 7 as 7.0 in a column that has gaps.
        return "" if cell.casefold() in columns.NO_GROUP else cell


class VisitTable(NamedTuple):
    rows: list[VisitRow]
    files: list[Path]  # that the rows come from

    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row.cells))

    def as_typed(self, column: str) -> str:
        """The heading as the user knows it, such as `MRN` for `mrn`."""
        spelt = (typed_headings(file).get(column) for file in self.files)
        return next(filter(None, spelt), column)


def without_synonyms(declared: Headings) -> Headings:
    """--column date=X also means that `visit_date` and the like are not the date."""
    unwanted = []
    for name, *others in (DATE_COLUMNS, VISIT_COLUMNS, VIEW_COLUMNS):
        if name in declared:
            unwanted += others
    if declared.get("view_id"):  # It stands in place of lesion_id, which would otherwise come first.
        unwanted.append("lesion_id")
    return dict.fromkeys(unwanted, "") | dict(declared)


def table_of_several_lesions(dataset: Dataset, declared: Headings) -> Path | None:
    """A dataset keeps one row a photo. So its own table is read again if it may have a row for each lesion."""
    rows = [VisitRow(row.name, row.columns) for row in dataset.rows]
    if not any(row.cell(LESION_COLUMNS) and (row.cell(["lesion"]).isdecimal() or row.cell(["x"])) for row in rows):
        return None
    wanted = columns.declared_columns({"lesion_id": declared.get("lesion_id", "")}) or LESION_COLUMNS
    tables = [table for table in dataset.tables if not typed_headings(table).keys().isdisjoint(wanted)]
    if len(tables) != 1:
        raise UsageError("a photo may have several lesions here; name the table of visits with --table")
    return tables[0]


def inherited_columns(listed: Sequence[tuple[str, Cells]]) -> list[str]:
    """What is taken from the dataset's own tables: only the kinds of fact that the table of visits does not have."""
    present = {column for _, cells in listed for column in cells}
    inherited = ["checked"]
    if present.isdisjoint(PATIENT_COLUMNS):
        inherited += PATIENT_COLUMNS
    if present.isdisjoint(SUBJECT_COLUMNS):
        inherited += [*SUBJECT_COLUMNS, *PLACE_COLUMNS]
    if present.isdisjoint(TIME_COLUMNS):
        inherited += [*TIME_COLUMNS, YEARS_COLUMN]
    return inherited


def own_cells(dataset: Dataset, declared: Headings) -> dict[str, Cells]:
    """Each photo's cells in the dataset's own tables.

    A file that only lies beside an output folder's photos may be about anything. So its scales count only if it also
    lists the visits, or if --column names their heading.
    """
    headings = [typed_headings(table).keys() for table in dataset.tables]
    with_scales = [own for own in headings if not own.isdisjoint(SCALE_COLUMNS)]
    times = (*TIME_COLUMNS, *columns.declared_columns(declared))
    has_stray_scales = any(own.isdisjoint(times) for own in with_scales) and not declared.get("mm_per_pixel")
    cells: dict[str, Cells] = {}
    for photo in (*dataset.unusable, *dataset.undecided, *dataset.pairs):
        ignored = SCALE_COLUMNS if has_stray_scales and any(photo.stored) else ()
        cells[photo.name] = {column: cell for column, cell in photo.columns.items() if column not in ignored}
    return cells


def visit_table(dataset: Dataset, table: Path | None, declared: Headings, notes: list[str]) -> VisitTable:
    """The rows of `table`, or else of the dataset's own. A photo with no mask to use keeps its row."""
    photos = {row.name: row for row in (*dataset.unusable, *dataset.undecided, *dataset.pairs)}
    found = own_cells(dataset, declared)
    source = table or table_of_several_lesions(dataset, declared)
    if not source:
        rows = [VisitRow(name, cells) for name, cells in found.items()]
        check_headings(declared, (row.cells for row in rows))
        return VisitTable(rows, list(dataset.tables))

    listed = join_table(source, list(photos), notes if table else [], declared, SUBJECT_COLUMNS + TIME_COLUMNS)
    ours = {*lesion_table.columns(costly=True), *lesion_table.OPTIONAL} - {"image", "lesion"}
    ignored = ours if is_lesion_table(source) else set()
    if not table:  # The scales of a table that nobody named are in the dataset's rows, if they count at all.
        ignored.update(SCALE_COLUMNS)
    inherited = inherited_columns(listed)
    rows = []
    uses_own_tables = not table
    for name, given in listed:
        photo = photos[name]
        cells = {column: cell for column, cell in given.items() if column not in ignored}
        # An output folder has its own scales.
        has_own_scale = columns.first(cells, SCALE_COLUMNS) or (table and any(photo.stored))
        wanted = inherited if has_own_scale else [*inherited, *SCALE_COLUMNS]
        own = {column: found[name][column] for column in wanted if found[name].get(column)}
        uses_own_tables |= bool(own)
        rows.append(VisitRow(name, cells | own))
    check_headings(declared, (row.cells for row in rows))
    return VisitTable(rows, list(dict.fromkeys([source, *(dataset.tables if uses_own_tables else ())])))
