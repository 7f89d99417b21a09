"""Whose lesion a row is about. Many studies number each patient's lesions from 1, so an id alone may not say."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, islice

from ..datasets import columns
from ..datasets.columns import LESION_COLUMNS, PATIENT_COLUMNS
from ..datasets.photo_names import NameIndex, caseless
from ..errors import DermsegError, UsageError
from .visit_columns import DATE_COLUMNS, SUBJECT_COLUMNS, TIME_COLUMNS, USED_COLUMNS, VisitRow, VisitTable

BARE_ID = re.compile(r"\d{1,3}|[a-z]|[ivx]+")  # 1, A, IV
SHORT_ID = re.compile(r"\D*(0*\d{1,2})?\D*")  # L1, mole_2, left arm; but not P7-L1 or IL_004512
SMALL_NUMBER = re.compile(r"[1-9]?\d")  # such as an age, or a size in millimetres
MEASUREMENT = re.compile(r"-?\d+[.,]\d*[1-9]\d*")
OUR_COLUMNS = ("checked", "class", columns.SAME_ROW, columns.MORE_LESIONS, columns.PHOTO_TRAIL)
NOT_PATIENTS = (*USED_COLUMNS, *columns.ANNOTATOR_COLUMNS, *OUR_COLUMNS)


def rows_by_id(rows: Sequence[VisitRow]) -> dict[str, list[VisitRow]]:
    found = defaultdict(list)
    for row in rows:
        if row.cell(SUBJECT_COLUMNS):
            found[caseless(row.cell(SUBJECT_COLUMNS))].append(row)
    return found


def names_the_photos(column: str, rows: Sequence[VisitRow]) -> bool:
    sample = islice((row for row in rows if row.cells.get(column)), 20)
    return all(NameIndex([row.image]).find(row.cells[column]) for row in sample)


def unused_columns(table: VisitTable) -> list[str]:
    """Without those that name the photos or their masks. A column `name` may hold photos' or patients' names."""
    filled = [column for column in table.columns() if any(row.cells.get(column) for row in table.rows)]
    others = [column for column in filled if column not in (*NOT_PATIENTS, *columns.MASK_COLUMNS)]
    naming = [column for column in others if names_the_photos(column, table.rows)]
    # Photos may be named after the patient's number, which is then in two columns.
    of_photos = [column for column in naming if column in columns.NAME_COLUMNS] or naming[:1]
    return [column for column in others if column not in of_photos]


def is_bare(short_id: str, rows: Sequence[VisitRow]) -> bool:
    """Whether nearly every patient may have this id, as with lesion 1 or the view "back"."""
    is_view = not rows[0].cell(LESION_COLUMNS)
    return bool(BARE_ID.fullmatch(short_id)) or (is_view and not re.search(r"\d", short_id))


def may_be_patients(column: str, short_id: str, rows: Sequence[VisitRow]) -> bool:
    """Whether the column may split the rows of one id among patients.

    Notes, cameras and the like also change from visit to visit. So the more an id says, the more is asked of the
    column: that it is always filled, and that it holds codes or gives each of its values a series of visits.
    """
    visits = defaultdict(list)
    for row in rows:
        visits[caseless(row.cell([column]))].append(row.cell(TIME_COLUMNS))
    has_gaps = visits.pop("", None) is not None
    if len(visits) < 2 or any(MEASUREMENT.fullmatch(value) for value in visits):
        return False
    has_digits = all(re.search(r"\d", value) for value in visits)
    if is_bare(short_id, rows):
        return has_digits or not has_gaps
    holds_codes = has_digits and not all(SMALL_NUMBER.fullmatch(value) for value in visits)
    series = [set(own) for own in visits.values()]
    shares_a_visit = len(set().union(*series)) < sum(map(len, series))
    # Two patients would both have a first visit, so only dates can give two series that share none.
    has_two_series = sum(len(own) > 1 for own in series) > 1 and all(row.cell(DATE_COLUMNS) for row in rows)
    return not has_gaps and (holds_codes or shares_a_visit or has_two_series)


def check_no_patients_are_hidden(table: VisitTable) -> None:
    """For a table without a column of patients. Stops if one of its unused columns may be that column."""
    repeatable = {
        short_id: rows
        for short_id, rows in rows_by_id(table.rows).items()
        if BARE_ID.fullmatch(short_id) or SHORT_ID.fullmatch(short_id)
    }
    suspects = {}
    for column in unused_columns(table):
        split = (rows for short_id, rows in repeatable.items() if may_be_patients(column, short_id, rows))
        rows = next(split, None)
        if rows:
            suspects[table.as_typed(column)] = column, rows
    if not suspects:
        return
    heading, (column, rows) = next(iter(suspects.items()))
    first, second, *_ = dict.fromkeys(filter(None, (row.cell([column]) for row in rows)))
    options = " or ".join(map(option_for, suspects))
    raise UsageError(
        f"the rows of '{rows[0].cell(SUBJECT_COLUMNS)}' may be of different patients: under {heading} they have "
        f"'{first}' and '{second}'. If a column tells the patients apart, name it: {options}. "
        "If none does, give --column patient_id="
    )


def has_parallel_series(values: Sequence[Sequence[str]]) -> bool:
    """`values` are one column's cells at each visit. A new camera follows the old one, and so does not count."""
    visits = defaultdict(set)
    for place, own in enumerate(values):
        for value in own:
            visits[value].add(place)
    spans = [(min(places), max(places)) for places in visits.values() if len(places) > 1]
    overlap = any(first[0] < second[1] and second[0] < first[1] for first, second in combinations(spans, 2))
    return overlap and "" not in visits and len(spans) == len(visits)


