"""Matches one dataset's masks to another's, or to photos, by their names."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..formats.picture_formats import stem_of
from .folder_contents import list_folder, without_copies
from .photo_formats import format_to_use
from .photo_names import NameIndex, first_few, key_of, parts_of, real_place
from .rows import DatasetRow


class Matched(NamedTuple):
    rows: list[DatasetRow | None]  # one for each name
    unmatched: list[DatasetRow]
    problems: list[str]


class Closeness(NamedTuple):
    """If several masks fit one name, the greatest wins."""

    has_whole_name: bool
    is_no_lesion_name: bool  # A mask for "arm_lesion" is not one for "arm", if that has its own.
    shared_folders: int


def numbers_for(row: DatasetRow, index: NameIndex) -> list[int]:
    file = parts_of(row.name)[-1]
    return index.find(row.name, file_name=stem_of(file) if row.name_is_guess else file)


def inner_names(name: str) -> list[str]:
    """The runs of whole words in a name, longest first."""
    key = key_of(parts_of(name)[-1])
    cuts = [at for at, letter in enumerate(key) if not letter.isalnum()]
    runs = (key[start + 1 : end] for start in (-1, *cuts) for end in (*cuts, len(key)) if end > start + 1)
    return sorted(runs, key=len, reverse=True)


def numbers_by_inner_name(row: DatasetRow, index: NameIndex, only_isic: bool) -> list[int]:
    """As for the ISIC challenge's scorer, a name need only hold its photo's: unet_ISIC_01_out.png."""
    folders = row.name.rpartition("/")[0]
    for inner in inner_names(row.name):
        numbers = index.find(f"{folders}/{inner}") if inner.startswith("isic_") or not only_isic else []
        if numbers:
            return numbers
    return []


def match_masks(rows: Sequence[DatasetRow], names: Sequence[str], photos: Sequence[Path | None] = ()) -> Matched:
    """The row for each name. With the names' `photos`, a row that knows its photo goes to that very one."""
    index = NameIndex(names)
    by_place = {}
    if any(row.image for row in rows):
        by_place = {real_place(photo): number for number, photo in enumerate(photos) if photo}

    def numbers_by_whole_name(row: DatasetRow) -> list[int]:
        number = by_place.get(real_place(row.image)) if by_place and row.image else None
        return numbers_for(row, index) if number is None else [number]

    whole_fits = list(map(numbers_by_whole_name, rows))
    some_fit_whole = any(whole_fits)
    rivals = defaultdict(list)
    problems = []
    for row, whole_fit in zip(rows, whole_fits, strict=True):
        numbers = whole_fit or numbers_by_inner_name(row, index, only_isic=some_fit_whole)
        if len(numbers) > 1:
            both = " or ".join(names[number] for number in numbers[:2])
            problems.append(f"{row.mask}: could be for {both}. Keep one, or give both sides the same folders")
        elif numbers:
            shared = index.shared_owners(numbers[0], row.name) if "/" in row.name else 0
            closeness = Closeness(bool(whole_fit), not key_of(row.name).endswith("lesion"), shared)
            rivals[numbers[0]].append((closeness, row))

    matched: list[DatasetRow | None] = [None] * len(names)
    for number, own in rivals.items():
        greatest = max(closeness for closeness, _ in own)
        best = [row for closeness, row in own if closeness == greatest]
        matched[number] = best[0]
        if len(best) > 1:
            problems.append(f"{best[0].mask} and {best[1].mask} are for the same photo; keep one")
    used = set(map(id, matched))
    return Matched(matched, [row for row in rows if id(row) not in used], first_few(problems))


def with_photos_from(folder: Path, rows: Sequence[DatasetRow]) -> list[DatasetRow]:
    """A row without a photo takes the one of its name in `folder`, and that photo's name."""
    photos = without_copies([picture for picture in list_folder(folder).pictures if not picture.is_mask])
    index = NameIndex(photo.relative for photo in photos)
    found = []
    for row in rows:
        fits = [] if row.image else [photos[number] for number in numbers_for(row, index)]
        photo = format_to_use(fits) if len(fits) > 1 else next(iter(fits), None)
        found.append(row.with_photo(photo.path, photo.relative) if photo else row)
    return found
