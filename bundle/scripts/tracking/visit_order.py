"""Puts the photos of each lesion or view into visits, in the order of time."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from ..datasets.columns import LESION_COLUMNS
from ..datasets.photo_names import some
from ..errors import DermsegError, UsageError
from ..imaging.scales import Point
from .dates import read_dates
from .patients import check_no_patients_share_a_number, full_ids
from .visit_columns import (
    DATE_COLUMNS,
    SUBJECT_COLUMNS,
    TIME_COLUMNS,
    VIEW_COLUMNS,
    VISIT_COLUMNS,
    YEARS_COLUMN,
    VisitRow,
    VisitTable,
)
from .visit_names import VisitName, check_order_is_clear, read_visit_name

DAYS_A_YEAR = 365.25
MOST_VISITS = 100  # A higher visit_id is a clinic's own key, which need not rise with time.
MOST_YEARS_APART = 45  # Programs write 1900-01-01 or 1970-01-01 where a date is missing.


@dataclass(frozen=True)
class Sighting:
    """One row of the table: a lesion, or a whole view, in one photo."""

    image: str
    lesion_id: str  # "" for a view, whose lesions are found by matching
    view_id: str
    date: date | None
    visit: VisitName | None
    is_visit_id: bool  # The visit comes from a column visit_id.
    years: float | None  # from any fixed day
    which: int | Point | None  # of the photo's lesions: its number, or a point on it

    @property
    def label(self) -> str:
        """The visit, as the table names it."""
        if not self.visit:
            return str(self.date)
        name = self.visit.label
        if not any(letter.isalpha() for letter in name):
            name = f"Visit {name}"
        return f"{name} ({self.date})" if self.date else name

    @property
    def visit_cell(self) -> str | None:
        """The visit's number, or its name if it has no clear number."""
        if not self.visit:
            return None
        if self.visit.number is None or self.visit.has_dash:
            return self.visit.label
        return f"{self.visit.number:.10g}"


def number_under(row: VisitRow, column: str) -> float | None:
    cell = row.cell([column])
    if not cell:
        return None
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise DermsegError(f"the {column} of {row.image} is '{cell}'; it must be a number")
    return number


def which_lesion(row: VisitRow) -> int | Point | None:
    """A person's x and y come before a number."""
    x, y = number_under(row, "x"), number_under(row, "y")
    if x is not None and y is not None:
        return x, y
    number = row.cell(["lesion"])
    return int(number) if number.isdecimal() else None  # Some tables have a diagnosis under `lesion`.


def sighting_of(row: VisitRow, full_id: str, dates: Mapping[str, date]) -> Sighting:
    day = dates.get(row.cell(DATE_COLUMNS))
    years = None
    if day:
        years = day.toordinal() / DAYS_A_YEAR
    elif not dates:
        years = number_under(row, YEARS_COLUMN)
    label = row.cell(VISIT_COLUMNS)
    visit = read_visit_name(label) if label else None
    is_visit_id = not row.cell([column for column in VISIT_COLUMNS if column != "visit_id"])
    lesion_id, view_id = (full_id, row.cell(VIEW_COLUMNS)) if row.cell(LESION_COLUMNS) else ("", full_id)
    return Sighting(row.image, lesion_id, view_id, day, visit, is_visit_id, years, which_lesion(row))


def check_numbers_against_dates(sightings: Sequence[Sighting]) -> None:
    both = [
        (one.visit.unit, one.visit.number, one.date, one.image)
        for one in sightings
        if one.date and one.visit and one.visit.number is not None
    ]
    for (unit, number, day, image), (next_unit, next_number, next_day, next_image) in pairwise(sorted(both)):
        if unit == next_unit and number < next_number and day == next_day:
            raise DermsegError(
                f"{image} and {next_image} have the same date, {day}, but different visit numbers. Correct the date, "
                "or give both one number if they are repeats. --column date= uses the numbers alone"
            )
        if unit == next_unit and day > next_day:
            raise DermsegError(
                f"the visit numbers put {image} before {next_image}, but the dates say the opposite "
                f"({day} and {next_day}). Correct one of them"
            )


def times_by_date(sightings: Sequence[Sighting]) -> dict[Sighting, float]:
    """Beside a date, a visit may have any name, such as "baseline"."""
    clear = [one for one in sightings if one.visit and not one.visit.has_dash and not one.is_visit_id]
    check_numbers_against_dates(clear)
    return {one: one.date.toordinal() for one in sightings if one.date}


