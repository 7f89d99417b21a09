"""The work of `dermseg track`: measures each lesion at each visit, and says which have changed."""

import math
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2

from ..datasets.columns import SCALE_COLUMNS, Headings
from ..datasets.find_dataset import find_dataset
from ..datasets.photo_names import some
from ..datasets.rows import Dataset, Pair
from ..errors import DermsegError
from ..imaging.scales import usual_scale
from ..inference.photo_outputs import Row
from ..maps.comparing import NOT_COMPARABLE
from ..parallel import in_order
from ..predictions.given_scales import given_scales, scale_for, scale_in
from ..predictions.measuring import measure_pairs
from ..reports.changes_report import changes_report, error_sentence
from ..reports.pages import PAGE
from ..reports.provenance import json_bytes
from ..study.own_files import result_folder
from ..tracking.changes import SUCCESSIVE, compared, pairs_of
from ..tracking.error_limits import DEFAULT, FAR, Limits, differs_by_over, limits_from, log_sizes
from ..tracking.lesion_number_check import number_doubts
from ..tracking.measurements import NO_SCALE, Measurement, measurement_of, why_no_lesion
from ..tracking.tracking_results import CHANGES_FILE, SIZES_FILE, Course, Tracking, View
from ..tracking.view_matching import follow_view
from ..tracking.visit_columns import VisitTable, visit_table, without_synonyms
from ..tracking.visit_order import Sighting, read_visits
from ..wording import counted

SUMMARY_FILE = "summary.json"
WITHOUT_MASK = {
    "unusable": "the photo was marked unusable",
    "conflict": "two decisions on its mask disagree",
    "predicted": "nobody has reviewed its mask",
}
NOT_ONE_VISIT = "another photo of this visit gives a very different size"

Visits = list[list[Measurement]]


@dataclass(frozen=True)
class TrackOptions:
    data: Path
    table: Path | None = None
    headings: Headings = field(default_factory=dict)  # of --column
    mm_per_pixel: float | Path | None = None
    ruler_mm: float | None = None
    include_predicted: bool = False
    label: str | None = None
    threads: int | None = None


def scales_in(table: VisitTable) -> dict[str, float]:
    """By photo. A photo with several lesions has several rows, and any of them may give its scale."""
    source = " or ".join(file.name for file in table.files)
    scales: dict[str, float] = {}
    for row in table.rows:
        scale = scale_in(row.cells, source, row.image)
        if scale and scales.setdefault(row.image, scale) != scale:
            raise DermsegError(f"{source}: gives {row.image} two values of mm_per_pixel; keep one")
    return scales


def photos_to_measure(
    dataset: Dataset, table: VisitTable, sightings: Sequence[Sighting], notes: list[str]
) -> list[Pair]:
    """Those that the table gives a visit, each with the table's scale if it has one."""
    used = {one.image for one in sightings}
    scales = scales_in(table)
    photos = []
    for photo in dataset.pairs:
        if photo.name in used:
            cells = {column: cell for column, cell in photo.columns.items() if column not in SCALE_COLUMNS}
            photos.append(replace(photo, columns=cells | {"mm_per_pixel": str(scales.get(photo.name, ""))}))
    if not photos:
        raise DermsegError("no photo with a mask has both an id and a date or visit number in the table")
    others = [photo.name for photo in dataset.pairs if photo.name not in used]
    if others:
        count = counted(len(others), "photo")
        notes.append(f"Left out {count} for which the table gives no id, or no date or visit: {some(others)}")
    return photos


def note_replaced_scales(photos: Sequence[Pair], given: Sequence[float | None], notes: list[str]) -> None:
    """For --mm-per-pixel, which acts on every photo. Visits from different distances then look like a change."""
    replaced = []
    for photo, scale in zip(photos, given, strict=True):
        own = scale_for(photo, scale_in(photo.columns, "the table", photo.name))
        used = scale_for(photo, scale)
        if own and used and not math.isclose(own.mm_per_pixel, used.mm_per_pixel, rel_tol=0.01):
            replaced.append(photo.name)
    if replaced:
        notes.append(f"`--mm-per-pixel` replaced the scale of {counted(len(replaced), 'photo')}: {some(replaced)}")


