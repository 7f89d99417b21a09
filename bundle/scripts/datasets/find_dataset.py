"""Any dataset as one list of rows: a folder, an output folder, a polygon file, a CSV list or a MONAI datalist."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..formats.annotations import Drawing, read_annotations
from ..formats.picture_formats import is_picture
from ..study.own_files import LESION_TABLE
from ..study.stored_masks import is_output_folder
from .annotators import name_annotators, several_masks, with_parts_joined
from .candidates import FoundFiles, FoundMask, Request
from .class_choice import ClassChoice
from .columns import SCALE_COLUMNS, Cells, Headings, group_of
from .counted_masks import lost_records, masks_that_count
from .from_folder import read_folder, read_polygon_file
from .from_list import read_list
from .groups import describe_groups, group_errors, with_groups_joined
from .pairing import Pairing
from .photo_names import NameIndex, first_few, parts_of, place_of, split_named
from .polarity import with_polarity
from .row_matching import with_photos_from
from .rows import Dataset, DatasetRow, Pair
from .tables.discovery import DatasetTables
from .tables.photo_rows import merged

__all__ = ["Dataset", "Pair", "find_dataset", "find_masks", "find_pairs"]

SPLIT_RANKS = (None, "train", "validation", "test")


def find_dataset(
    data: Path, include_predicted: bool = False, label: str | None = None, headings: Headings | None = None
) -> Dataset:
    """Every row has its photo. `include_predicted` takes unreviewed masks too, and `label` chooses the class.

    `headings` are those of --column, for the dataset's own tables.
    """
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


def read_dataset(data: Path, request: Request) -> Dataset:
    data = file_or_folder_meant(data)
    dataset = Dataset()
    files = find_files(data, request, dataset)
    if files.label and not request.label:
        request = replace(request, label=files.label)
        dataset.notes.append(f"Took --label {files.label} from {data.name}")
    choice = ClassChoice(data if data.is_dir() else data.parent, request, dataset)
    pairing = Pairing(files, dataset)
    pairing.add(choice.of_wanted_files(files.masks), request.needs_photos)
    if not request.needs_photos:
        pairing.name_missing_photos(request.beside)
    masks_by_photo = masks_that_count(pairing, request)
    pairing.report_unpaired(data)
    try:
        masks_by_photo = choice.applied(masks_by_photo)
    except UsageError:
        raise
    except DermsegError as error:
        return Dataset(problems=[f"{data}: {error}"])
    masks_by_photo = {number: with_parts_joined(masks) for number, masks in masks_by_photo.items() if masks}

    rows = rows_of(pairing, with_polarity(masks_by_photo, dataset), choice.is_lesion, request.headings)
    dataset.rows = with_groups_joined(with_splits_of_folders(rows))
    dataset.warnings += describe_groups(dataset.rows)
    if request.as_truth:
        dataset.problems += group_errors(dataset.rows)
    if not dataset.rows and not dataset.problems:
        cause = f"has no masks to use. {'. '.join(dataset.notes)}" if dataset.notes else "holds no photos or masks"
        dataset.problems = [f"{data}: {cause}"]
        dataset.notes = []
    if dataset.tables:
        dataset.notes.append(dataset.tables_note)
    return dataset


def file_or_folder_meant(data: Path) -> Path:
    """An output folder's lesions.csv and YOLO's data.yaml stand for their folders."""
    if not data.exists():
        raise UsageError(f"{data}: no such file or folder")
    if not data.is_file():
        return data
    if is_picture(data):
        raise UsageError(f"{data}: is a single picture; give the folder that holds the photos and their masks")
    is_own_table = data.name == LESION_TABLE and is_output_folder(data.parent)
    return data.parent if is_own_table or data.suffix.lower() in (".yaml", ".yml") else data


def find_files(data: Path, request: Request, dataset: Dataset) -> FoundFiles:
    if data.is_dir():
        files = read_folder(data, dataset, request.needs_photos)
        majority_list = data / "majority.csv"  # `agree` writes it.
        if not files.masks and majority_list.is_file():
            files = read_list(majority_list, dataset, request.headings)
            dataset.use_table(majority_list, majority_list.name)
    else:
        drawings = read_annotations(data)
        if drawings is None:
            files = read_list(data, dataset, request.headings)
        else:
            files = read_polygon_file(data, drawings, dataset, looks_around=request.as_truth)
    if not request.as_truth:  # An output folder's own masks are meant, and not the user's that lie beside them.
        stored = [mask for mask in files.masks if mask.stored]
        return FoundFiles(stored or files.masks, files.photos, unread=files.unread, label=files.label)
    if not request.include_predicted:
        dataset.problems += lost_records(files.tables)
    return files


def cells_of_found_tables(pairing: Pairing, with_masks: Collection[int], headings: Headings) -> dict[int, Cells]:
    files = pairing.files
    if not with_masks or not (files.tables or files.nearby):
        return {}
    has_more_photos = len(pairing.names) > len(pairing.index.paths)
    index = NameIndex(pairing.names) if has_more_photos else pairing.index
    return DatasetTables(index, with_masks, headings, pairing.dataset).cells_by_photo(files.tables, files.nearby)


def all_cells(name: str, masks: Sequence[FoundMask], of_found_tables: Cells) -> Cells:
    """What the dataset's tables and the list that the user gave say of one photo."""
    cells = of_found_tables
    if any(mask.stored and mask.stored.mm_per_pixel for mask in masks):
        # A table that nobody named never overrides a stored scale.
        cells = {column: cell for column, cell in cells.items() if column not in SCALE_COLUMNS}
    for mask in masks:
        if mask.cells:
            cells = merged(cells, mask.cells, f"the list gives {name}", "class")
    return cells


