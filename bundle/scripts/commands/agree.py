"""The work of `dermseg agree`: reads the readers' masks, and writes the results and the majority masks."""

import os
import sys
from argparse import Namespace
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import cv2

from ..datasets.columns import PHOTO_TRAIL, Headings
from ..datasets.layouts import KIND_WORDS
from ..datasets.mask_checks import MaskChecks
from ..datasets.photo_names import first_few, parts_of, some
from ..datasets.rows import DatasetRow
from ..datasets.tables import user_columns
from ..errors import DermsegError, attempting
from ..formats.encoding import mask_file, mask_name
from ..formats.picture_formats import is_dicom, is_nifti, stem_of
from ..imaging.outline import Region
from ..parallel import in_order, with_progress
from ..predictions.given_scales import given_scales, scale_for
from ..predictions.measuring import lesions_in
from ..predictions.output_names import unique_stems
from ..reports.agreement_report import TABLES, agreement_files, agreement_text
from ..reports.pages import PAGE
from ..reports.provenance import PROVENANCE_FILE, json_bytes, record_of, shown_path
from ..scoring.added_columns import with_photos, with_user_table
from ..scoring.agreement import MOSTLY_UNUSABLE, NO_SHARED_SPOT, Agreement, Compared, compare
from ..scoring.gallery import small_photo
from ..scoring.photo_scores import Row
from ..scoring.readers import ReadPhoto, find_readers, shared_photos
from ..storage.csv_files import table_bytes
from ..storage.pending_results import PendingResults
from ..study.own_files import OwnFiles, result_folder
from ..study.photo_identity import Trails
from ..wording import counted

MAJORITY = "majority"
MAJORITY_LIST = f"{MAJORITY}.csv"
WRITTEN_AT_ONCE = 200  # masks


@dataclass(frozen=True)
class AgreeOptions:
    masks: Sequence[Path]
    photos: Path | None = None
    table: Path | None = None  # of patients, and of columns that the majority's list takes over
    label: str | None = None
    mm_per_pixel: float | Path | None = None
    headings: Headings = field(default_factory=dict)  # of --column


def path_from(folder: Path, photo: Path) -> str:
    try:
        return Path(os.path.relpath(photo.resolve(), folder.resolve())).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return str(photo)


def photo_cells(row: DatasetRow, output: Path, trails: Trails, shown: Collection[str]) -> dict[str, str]:
    """Where the photo is. A folder may be named after a patient, so a path with a new name in it becomes a trail.

    `shown` are the names of the folders that the results hold anyway.
    """
    if not row.image:
        return {"image": row.name}
    path = path_from(output, row.image)
    known = {*shown, *parts_of(row.name)}
    if all(name in known or name.casefold() in KIND_WORDS for name in parts_of(path)[:-1]):
        return {"image": path}
    return {"image": row.name, PHOTO_TRAIL: trails.to(str(row.image.parent))}


def majority_list(masks: dict[str, DatasetRow], photos: Sequence[Row], options: AgreeOptions, output: Path) -> bytes:
    """Joins the majority masks to their photos, scales and tables' rows, which makes them a dataset."""
    scales = {photo["image"]: photo.get("mm_per_pixel") for photo in photos}
    typed = filter(None, (*options.masks, options.photos))
    shown = {name for path in typed for name in parts_of(shown_path(path))}
    trails = Trails(output)
    rows = []
    for mask, row in masks.items():
        ours = {"mask": mask, "split": row.split, "mm_per_pixel": scales[row.name], PHOTO_TRAIL: None}
        rows.append({**row.columns, **ours, **photo_cells(row, output, trails, shown)})
    filled = [column for column in ("split", "mm_per_pixel", PHOTO_TRAIL) if any(row[column] for row in rows)]
    carried = [column for column in user_columns(masks.values()) if not holds_paths(column, rows)]
    return table_bytes(list(dict.fromkeys(["image", "mask", *filled, *carried])), rows)


def holds_paths(column: str, rows: Sequence[Row]) -> bool:
    """Whether a column of the user's table names pictures by their paths, which the majority does not need."""
    cells = (str(row.get(column) or "") for row in rows)
    return any(len(parts_of(cell)) > 1 and stem_of(cell) != cell for cell in cells)


def readers_scales(rows: Mapping[str, DatasetRow], photo: Path | None, given: float | None) -> dict[str, float]:
    """By reader, or empty. `given` is only for masks without a scale, since readers may differ in their scales too."""
    spacing = None
    lacks_a_scale = not given and not all(row.mm_per_pixel for row in rows.values())
    if photo and lacks_a_scale and (is_dicom(photo) or is_nifti(photo)):
        small = small_photo(photo)
        spacing = None if isinstance(small, str) else small.spacing
    scales = {}
    for reader, row in rows.items():
        scale = scale_for(row, None, spacing)
        if not scale or scale.source == "file":
            scale = scale_for(row, given, spacing)
        if scale:
            scales[reader] = scale.mm_per_pixel
    if not scales:
        return {}
    return {reader: scales.get(reader, median(scales.values())) for reader in rows}


