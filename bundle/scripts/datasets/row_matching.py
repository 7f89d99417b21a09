"""Matches rows to photos, or to other rows, by their names."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..formats.picture_formats import stem_of
from .folder_contents import list_folder, without_copies
from .photo_names import NameIndex, first_few, key_of, parts_of, real_place
from .rows import DatasetRow


class Matched(NamedTuple):
    rows: list[DatasetRow | None]  # one for each name
    unmatched: list[DatasetRow]
    problems: list[str]


def numbers_for(row: DatasetRow, index: NameIndex) -> list[int]:
    file = parts_of(row.name)[-1]
    return index.find(row.name, file_name=stem_of(file) if row.name_is_guess else file)


def inner_names(name: str) -> list[str]:
    """The runs of whole words in a name, longest first."""
    key = key_of(parts_of(name)[-1])
    cuts = [at for at, letter in enumerate(key) if not letter.isalnum()]
    runs = (key[start + 1 : end] for start in (-1, *cuts) for end in (*cuts, len(key)) if end > start + 1)
    return sorted(runs, key=len, reverse=True)


def match_masks(rows: Sequence[DatasetRow], names: Sequence[str], photos: Sequence[Path | None] = ()) -> Matched:
    """The row for each name. With the names' `photos`, a row that knows its photo goes to that very one."""
    index = NameIndex(names)
    places = {real_place(photo): [at] for at, photo in enumerate(photos) if photo} if any(r.image for r in rows) else {}
    fits = [(places and row.image and places.get(real_place(row.image))) or numbers_for(row, index) for row in rows]
    is_strict = any(fits)
    claims, problems = defaultdict(list), []
    for row, found in zip(rows, fits, strict=True):
        folders, rank = row.name.rpartition("/")[0], 0
        if not found:  # As for the ISIC challenge's scorer, a name need only hold its photo's: unet_ISIC_01_out.png.
            inner = (f"{folders}/{part}" for part in inner_names(row.name) if not is_strict or part.startswith("isic_"))
            found, rank = next(filter(None, map(index.find, inner)), []), -1
        if len(found) > 1:
            both = " or ".join(names[number] for number in found[:2])
            problems.append(f"{row.mask}: could be for {both}. Keep one, or give both sides the same folders")
        elif found:  # A mask for "arm_lesion" is not one for "arm", if that has its own.
            is_weak = key_of(row.name).endswith("lesion")
            claims[found[0]].append(
                ((rank, not is_weak, index.shared_owners(found[0], row.name) if folders else 0), row)
            )
    matched: list[DatasetRow | None] = [None] * len(names)
    for number, rivals in claims.items():
        best = max(closeness for closeness, _ in rivals)
        matched[number], *others = (row for closeness, row in rivals if closeness == best)
        problems += [f"{rivals[0][1].mask} and {other.mask} are for the same photo; keep one" for other in others[:1]]
    used = set(map(id, matched))
    return Matched(matched, [row for row in rows if id(row) not in used], first_few(problems))


def with_photos_from(folder: Path, rows: Sequence[DatasetRow]) -> list[DatasetRow]:
    """A row without a photo takes the one of its name in `folder`, and that photo's name."""
    photos = without_copies([picture for picture in list_folder(folder).pictures if not picture.is_mask])
    index, found = NameIndex(photo.relative for photo in photos), list(rows)
    for at, row in enumerate(rows):
        if not row.image and len(numbers := numbers_for(row, index)) == 1:
            found[at] = row.with_photo(photos[numbers[0]].path, photos[numbers[0]].relative)
    return found