def split_of(photo_name: str, mask: FoundMask, cells: Cells) -> str | None:
    """Where a folder and a file disagree, a photo is rather held out than trained on."""
    by_subset = split_named(mask.source.subset) if isinstance(mask.source, Drawing) else None
    by_folder = None
    if not mask.cells:  # A list's own splits come before its photos' folders.
        by_folder = place_of(parts_of(photo_name)[:-1]).split or place_of(parts_of(mask.name)[:-1]).split
    return max(by_folder, by_subset, cells.get("split") or None, key=SPLIT_RANKS.index)


def rows_of(
    pairing: Pairing, masks_by_photo: Mapping[int, Sequence[FoundMask]], is_lesion: bool, headings: Headings
) -> list[DatasetRow]:
    dataset = pairing.dataset
    table_cells = cells_of_found_tables(pairing, masks_by_photo, headings)
    annotators = name_annotators(masks_by_photo)
    rows = []
    problems = []
    for number, masks in sorted(masks_by_photo.items()):
        name = pairing.names[number]
        photo = pairing.paths[number]
        if number not in annotators:
            dataset.unpaired += [(photo, mask.source) for mask in masks]
            problems.append(several_masks(photo or name, masks))
            continue
        try:
            cells = all_cells(name, masks, table_cells.get(number, {}))
        except DermsegError as error:
            problems.append(str(error))
            continue
        row = DatasetRow(
            name,
            image=None,
            mask=masks[0].source,
            split=split_of(name, masks[0], cells),
            diagnosis=cells.get("class") or None,
            group=group_of(cells),
            masks=tuple(mask.source for mask in masks),
            annotators=annotators[number],
            columns=cells,
            stored=tuple(mask.stored for mask in masks),
            name_is_guess=number in pairing.guessed,
            is_lesion=is_lesion,
        )
        rows.append(row.with_photo(photo, name) if photo else row)
    dataset.problems += first_few(problems, 50)
    return rows


def with_splits_of_folders(rows: Sequence[DatasetRow]) -> Sequence[DatasetRow]:
    """A list or an output folder that gives no splits, of photos that lie in train/ and test/, has those."""
    if any(row.split or not row.image for row in rows):
        return rows
    folders = [tuple(os.path.dirname(os.path.abspath(row.image)).split(os.sep)) for row in rows if row.image]
    levels = zip(*folders, strict=False)
    shared_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    splits = [place_of(folder[shared_depth:]).split for folder in folders]
    if len(set(splits)) < 2:
        return rows
    return [replace(row, split=split) for row, split in zip(rows, splits, strict=True)]
