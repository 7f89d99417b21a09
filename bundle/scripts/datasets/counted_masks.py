"""Decides which of the masks that were found count. No other module does.

- Of the masks that dermseg wrote, only those count that a person has accepted or corrected.
- A mask does not count if it only repeats a better one of its photo, or was a step on the way to it.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import DermsegError
from ..storage.csv_files import read_table
from ..study.own_files import LESION_TABLE, RECORD, has_record
from ..wording import counted
from .candidates import FoundMask, Request
from .folder_contents import File
from .pairing import Pairing
from .photo_names import first_few, some
from .rows import Dataset, DatasetRow, file_of

UNDECIDED = ("predicted", "conflict")
# The standings of masks that do not count, each with the note that says so.
WHY_LEFT_OUT = {
    "predicted": "{masks} in {place} that {are} unreviewed. Accept or correct predictions in `dermseg review`{way_out}",
    "conflict": "{masks} in {place} with two decisions that disagree. Choose one in `dermseg review`",
    "unusable": "{photos} in {place} that {are} marked unusable",
}


def masks_that_count(pairing: Pairing, request: Request) -> dict[int, list[FoundMask]]:
    """By the photo's number. The dataset gets a note or an error for each kind of mask that is left out."""
    drop_exported_copies(pairing)
    drop_settled_masks(pairing)
    drop_outlines_beside_pictures(pairing)

    dataset = pairing.dataset
    photos: list[tuple[int | None, list[FoundMask]]] = list(pairing.masks.items())
    photos += [(None, [mask]) for mask in pairing.orphans if mask.stored]  # Their photos cannot be found.
    takes_predicted = request.include_predicted
    if takes_predicted is None:
        takes_predicted = all(mask.standing in WHY_LEFT_OUT for _, masks in photos for mask in masks)

    kept = {}
    left_out = []
    lost_photos = []
    for number, masks in photos:
        usable = [mask for mask in masks if mask.standing not in WHY_LEFT_OUT]
        if not usable and takes_predicted:
            usable = [mask for mask in masks if mask.standing == "predicted"][:1]
        for mask in masks:
            if mask.standing and mask not in usable:
                left_out.append(mask)
                rows = dataset.undecided if mask.standing in UNDECIDED else dataset.unusable
                rows.append(row_of_left_out(mask, number, pairing))
        problems = [
            f"{mask.source}: {mask.stored.problem}"
            for mask in usable
            if mask.stored and (number is None or (mask.stored.changed and request.as_truth))
        ]
        lost_photos += problems
        if usable and not problems and number is not None:
            kept[number] = usable
    note_left_out(left_out, request, dataset)
    dataset.problems += first_few(lost_photos)
    return kept


def row_of_left_out(mask: FoundMask, number: int | None, pairing: Pairing) -> DatasetRow:
    name = mask.name if number is None else pairing.names[number]
    photo = None if number is None else pairing.paths[number]
    return DatasetRow(name, photo, mask.source, annotators=("/".join(mask.annotator_hints),), stored=(mask.stored,))


def note_left_out(masks: Sequence[FoundMask], request: Request, dataset: Dataset) -> None:
    has_option = request.needs_photos and not request.include_predicted
    way_out = ", or take them as they are with --include-predicted" if has_option else ""
    for standing, reason in WHY_LEFT_OUT.items():
        places = Counter(place_to_show(mask) for mask in masks if mask.standing == standing)
        for place, count in places.items():
            words = {"masks": counted(count, "mask"), "photos": counted(count, "photo")}
            sentence = reason.format(**words, are="is" if count == 1 else "are", place=place, way_out=way_out)
            dataset.notes.append(f"Left out {sentence}")


def place_to_show(mask: FoundMask) -> str:
    """Notes go into reports, which hold no whole paths."""
    if not mask.stored:
        return "an export"
    folder = os.path.abspath(file_of(mask.source).parent).partition(RECORD)[0]
    return f"{Path(folder).name}/"


def drop_exported_copies(pairing: Pairing) -> None:
    """An export inside its own dataset repeats that dataset's masks. It also repeats its splits, or made some up."""
    exported = pairing.files.exported
    repeating_exports: set[str] = set()
    for number, masks in pairing.masks.items():
        originals = [mask for mask in masks if not mask.is_export]
        if len(masks) > 1 and originals and pairing.paths[number] not in exported:
            written = (exported.get(file_of(mask.source)) for mask in masks)
            repeating_exports.update(file.key for file in written if file)
            pairing.masks[number] = originals
    repeats = {path for path, file in exported.items() if file and file.key in repeating_exports}
    if repeats:
        pairing.files.tables = [table for table in pairing.files.tables if table.path not in repeats]


def settles(mask: FoundMask) -> bool:
    """Whether it is a person's decision between several readers' masks."""
    if not mask.stored or mask.standing in UNDECIDED:
        return False
    return mask.stored.settles


def drop_settled_masks(pairing: Pairing) -> None:
    """A decision in `review --from` replaces the masks that it started from."""
    replaced = 0
    for number, masks in pairing.masks.items():
        if any(mask.stored and mask.stored.from_others and mask.standing not in UNDECIDED for mask in masks):
            decided = list(filter(settles, masks)) or [mask for mask in masks if mask.stored]
            replaced += len(masks) - len(decided)
            pairing.masks[number] = decided
    if replaced:
        pairing.dataset.notes.append(
            f"Left out {counted(replaced, 'mask')} that a decision in `dermseg review --from` replaces"
        )


def drop_outlines_beside_pictures(pairing: Pairing) -> None:
    """Annotation tools often save each mask twice: as polygons, and as a picture."""
    outlines = []
    for number, masks in pairing.masks.items():
        if len(masks) > 1 and any(mask.is_picture for mask in masks):
            outlines += [mask.shown_as for mask in masks if not (mask.is_picture or mask.stored)]
            pairing.masks[number] = [mask for mask in masks if mask.is_picture or mask.stored]
    if outlines:
        note = f"Left out {len(outlines)} outlines of photos that also have a mask as a picture"
        pairing.dataset.notes.append(f"{note}: {some(outlines, 3)}")


def lost_records(tables: Sequence[File]) -> Iterator[str]:
    """An error for each output folder that was copied without its record, and so looks like a person's masks."""
    for table in tables:
        if table.name != LESION_TABLE or has_record(os.listdir(table.path.parent)):
            continue
        try:
            rows = read_table(table.path, ["model"])
        except DermsegError:  # Its faults are told where it is read as a table.
            continue
        unreviewed = (row for row in rows if row["model"] and row.get("decision") not in ("accepted", "corrected"))
        masks = {table.path.parent / row.get("mask", "") for row in unreviewed}
        count = sum(mask.is_file() for mask in masks)
        if count:
            yield (
                f"{table.path}: lists {count} unreviewed or unusable predictions, but the folder's record is gone "
                f"({RECORD}/, or hidden .dermseg files). Copy that too, or take the masks as they are with "
                "--include-predicted"
            )