def times_by_number(sightings: Sequence[Sighting]) -> dict[Sighting, float]:
    names = {one: one.visit for one in sightings if one.visit}
    check_order_is_clear(list(names.values()), sightings[0].lesion_id or sightings[0].view_id)
    check_numbers_against_dates(sightings)
    times = {one: name.number or 0 for one, name in names.items()}
    for one, number in times.items():
        if one.is_visit_id and number >= MOST_VISITS:
            raise DermsegError(
                f"{one.image} has the visit_id '{names[one].label}', and such ids need not rise with time. "
                "If yours do, give --column visit=visit_id. Otherwise give dates"
            )
    return times


def check_years_between(visits: Sequence[Sequence[Sighting]]) -> None:
    timed = [(one.years, one) for visit in visits for one in visit[:1] if one.years is not None]
    for (start, before), (end, after) in pairwise(timed):
        if end < start and not before.date:
            raise DermsegError(
                f"the visit numbers put {before.image} before {after.image}, but {YEARS_COLUMN} says the opposite. "
                "Correct one of them"
            )
        if end - start > MOST_YEARS_APART and before.date:
            raise DermsegError(
                f"{before.image} and {after.image} are {end - start:.0f} years apart ({before.date} and {after.date}). "
                "Correct the date, or leave its cell empty if it is not known"
            )


def visits_of(sightings: Sequence[Sighting]) -> list[list[Sighting]]:
    """One lesion's visits in order, each with its photos. Dates decide, unless more photos have a visit's name."""
    dated = sum(bool(one.date) for one in sightings)
    named = sum(bool(one.visit) for one in sightings)
    times = times_by_date(sightings) if dated >= named else times_by_number(sightings)
    visits = defaultdict(list)
    for one, time in times.items():
        visits[time].append(one)
    in_order = [visits[time] for time in sorted(visits)]
    check_years_between(in_order)
    return in_order


def check_columns(table: VisitTable) -> None:
    present = table.columns()
    needed = "track needs a table with the columns image, lesion_id (or view_id for wide photos), and date or visit"
    if not present:
        raise UsageError(f"{needed}. Give such a table with --table")
    kinds = {"lesion_id": SUBJECT_COLUMNS, "visit": TIME_COLUMNS}
    lacking = [name for name, synonyms in kinds.items() if set(synonyms).isdisjoint(present)]
    if lacking:
        options = " ".join(f"--column {name}=HEADING" for name in lacking)
        headings = some(map(table.as_typed, present), 12)
        raise UsageError(f"{needed}. It has {headings}. If yours have other headings, name them: {options}")


class ListedVisits(NamedTuple):
    """By id, the visits in order, each with its photos."""

    lesions: dict[str, list[list[Sighting]]]
    views: dict[str, list[list[Sighting]]]

    def sightings(self) -> list[Sighting]:
        return [one for visits in (*self.lesions.values(), *self.views.values()) for visit in visits for one in visit]


def in_visits(sightings: Mapping[str, Mapping[str, Sighting]]) -> dict[str, list[list[Sighting]]]:
    visits = {full_id: visits_of(list(own.values())) for full_id, own in sightings.items()}
    return {full_id: own for full_id, own in visits.items() if own}


def read_visits(table: VisitTable, declared: Mapping[str, str]) -> ListedVisits:
    """`declared` are the headings of --column."""
    check_columns(table)
    dates = read_dates(filter(None, (row.cell(DATE_COLUMNS) for row in table.rows)))
    lesions: defaultdict[str, dict[str, Sighting]] = defaultdict(dict)  # by id, then by photo
    views: defaultdict[str, dict[str, Sighting]] = defaultdict(dict)
    for row, full_id in zip(table.rows, full_ids(table, declared), strict=True):
        if full_id:
            one = sighting_of(row, full_id, dates)
            own = lesions[full_id] if one.lesion_id else views[full_id]
            if own.setdefault(row.image, one) != one:
                raise DermsegError(f"the table has two different rows for {full_id} in {row.image}; keep one")
    listed = ListedVisits(in_visits(lesions), in_visits(views))
    if "patient_id" not in declared:
        series = (*listed.lesions.values(), *listed.views.values())
        check_no_patients_share_a_number(table, [[[one.image for one in visit] for visit in own] for own in series])
    return listed
