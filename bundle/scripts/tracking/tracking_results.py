"""What `track` found: each lesion's course over its visits, and the tables that hold them all."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..datasets.rows import Pair
from ..imaging.scales import Point
from ..maps.comparing import LARGER, NEW, NOT_COMPARABLE, NOT_SEEN, SMALLER, WITHIN_ERROR
from ..storage.csv_files import table_bytes
from . import changes, measurements
from .changes import SIZE_CHANGES, SUCCESSIVE, ChangeRow, VisitPair
from .error_limits import Limits
from .measurements import Measurement

CHANGES_FILE, SIZES_FILE = "changes.csv", "sizes.csv"
RANKS = {NOT_COMPARABLE: 0, WITHIN_ERROR: 1, NOT_SEEN: 2, SMALLER: 3, LARGER: 3, NEW: 4}


def importance(row: ChangeRow) -> tuple[int, float]:
    """Higher for a change that a reader should see first."""
    ratio = max(row.get("area_ratio", 1), 1e-3)
    return RANKS[row["change"]], abs(math.log(ratio))


@dataclass
class Course:
    """One lesion over time."""

    lesion_id: str
    visits: list[list[Measurement]]  # The first photo of each visit is the one that is compared.
    changes: list[ChangeRow] = field(default_factory=list)
    doubted_photos: set[str] = field(default_factory=set)  # in which the table's number may be another lesion's

    @property
    def largest_change(self) -> ChangeRow:
        return max(reversed(self.changes), key=importance)

    @property
    def latest_change(self) -> ChangeRow:
        return [row for row in self.changes if row["pair"] == SUCCESSIVE][-1]


class SamePlace(NamedTuple):
    """One place on the skin, in two photos."""

    before: Point
    after: Point
    zoom: float  # pixels of the later photo for one of the earlier
    turn: float  # degrees clockwise, from the earlier photo to the later


class LesionChange(NamedTuple):
    """One lesion of a view, in two of its photos."""

    number: int  # the same at all visits
    pair: VisitPair
    row: ChangeRow
    place: SamePlace


class PhotoPair(NamedTuple):
    """Two photos of a view."""

    pair: VisitPair
    reason: str  # why they could not be matched
    changes: list[LesionChange]


class View(NamedTuple):
    """A part of the body over time."""

    view_id: str
    photo_pairs: list[PhotoPair]
    overall: list[LesionChange]  # from each lesion's first photo to its last
    courses: list[Course]
    numbers: dict[str, dict[int, int]]  # by photo, and by a lesion's number in that photo: its number in the view

    def change_rows(self) -> list[ChangeRow]:
        """Two photos that could not be matched have one row, which names no lesion."""
        rows = []
        for pair, reason, lesion_changes in self.photo_pairs:
            if reason:
                rows.append(pair.row(NOT_COMPARABLE, reason))
            rows += [change.row for change in lesion_changes]
        return rows + [change.row for change in self.overall]


@dataclass
class Tracking:
    courses: list[Course]  # of the lesions that the table names
    views: list[View]
    limits: Limits
    photos: dict[str, Pair]  # by name
    errors: list[str]
    notes: list[str]

    def _tally(self, rows: Iterable[ChangeRow]) -> dict[str, int]:
        found = Counter(row["change"] for row in rows)
        kinds = (NEW, NOT_SEEN, *SIZE_CHANGES) if self.views else SIZE_CHANGES
        return {change: found[change] for change in kinds}

    def all_courses(self) -> list[Course]:
        return [*self.courses, *(course for view in self.views for course in view.courses)]

    def change_rows(self) -> list[ChangeRow]:
        rows = [row for course in self.courses for row in course.changes]
        return rows + [row for view in self.views for row in view.change_rows()]

    def pair_counts(self) -> dict[str, int]:
        """The rows of changes.csv, by their change."""
        return self._tally(self.change_rows())

    def lesion_counts(self) -> dict[str, int]:
        """The lesions, by their largest change."""
        counts = self._tally(course.largest_change for course in self.all_courses() if course.changes)
        # The lesions of a photo that matches no other have no rows of their own.
        counts[NOT_COMPARABLE] += sum(not course.changes for view in self.views for course in view.courses)
        return counts

    def tables(self) -> dict[str, bytes]:
        sizes = []
        for course in self.all_courses():
            for visit in course.visits:
                sizes += [one.row() | {"compared": one is visit[0] and not one.doubt} for one in visit]
        return {
            CHANGES_FILE: table_bytes(changes.COLUMNS, self.change_rows()),
            SIZES_FILE: table_bytes(measurements.COLUMNS, sizes),
        }
