"""A dataset as photos with their masks, from a folder, a file of polygons, a MONAI datalist or a CSV."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ..errors import UsageError
from ..formats.annotations import read_annotations
from ..formats.opening import is_picture
from ..storage.ledger import is_output_folder
from .folders import pair_drawings, pair_folder
from .groups import with_groups_joined
from .lists import pair_list
from .matching import find_truths, photos_for
from .names import NameIndex, place_of
from .outputs import without_exported_predictions
from .truth import Dataset, Pair

__all__ = ["Dataset", "Pair", "find_dataset", "find_masks", "find_pairs"]


def stands_for_its_folder(file: Path) -> bool:
    """YOLO's data.yaml, and the table of an output folder."""
    return file.suffix.lower() in (".yaml", ".yml") or (file.name == "lesions.csv" and is_output_folder(file.parent))


def with_folders_splits(pairs: Sequence[Pair]) -> list[Pair]:
    """A list or an output folder that gives no splits, of photos that lie in train/ and test/, has those."""
    if any(pair.split for pair in pairs):
        return list(pairs)
    folders = [Path(os.path.abspath(pair.image.parent)).parts for pair in pairs]
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False)))
    splits = [place_of(folder[shared:]).split for folder in folders]
    if len(set(splits)) < 2:
        return list(pairs)
    return [replace(pair, split=split) for pair, split in zip(pairs, splits, strict=True)]


def find_dataset(data: Path, include_predicted: bool = False, label: str | None = None) -> Dataset:
    """`include_predicted` takes the unreviewed masks of an output folder or an export for truth."""
    if not data.exists():
        raise UsageError(f"{data}: no such file or folder")
    if data.is_file() and is_picture(data):
        raise UsageError(f"{data}: a single picture; give the folder that holds the photos and their masks")
    if data.is_dir() or stands_for_its_folder(data):
        dataset = pair_folder(data if data.is_dir() else data.parent, include_predicted)
    elif (drawings := read_annotations(data)) is not None:
        dataset = pair_drawings(data, drawings)
    else:
        dataset = pair_list(data, include_predicted)
    pairs = with_groups_joined(with_folders_splits(dataset.pairs))
    dataset.pairs = pairs if include_predicted else without_exported_predictions(pairs, dataset.notes)
    if not dataset.pairs and not dataset.problems:
        cause = f"has no masks to use. {'. '.join(dataset.notes)}" if dataset.notes else "holds no photos"
        return Dataset(problems=[f"{data}: {cause}"])
    return dataset


def find_masks(
    data: Path, include_predicted: bool = False, label: str | None = None, photos: Path | None = None
) -> Dataset:
    """As `find_dataset`, but a mask needs no photo. `photos` is a folder in which to look for them."""
    dataset = find_dataset(data, include_predicted, label)
    if not dataset.pairs:
        dataset = Dataset()
        dataset.bare = find_truths(data, NameIndex([]), dataset)
    if photos:
        found = photos_for([row.name for row in dataset.bare], photos)
        dataset.bare = [
            replace(row, image=photo, name=photo.relative_to(photos).as_posix()) if photo else row
            for row, photo in zip(dataset.bare, found, strict=True)
        ]
    return dataset


def find_pairs(data: Path, include_predicted: bool = False, label: str | None = None) -> tuple[list[Pair], list[str]]:
    """The pairs, and a line for each file that has no place in one."""
    dataset = find_dataset(data, include_predicted, label)
    return dataset.pairs, dataset.problems
