"""Reads the user's table of visits: which lesion each photo shows, and when."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path

from ..datasets.columns import NO_GROUP, PATIENT_COLUMNS, first
from ..datasets.photo_names import caseless, some
from ..datasets.tables.table_reading import headings_in, start_of
from ..errors import DermsegError, UsageError
from ..imaging.scales import Point
from .dates import read_dates

LESION_COLUMNS = ("lesion_id", "lesionid")
DATE_COLUMNS = ("date", "visit_date", "date_of_visit", "photo_date", "date_taken", "acquisition_date", "study_date")
VISIT_COLUMNS = ("visit", "visit_number", "visit_no", "visit_nr", "visit_id")
YEARS_COLUMN = "years_since_first"
DAYS_A_YEAR = 365.25
NUMBER = re.compile(r"(?:([a-z]+)[ _#.-]*?)?((?:(?<![^ ])-)?\d+(?:[.,]\d+)?)")  # V-1 is 1, but day -7 is -7.

Cells = Mapping[str, str]


@dataclass(frozen=True)
class Sighting:
    """One lesion in one photo."""

    image: str
    lesion_id: str
    date: date | None
    visit: float | None
    unit: str  # what the visit's number counts, such as "week"
    years: float | None  # from any fixed day
    which: int | Point | None  # of the photo's lesions: its number, or a point on it


def own_table(data: Path, rows: Iterable[Cells]) -> Path | None:
    """A dataset keeps one row a photo. So its table is read again if it may have a row for each lesion."""
    if not any(first(row, LESION_COLUMNS) and (row.get("lesion", "").isdecimal() or row.get("x")) for row in rows):
        return None
    files = data.glob("*.csv") if data.is_dir() else [data]
    tables = [file for file in files if not headings_in(start_of(file)).isdisjoint(LESION_COLUMNS)]
    if len(tables) != 1:
        raise UsageError(f"{data}: a photo may have several lesions here; name the table of visits with --table")
    return tables[0]


def given(row: Cells, columns: Sequence[str]) -> str:
    cell = " ".join((first(row, columns) or "").split())
    return "" if cell.casefold() in NO_GROUP else cell


def number_under(row: Cells, columns: Sequence[str], name: str) -> float | None:
    """A word before the number, as in V2 or `visit 2`, is dropped."""
    if not (cell := given(row, columns)):
        return None
    if not (found := NUMBER.fullmatch(cell.casefold())):
        raise DermsegError(f"the {columns[0]} of {name} is '{cell}'; it must be a number")
    return float(found[2].replace(",", "."))


def unit_of(row: Cells) -> str:
    if not (cell := given(row, VISIT_COLUMNS[:-1])):
        return "visit_id"
    word = found[1] if (found := NUMBER.fullmatch(cell.casefold())) else None
    return "visit" if word in (None, "v") else word


def sighting_of(name: str, lesion_id: str, row: Cells, dates: Mapping[str, date]) -> Sighting:
    day = dates.get(given(row, DATE_COLUMNS))
    years = day.toordinal() / DAYS_A_YEAR if day else None if dates else number_under(row, [YEARS_COLUMN], name)
    x, y = (number_under(row, [column], name) for column in "xy")
    # Some tables have words under `lesion`, such as a diagnosis.
    number = int(cell) if (cell := row.get("lesion", "").removesuffix(".0")).isdecimal() else None
    try:
        visit = number_under(row, VISIT_COLUMNS, name)
    except DermsegError:  # Beside a date, a visit may have a name, such as "baseline".
        if not day:
            raise
        visit = None
    return Sighting(name, lesion_id, day, visit, unit_of(row), years, number if x is None or y is None else (x, y))


def visits_of(sightings: Sequence[Sighting]) -> list[list[Sighting]]:
    """One lesion's visits in order, each with its photos. Dates decide, unless more photos have a visit number."""
    by_date = sum(bool(one.date) for one in sightings) >= sum(one.visit is not None for one in sightings)
    lesion = sightings[0].lesion_id
    if not by_date and len(units := sorted({one.unit for one in sightings if one.visit is not None})) > 1:
        raise DermsegError(
            f"the visits of the lesion {lesion} are named both '{units[0]}' and '{units[1]}', so their order is not "
            "known. Number them 1, 2, 3, or give dates"
        )
    # A clinic's visit_id need not rise with time.
    both = [one for one in sightings if one.date and one.visit is not None and not (by_date and one.unit == "visit_id")]
    for before, after in pairwise(sorted(both, key=lambda one: (one.unit, one.visit, one.date))):
        if before.unit == after.unit and before.date and after.date and before.date > after.date:
            raise DermsegError(
                f"the visit numbers put {before.image} before {after.image}, but the dates say the opposite "
                f"({before.date} and {after.date}). Correct one of them"
            )
    visits = defaultdict(list)
    for one in sightings:
        if (when := one.date and one.date.toordinal() if by_date else one.visit) is not None:
            visits[when].append(one)
    return [visits[when] for when in sorted(visits)]


def read_visits(rows: Sequence[tuple[str, Cells]]) -> dict[str, list[list[Sighting]]]:
    """The visits of each lesion."""
    columns = {column for _, row in rows for column in row}
    if columns.isdisjoint(LESION_COLUMNS) or columns.isdisjoint(DATE_COLUMNS + VISIT_COLUMNS):
        has = f"It has {some(sorted(columns), 8)}" if columns else "Give such a table with --table"
        raise UsageError(f"track needs a table with the columns image, lesion_id, and date or visit. {has}")
    dates = read_dates(cell for _, row in rows if (cell := given(row, DATE_COLUMNS)))
    lesions: defaultdict[str, dict[str, Sighting]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    patients = patients_needed(rows)
    for (name, row), patient in zip(rows, patients, strict=True):
        if lesion_id := given(row, LESION_COLUMNS):
            lesion_id = spellings.setdefault(caseless(patient + lesion_id), patient + lesion_id)
            one = sighting_of(name, lesion_id, row, dates)
            if lesions[lesion_id].setdefault(name, one) != one:
                raise DermsegError(f"the table has two different rows for the lesion {lesion_id} in {name}; keep one")
    return {lesion_id: visits for lesion_id, own in lesions.items() if (visits := visits_of([*own.values()]))}


def patients_needed(rows: Sequence[tuple[str, Cells]]) -> list[str]:
    """What to put before each row's lesion_id. Some studies number each patient's lesions from 1."""
    pairs = [(caseless(given(row, LESION_COLUMNS)), given(row, PATIENT_COLUMNS)) for _, row in rows]
    owners = {(lesion, caseless(patient)) for lesion, patient in pairs if lesion and patient}
    counts = Counter(lesion for lesion, _ in owners)
    for (name, _), (lesion, patient) in zip(rows, pairs, strict=True):
        if counts[lesion] > 1 and not patient:
            raise DermsegError(f"{name} has no patient_id, and several patients have a lesion {lesion}; fill it in")
    if len(owners) == len(counts):
        return [""] * len(rows)
    only_owner = {lesion: patient for lesion, patient in pairs if patient}
    return [f"{owner}/" if (owner := patient or only_owner.get(lesion)) else "" for lesion, patient in pairs]