def check_no_patients_share_a_number(table: VisitTable, series: Sequence[Sequence[Sequence[str]]]) -> None:
    """Clinics may each count their patients from 1. `series` has the photos of each visit, for each lesion or view."""
    rows = {row.image: row for row in table.rows}
    numbered = [own for own in series if BARE_ID.fullmatch(rows[own[0][0]].cell(PATIENT_COLUMNS))]
    for column in unused_columns(table) if numbered else []:
        for own in numbered:
            if has_parallel_series([[caseless(rows[image].cell([column])) for image in visit] for visit in own]):
                row = rows[own[0][0]]
                heading = next(name for name in PATIENT_COLUMNS if row.cells.get(name))
                raise UsageError(
                    f"the rows of patient {row.cell(PATIENT_COLUMNS)} may be of different patients: under "
                    f"{table.as_typed(column)} they form separate series of visits. If so, give each patient an id "
                    f"that no other has. If not, give {option_for(table.as_typed(heading))}"
                )


def option_for(heading: str) -> str:
    value = f"patient_id={heading}"
    return f"--column {value}" if re.fullmatch(r"[\w.-]+", heading) else f'--column "{value}"'


def owners_of(rows: Sequence[VisitRow]) -> dict[str, dict[str, str]]:
    """The patients that have each id. Each is given in the form that is compared, and as it was typed."""
    owners: dict[str, dict[str, str]] = {}
    for short_id, own in rows_by_id(rows).items():
        patients = filter(None, (row.cell(PATIENT_COLUMNS) for row in own))
        owners[short_id] = {caseless(patient): patient for patient in patients}
    return owners


def full_ids(table: VisitTable, declared: Mapping[str, str]) -> list[str]:
    """Each row's id, or "" if it has none. If two patients share any id, all ids get their patient's in front."""
    owners = owners_of(table.rows)
    if "patient_id" not in declared and not any(owners.values()):
        check_no_patients_are_hidden(table)
    needs_patients = any(len(patients) > 1 for patients in owners.values())
    first_typed: dict[str, str] = {}
    ids = []
    for row in table.rows:
        full_id = row.cell(SUBJECT_COLUMNS)
        patients = list(owners[caseless(full_id)].values()) if full_id else []
        if len(patients) > 1 and not row.cell(PATIENT_COLUMNS):
            raise DermsegError(f"{row.image} has no patient_id, and several patients have a '{full_id}'; fill it in")
        if needs_patients and patients:
            full_id = f"{row.cell(PATIENT_COLUMNS) or patients[0]}/{full_id}"
        ids.append(first_typed.setdefault(caseless(full_id), full_id))
    return ids