class MeasuredPhotos:
    """The rows of each photo's lesions, for each annotator."""

    def __init__(self, dataset: Dataset, rows: Mapping[str, list[list[Row]]], sightings: Sequence[Sighting]) -> None:
        self.rows = rows
        self._usual_scale = usual_scale(own[0][0].get("mm_per_pixel") for own in rows.values())
        self._standings = {row.name: row.standing or "" for row in (*dataset.unusable, *dataset.undecided)}
        self._table_rows = Counter(one.image for one in sightings)

    def measurement(self, sighting: Sighting) -> Measurement:
        image = sighting.image
        if image not in self.rows:
            return Measurement(sighting, {}, WITHOUT_MASK[self._standings[image]])
        return measurement_of(sighting, self.rows[image], self._table_rows[image] > 1, self._usual_scale)

    def whole_photo(self, sighting: Sighting) -> Measurement:
        """For a view, which needs no scale. Of several annotators' masks, the first counts."""
        rows = self.rows.get(sighting.image, [[]])[0]
        if not rows or why_no_lesion(rows):
            return self.measurement(sighting)
        return Measurement(sighting, {}, "", rows)

    def view_series(self, visits: Sequence[Sequence[Sighting]]) -> list[Measurement]:
        """Of each visit's photos without a doubt, the one with the most lesions. The others may be close-ups."""
        photos = [map(self.whole_photo, visit) for visit in visits]
        return [max(own, key=lambda one: (not one.doubt, len(one.photo_rows))) for own in photos]

    def visit(self, sightings: Sequence[Sighting]) -> list[Measurement]:
        """A photo without a doubt comes first."""
        return sorted(map(self.measurement, sightings), key=lambda one: bool(one.doubt))


def photo_names(visit: Sequence[Measurement]) -> str:
    return " and ".join(one.sighting.image for one in visit if not one.doubt)


def limits_from_repeats(lesions: Mapping[str, Visits], notes: list[str]) -> Limits:
    """A visit whose photos differ by far too much is left out, and its photos get a doubt."""
    visits = [visit for own in lesions.values() for visit in own if len(visit) > 1]
    far = [visit for visit in visits if differs_by_over(FAR, visit)]
    if far:
        notes.append(
            f"Left out {counted(len(far), 'visit')} whose photos differ far too much in size to be repeats. "
            f"Check their dates, ids, scales and outlines: {some(map(photo_names, far), 20)}"
        )
    for visit in far:
        visit[:] = [one._replace(doubt=one.doubt or NOT_ONE_VISIT) for one in visit]
    poor = [visit for visit in visits if differs_by_over(DEFAULT, visit)]
    if poor:
        notes.append(
            "These repeats differ by more than the default error, and so raise it for every lesion. "
            f"Check that they are from one visit: {some(map(photo_names, poor), 20)}"
        )
    return limits_from(map(log_sizes, visits))


def courses_of(
    lesions: Mapping[str, Visits], limits: Limits, photos: Mapping[str, Pair], threads: int | None
) -> list[Course]:
    courses = {lesion_id: Course(lesion_id, visits) for lesion_id, visits in lesions.items()}
    pairs = [pair for visits in lesions.values() for pair in pairs_of([visit[0] for visit in visits])]
    for pair, doubt in zip(pairs, number_doubts(pairs, photos, threads), strict=True):
        row = pair.row(NOT_COMPARABLE, doubt) if doubt else compared(pair, limits)
        course = courses[row["lesion_id"]]
        course.changes.append(row)
        if doubt:
            course.doubted_photos.update((row["image_before"], row["image_after"]))
    return list(courses.values())


def notes_on(courses: Sequence[Course]) -> list[str]:
    notes = []
    single = [course.lesion_id for course in courses if not course.changes]
    if single:
        notes.append(f"{counted(len(single), 'lesion has', 'lesions have')} only one visit: {some(single)}")
    measurements = [one for course in courses for visit in course.visits for one in visit]
    unscaled = dict.fromkeys(one.sighting.image for one in measurements if NO_SCALE in one.doubt)
    if unscaled:
        # --mm-per-pixel and --ruler act on every photo, and would replace the scales that the others have.
        is_any_scaled = any(one.measures.get("mm_per_pixel") for one in measurements)
        way_out = "give `--ruler` or `--mm-per-pixel`"
        if is_any_scaled:
            way_out = "fill a column `mm_per_pixel` for these photos only"
        count = counted(len(unscaled), "photo has", "photos have")
        notes.append(f"{count} no scale: {some(unscaled)}. Draw one in `dermseg review`, or {way_out}")
    return notes