def compare_all(
    photos: list[ReadPhoto], scales: Sequence[float | None], majorities: PendingResults[bytes]
) -> tuple[list[Compared], list[str]]:
    """A photo with an unreadable or clearly wrong mask, such as a flipped one, is left out with an error."""
    headers = MaskChecks(needs_photos=False)
    checks = {reader: MaskChecks(needs_photos=False) for photo in photos for reader in photo.readings}

    def compare_photo(at: int) -> Compared:
        photo = photos[at]
        shape, orientation = headers.header(photo.row)
        masks = photo.masks(shape)
        # A mask that fits the next reader's is not flipped, which saves decoding the photo.
        drawn = list(masks.values())
        next_masks = drawn[1:] + drawn[:1]
        for (reader, mask), next_mask in zip(masks.items(), next_masks, strict=True):
            row = photo.readings[reader]
            # A person who decided that there is no lesion has not forgotten to label the photo.
            if row and mask.shape == shape and (not row.standing or mask.any()):
                row = replace(row, name=photo.row.name, image=photo.row.image, columns=photo.row.columns)
                checks[reader].look(row, [mask], None, next_mask if orientation == 1 else None)
        rows = {reader: row for reader, row in photo.readings.items() if row}
        lesions = {reader: lesions_in(row, Region.of(masks[reader])) for reader, row in rows.items()}
        compared, majority = compare(photo, masks, lesions, readers_scales(rows, photo.row.image, scales[at]))
        if isinstance(majority, str):
            compared.photo["no_majority"] = majority
        else:
            majorities[photo.row.name] = mask_file(majority, photo.row.image or Path())
        return compared

    results = list(with_progress(in_order(attempting(compare_photo), range(len(photos))), len(photos), "comparing"))
    judged = {reader: check.judged() for reader, check in checks.items()}
    errors = [str(result) for result in results if isinstance(result, DermsegError)]
    errors += [f"{reader}: {error}" for reader, found in judged.items() for error in found.errors]

    def is_wrong(reading: Row) -> bool:
        """An empty mask is the answer "no lesion", which counts even if the model doubts it."""
        return reading["image"] in judged[reading["reader"]].wrong and not reading.get("no_lesion")

    readable = [result for result in results if isinstance(result, Compared)]
    return [one for one in readable if not any(map(is_wrong, one.readings))], errors


def majority_files(rows: Sequence[DatasetRow]) -> dict[str, DatasetRow]:
    """The photo of each majority mask, by the mask's path in the output folder."""
    stems = unique_stems([row.name for row in rows])
    return {f"{MAJORITY}/{mask_name(stem, row.image or Path())}": row for stem, row in zip(stems, rows, strict=True)}


def write_all(
    folder: OwnFiles, masks: dict[str, DatasetRow], majorities: PendingResults[bytes], files: dict[str, bytes]
) -> None:
    folder.check_free(*masks, *files)
    names = list(masks)
    for start in range(0, len(names), WRITTEN_AT_ONCE):
        folder.write({name: majorities[masks[name].name] for name in names[start : start + WRITTEN_AT_ONCE]})
    folder.write(files)
    folder.remove_earlier()


def with_user_tables(photos: list[ReadPhoto], options: AgreeOptions, notes: list[str]) -> list[ReadPhoto]:
    rows = with_user_table([photo.row for photo in photos], options.table, options.headings, notes)
    rows = with_photos(rows, options.photos, notes)
    return [photo._replace(row=row) for photo, row in zip(photos, rows, strict=True)]


def agree(options: AgreeOptions, output: Path) -> tuple[Agreement, list[str]]:
    """Also gives the errors of the photos that are left out."""
    study = find_readers(options.masks, options.label, headings=options.headings)
    notes = study.notes
    photos = with_user_tables(shared_photos(study), options, notes)
    scales = given_scales([photo.row for photo in photos], options.mm_per_pixel, notes)
    always_written = (*TABLES, MAJORITY_LIST, PROVENANCE_FILE, PAGE)
    with result_folder(output, "agree", always_written) as folder, closing(PendingResults[bytes](output)) as majorities:
        compared, errors = compare_all(photos, scales, majorities)
        if not any(one.pairs for one in compared):
            raise DermsegError("\n  ".join(["no photo has two masks that can be used:", *first_few(errors)]))
        kept = {one.photo["image"] for one in compared}
        failed = [photo.row.name for photo in photos if photo.row.name not in kept]
        if failed:
            notes.append(f"Left out {counted(len(failed), 'photo')} with a mask that cannot be used: {some(failed)}")
        photos = [photo for photo in photos if photo.row.name in kept]
        for reason in (MOSTLY_UNUSABLE, NO_SHARED_SPOT):
            lacking = [one.photo["image"] for one in compared if one.photo.get("no_majority") == reason]
            if lacking:
                count = counted(len(lacking), "photo has", "photos have")
                notes.append(f"{count} no majority mask, because {reason}: {some(lacking)}")
        masks = majority_files([photo.row for photo in photos if photo.row.name in majorities])

        agreement = Agreement(study.readers, compared, notes)
        record = record_of("agree", vars(options), [], notes, {photo.row.name: photo.row.split for photo in photos})
        files = {MAJORITY_LIST: majority_list(masks, agreement.photos, options, output)}
        files[PROVENANCE_FILE] = json_bytes(record)
        files |= agreement_files(agreement, photos, {"Masks": ", ".join(map(shown_path, options.masks))})
        write_all(folder, masks, majorities, files)
    return agreement, errors


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each photo has its own thread already.
    options = AgreeOptions(call.masks, call.photos, call.table, call.label, call.mm_per_pixel, call.column)
    agreement, errors = agree(options, call.output)
    for error in first_few(errors):
        print(f"error: {error}", file=sys.stderr)
    for note in agreement.notes:
        print(f"note: {note}", file=sys.stderr)
    print(agreement_text(agreement), f"See {call.output / PAGE}", sep="\n")
    return 1 if errors else 0
