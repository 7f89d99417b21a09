"""Any dataset as one list of rows: a folder, an output folder, a polygon file, a CSV list or a MONAI datalist."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..formats.annotations import read_annotations
from ..formats.picture_formats import is_picture
from ..study.stored_masks import is_output_folder
from .annotators import name_annotators, several_masks, with_parts_joined
from .candidates import FoundFiles, FoundMask, Request
from .class_choice import ClassChoice
from .columns import SCALE_COLUMNS, Cells, Headings, group_of
from .counted_masks import masks_that_count
from .from_folder import lost_records, read_folder, read_polygon_file
from .from_list import read_list
from .groups import describe_groups, group_errors, with_groups_joined
from .pairing import Pairing
from .photo_names import NameIndex, first_few, parts_of, place_of, some
from .row_matching import with_photos_from
from .rows import Dataset, DatasetRow, Pair
from .tables.discovery import DatasetTables
from .tables.photo_rows import merged

__all__ = ["Dataset", "Pair", "find_dataset", "find_masks", "find_pairs"]

SPLIT_RANKS = (None, "train", "validation", "test")


def find_dataset(
    data: Path, include_predicted: bool = False, label: str | None = None, headings: Headings | None = None
) -> Dataset:
    """Every row has its photo. `include_predicted` takes unreviewed masks too, and `label` chooses the class."""
    return read_dataset(data, Request(include_predicted, label, needs_photos=True, headings=headings or {}))


def find_pairs(data: Path, include_predicted: bool = False, label: str | None = None) -> tuple[list[Pair], list[str]]:
    """The pairs, and a line for each file that has no place in one."""
    dataset = find_dataset(data, include_predicted, label)
    return dataset.pairs, dataset.problems


def find_masks(
    data: Path,
    include_predicted: bool | None = False,
    label: str | None = None,
    photos: Path | None = None,
    beside: Sequence[str] | None = None,
    as_truth: bool = True,
    headings: Headings | None = None,
) -> Dataset:
    """As `find_dataset`, but a mask needs no photo. `photos` is a folder in which to look for those that are missing.

    With `include_predicted` None, unreviewed masks count only if there are no others. `beside` are the names that the
    rows will be matched to; a folder that is not among them may be an annotator's. Without `as_truth`, the masks are
    to be scored: their tables are not read, and some photos may lack one.
    """
    dataset = read_dataset(data, Request(include_predicted, label, False, beside, as_truth, headings or {}))
    if photos:
        dataset.rows = with_photos_from(photos, dataset.rows)
    return dataset


def finds_in(data: Path, request: Request, dataset: Dataset) -> FoundFiles:
    if data.is_dir():
        finds = read_folder(data, dataset, request.needs_photos)
        if not finds.masks and (table := data / "majority.csv").is_file():  # `agree` wrote this folder.
            finds = read_list(table, dataset, request.headings)
    elif (drawings := read_annotations(data)) is not None:
        finds = read_polygon_file(data, drawings, dataset, looks_around=request.as_truth)
    else:
        finds = read_list(data, dataset, request.headings)
    if not request.as_truth:  # An output folder's own masks are meant, and not the user's that lie beside them.
        return FoundFiles(
            [mask for mask in finds.masks if mask.stored] or finds.masks, finds.photos, unread=finds.unread
        )
    if not request.include_predicted:
        dataset.problems += lost_records(finds.tables)
    return finds


def read_dataset(data: Path, request: Request) -> Dataset:
    if not data.exists():
        raise UsageError(f"{data}: no such file or folder")
    if data.is_file() and is_picture(data):
        raise UsageError(f"{data}: is a single picture; give the folder that holds the photos and their masks")
    is_own_table = data.name == "lesions.csv" and is_output_folder(data.parent)
    if data.is_file() and (is_own_table or data.suffix.lower() in (".yaml", ".yml")):
        data = data.parent
    dataset = Dataset()
    pairing = Pairing(finds_in(data, request, dataset), dataset)
    choice = ClassChoice(data if data.is_dir() else data.parent, request, dataset)
    pairing.add(choice.of_wanted_files(pairing.finds.masks), request.needs_photos)
    if not request.needs_photos:
        pairing.adopt_orphans(request.beside)
    pairing.drop_repeats()
    masks = masks_that_count(pairing, request)
    pairing.report_unpaired(data)
    try:
        masks = {number: with_parts_joined(own) for number, own in choice.applied(masks).items() if own}
    except UsageError:
        raise
    except DermsegError as error:
        return Dataset(problems=[f"{data}: {error}"])
    dataset.rows = with_groups_joined(with_folders_splits(rows_of(pairing, masks, choice.is_lesion, request.headings)))
    dataset.warnings += describe_groups(dataset.rows)
    dataset.problems += group_errors(dataset.rows) if request.as_truth else []
    if not dataset.rows and not dataset.problems:
        cause = f"has no masks to use. {'. '.join(dataset.notes)}" if dataset.notes else "holds no photos or masks"
        dataset.problems, dataset.notes = [f"{data}: {cause}"], []
    if dataset.tables:
        kind = "table" if len(dataset.tables) == 1 else "tables"
        dataset.notes.append(f"Used the {kind} {some(dataset.tables.values(), 20)}")
    return dataset


def rows_of(
    pairing: Pairing, claims: Mapping[int, Sequence[FoundMask]], is_lesion: bool, headings: Headings
) -> list[DatasetRow]:
    finds, dataset = pairing.finds, pairing.dataset
    tables = {}
    if claims and (finds.tables or finds.nearby):
        index = pairing.index if len(pairing.names) == len(pairing.index.paths) else NameIndex(pairing.names)
        tables = DatasetTables(index, claims, headings, dataset).cells_by_photo(finds.tables, finds.nearby)
    annotators, rows, problems = name_annotators(claims), [], []
    for number, masks in sorted(claims.items()):
        name, path, first = pairing.names[number], pairing.paths[number], masks[0]
        cells: Cells = tables.get(number, {})
        if any(mask.stored and mask.stored.mm_per_pixel for mask in masks):
            # A table that nobody named never overrides a stored scale.
            cells = {column: cell for column, cell in cells.items() if column not in SCALE_COLUMNS}
        try:
            if number not in annotators:
                dataset.loose += [(path, mask.source) for mask in masks]
                raise DermsegError(several_masks(path or name, masks))
            for mask in masks:
                cells = merged(cells, mask.cells, f"the list gives {name}", "class") if mask.cells else cells
        except DermsegError as error:
            problems.append(str(error))
            continue
        places = () if first.cells else (place_of(parts_of(one)[:-1]).split for one in (name, first.name))
        # Where a folder and a table disagree, a photo is rather held out than trained on.
        split = max(next(filter(None, places), None), cells.get("split") or None, key=SPLIT_RANKS.index)
        row = DatasetRow(
            name,
            None,
            first.source,
            split,
            cells.get("class") or None,
            group_of(cells),
            masks=tuple(mask.source for mask in masks),
            annotators=annotators[number],
            columns=cells,
            stored=tuple(mask.stored for mask in masks),
            name_is_guess=number in pairing.guessed,
            is_lesion=is_lesion,
        )
        rows.append(row.with_photo(path, name) if path else row)
    dataset.problems += first_few(problems, 50)
    return rows


def with_folders_splits(rows: Sequence[DatasetRow]) -> Sequence[DatasetRow]:
    """A list or an output folder that gives no splits, of photos that lie in train/ and test/, has those."""
    if any(row.split or not row.image for row in rows):
        return rows
    folders = [tuple(os.path.dirname(os.path.abspath(row.image or "")).split(os.sep)) for row in rows]
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False)))
    splits = [place_of(folder[shared:]).split for folder in folders]
    if len(set(splits)) < 2:
        return rows
    return [replace(row, split=split) for row, split in zip(rows, splits, strict=True)]
