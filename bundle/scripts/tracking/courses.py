"""Follows each lesion of a dataset through its visits."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..datasets.find_dataset import find_dataset
from ..datasets.photo_names import some
from ..datasets.rows import Dataset, Pair
from ..datasets.tables import join_table
from ..errors import DermsegError
from ..imaging.scales import usual_scale
from ..predictions.given_scales import given_scales
from ..predictions.measuring import measure_pairs
from ..storage.csv_files import table_bytes
from . import changes, measurements
from .changes import Limits, changes_of, limits_from
from .measurements import NO_SCALE, Measurement, measurement_of
from .visit_table import DATE_COLUMNS, VISIT_COLUMNS, Sighting, own_table, read_visits

CHANGES_FILE, SIZES_FILE = "changes.csv", "sizes.csv"
WITHOUT_MASK = {
    "unusable": "the photo was marked unusable",
    "conflict": "two decisions on its mask disagree",
    "predicted": "nobody has reviewed its mask",
}


class Course(NamedTuple):
    """One lesion over time."""

    lesion_id: str
    visits: list[list[Measurement]]  # The first photo of each visit is the one that is compared.
    changes: list[dict[str, Any]]  # its rows of changes.csv


@dataclass
class Tracking:
    courses: list[Course]
    limits: Limits
    pairs: dict[str, Pair]  # by the photo's name
    errors: list[str]
    notes: list[str]

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(row["change"] for course in self.courses for row in course.changes)
        return {change: found[change] for change in changes.CHANGES}

    def tables(self) -> dict[str, bytes]:
        visits = (visit for course in self.courses for visit in course.visits)
        sizes = (one.row() | {"compared": one is visit[0] and not one.doubt} for visit in visits for one in visit)
        return {
            CHANGES_FILE: table_bytes(changes.COLUMNS, (row for course in self.courses for row in course.changes)),
            SIZES_FILE: table_bytes(measurements.COLUMNS, sizes),
        }


def planned(
    dataset: Dataset, table: Path | None, notes: list[str]
) -> tuple[dict[str, list[list[Sighting]]], list[Pair]]:
    """Each lesion's visits, and the photos to measure. A photo with no mask to use keeps its place among the visits."""
    photos = {row.name: row for row in (*dataset.unusable, *dataset.undecided, *dataset.pairs)}
    cells = {name: row.columns for name, row in photos.items()}
    listed = join_table(table, list(photos), notes, wanted=DATE_COLUMNS + VISIT_COLUMNS) if table else cells.items()
    rows = [(name, {**cells[name], **row}) for name, row in listed]
    lesions, cells = read_visits(rows), dict(rows)
    used = {one.image for visits in lesions.values() for visit in visits for one in visit}
    pairs = [replace(pair, columns=cells[pair.name]) for pair in dataset.pairs if pair.name in used]
    if not pairs:
        raise DermsegError("no photo with a mask has both a lesion_id and a date or visit number in the table")
    if others := [pair.name for pair in dataset.pairs if pair.name not in used]:
        notes.append(f"Left out {len(others)} photos that have no lesion_id, or no date or visit: {some(others)}")
    return lesions, pairs


def track(
    data: Path,
    table: Path | None = None,
    scale: float | Path | None = None,
    ruler_mm: float | None = None,
    include_predicted: bool = False,
    label: str | None = None,
    threads: int | None = None,
) -> Tracking:
    dataset = find_dataset(data, include_predicted, label)
    if not dataset.pairs:
        raise DermsegError("\n  ".join(dataset.problems))
    notes = [*dataset.notes, *dataset.warnings]
    lesions, pairs = planned(dataset, table or own_table(data, (row.columns for row in dataset.rows)), notes)
    root = data if data.is_dir() else data.parent
    results, errors = measure_pairs(pairs, given_scales(pairs, scale, notes), ruler_mm, root, threads)
    rows = {pair.name: result for pair, result in zip(pairs, results, strict=True)}
    usual = usual_scale(result[0][0].get("mm_per_pixel") for result in results)
    standings = {row.name: row.standing or "" for row in (*dataset.unusable, *dataset.undecided)}
    sightings = Counter(one.image for visits in lesions.values() for visit in visits for one in visit)

    def measured(one: Sighting) -> Measurement:
        if one.image not in rows:
            return Measurement(one, {}, WITHOUT_MASK[standings[one.image]])
        return measurement_of(one, rows[one.image], sightings[one.image] > 1, usual)

    series = {
        lesion_id: [sorted(map(measured, visit), key=lambda one: bool(one.doubt)) for visit in visits]
        for lesion_id, visits in lesions.items()
    }
    limits = limits_from(visit for visits in series.values() for visit in visits)
    courses = [
        Course(lesion_id, visits, list(changes_of([visit[0] for visit in visits], limits)))
        for lesion_id, visits in series.items()
    ]
    if single := [course.lesion_id for course in courses if not course.changes]:
        notes.append(f"{len(single)} lesions have only one visit: {some(single)}")
    unscaled = {one.sighting.image for c in courses for visit in c.visits for one in visit if NO_SCALE in one.doubt}
    if unscaled:
        way_out = "Draw one" if ruler_mm else "Give --ruler or --mm-per-pixel, or draw one"
        notes.append(f"{len(unscaled)} of {len(pairs)} photos have no scale. {way_out} in `dermseg review`")
    return Tracking(courses, limits, {pair.name: pair for pair in pairs}, [*dataset.problems, *errors], notes)
