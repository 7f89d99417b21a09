"""The course of each lesion over its visits, and the tables that hold them all."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..datasets.rows import Pair
from ..storage.csv_files import table_bytes
from . import changes, measurements
from .changes import LARGER, NOT_COMPARABLE, SIZE_CHANGES, SMALLER, SUCCESSIVE, ChangeRow
from .error_limits import Limits
from .measurements import Measurement

CHANGES_FILE, SIZES_FILE = "changes.csv", "sizes.csv"


def importance(row: ChangeRow) -> tuple[int, float]:
    """Higher for a change that a reader should see first."""
    if row["change"] == NOT_COMPARABLE:
        return 0, 0
    move = abs(math.log(max(row["area_ratio"], 1e-3)))
    return 2 if row["change"] in (LARGER, SMALLER) else 1, move


class Course(NamedTuple):
    """One lesion over time."""

    lesion_id: str
    visits: list[list[Measurement]]  # The first photo of each visit is the one that is compared.
    changes: list[ChangeRow]

    @property
    def largest_change(self) -> ChangeRow:
        return max(reversed(self.changes), key=importance)

    @property
    def latest_change(self) -> ChangeRow:
        return [row for row in self.changes if row["pair"] == SUCCESSIVE][-1]


@dataclass
class Tracking:
    courses: list[Course]
    limits: Limits
    photos: dict[str, Pair]  # by name
    errors: list[str]
    notes: list[str]

    def _tally(self, rows: Iterable[ChangeRow]) -> dict[str, int]:
        found = Counter(row["change"] for row in rows)
        return {change: found[change] for change in SIZE_CHANGES}

    def change_rows(self) -> list[ChangeRow]:
        return [row for course in self.courses for row in course.changes]

    def pair_counts(self) -> dict[str, int]:
        """The rows of changes.csv, by their change."""
        return self._tally(self.change_rows())

    def lesion_counts(self) -> dict[str, int]:
        """The lesions, by their largest change."""
        return self._tally(course.largest_change for course in self.courses if course.changes)

    def tables(self) -> dict[str, bytes]:
        sizes = []
        for course in self.courses:
            for visit in course.visits:
                sizes += [one.row() | {"compared": one is visit[0] and not one.doubt} for one in visit]
        return {
            CHANGES_FILE: table_bytes(changes.COLUMNS, self.change_rows()),
            SIZES_FILE: table_bytes(measurements.COLUMNS, sizes),
        }