def notes_on_views(views: Sequence[View], listed: Mapping[str, list[list[Sighting]]]) -> list[str]:
    notes = []
    single = [view.view_id for view in views if not view.photo_pairs]
    if single:
        notes.append(f"{counted(len(single), 'view has', 'views have')} only one visit: {some(single)}")
    visits = [visit for own in listed.values() for visit in own]
    repeated = [" and ".join(one.image for one in visit) for visit in visits if len(visit) > 1]
    if repeated:
        notes.append(
            f"Of several photos of one view and visit, only the one with the most lesions counts: {some(repeated)}. "
            "If they show different people or parts of the body, give each its own view_id"
        )
    successive = [one for view in views for one in view.photo_pairs if one.pair.kind == SUCCESSIVE]
    failed = [
        f"{one.pair.before.sighting.image} with {one.pair.after.sighting.image}" for one in successive if one.reason
    ]
    if failed:
        notes.append(f"{counted(len(failed), 'pair')} of photos could not be matched: {some(failed)}")
    return notes


def track(options: TrackOptions) -> Tracking:
    headings = without_synonyms(options.headings)
    dataset = find_dataset(options.data, options.include_predicted, options.label, headings=headings)
    if not dataset.pairs:
        raise DermsegError("\n  ".join(dataset.problems))
    notes = [*dataset.notes, *dataset.warnings]
    table = visit_table(dataset, options.table, headings, notes)
    if table.files == [options.table] and dataset.tables:
        notes.remove(dataset.tables_note)  # They gave nothing that the named table does not have.
    listed = read_visits(table, headings)
    sightings = listed.sightings()

    photos = photos_to_measure(dataset, table, sightings, notes)
    scales = given_scales(photos, options.mm_per_pixel, notes)
    if options.mm_per_pixel:
        note_replaced_scales(photos, scales, notes)
    root = options.data if options.data.is_dir() else options.data.parent
    rows, errors = measure_pairs(photos, scales, options.ruler_mm, root, options.threads)
    by_name = {photo.name: photo for photo in photos}
    measured = MeasuredPhotos(dataset, dict(zip(by_name, rows, strict=True)), sightings)

    lesions = {lesion_id: list(map(measured.visit, visits)) for lesion_id, visits in listed.lesions.items()}
    limits = limits_from_repeats(lesions, notes)
    courses = courses_of(lesions, limits, by_name, options.threads)

    def follow(view_id: str) -> View:
        return follow_view(view_id, measured.view_series(listed.views[view_id]), by_name)

    views = list(in_order(follow, listed.views, options.threads))
    notes += [*notes_on(courses), *notes_on_views(views, listed.views)]
    return Tracking(courses, views, limits, by_name, [*dataset.problems, *errors], notes)


def summary_of(tracking: Tracking) -> dict[str, object]:
    limits = tracking.limits
    return {
        "lesions": len(tracking.all_courses()),
        "photos": len(tracking.photos),
        "changes": tracking.pair_counts(),
        "lesions_by_largest_change": tracking.lesion_counts(),
        "error": {
            "diameter_ratio": round(limits.diameter, 4),
            "area_ratio": round(limits.area, 4),
            "repeats": limits.repeats,
        },
        "notes": tracking.notes,
    }


def tally_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {change}" for change, count in counts.items())


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each photo has its own thread already.
    options = TrackOptions(
        data=call.data,
        table=call.table,
        headings=call.column,
        mm_per_pixel=call.mm_per_pixel,
        ruler_mm=call.ruler,
        include_predicted=call.include_predicted,
        label=call.label,
        threads=call.threads,
    )
    with result_folder(call.output, "track", [CHANGES_FILE, SIZES_FILE, SUMMARY_FILE, PAGE]) as files:
        tracking = track(options)
        report = changes_report(tracking, call.data.resolve().name, call.threads)
        files.write({**tracking.tables(), SUMMARY_FILE: json_bytes(summary_of(tracking)), PAGE: report})
    for message in tracking.errors:
        print(f"error: {message}", file=sys.stderr)
    lesions = counted(len(tracking.all_courses()), "lesion")
    lines = [
        f"{lesions} in {counted(len(tracking.photos), 'photo')}. See {call.output / PAGE}",
        f"Lesions, by their largest change: {tally_text(tracking.lesion_counts())}",
        f"Pairs of visits: {tally_text(tracking.pair_counts())}",
    ]
    if tracking.courses:
        lines.append(f"Error of measurement: {error_sentence(tracking.limits)}")
    print("\n  ".join([*lines, *tracking.notes]))
    return 1 if tracking.errors else 0
