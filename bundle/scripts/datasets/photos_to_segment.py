"""Which pictures of a folder `predict` and `review` take as photos."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import DermsegError
from ..formats.picture_formats import has_grey_header
from .folder_contents import FolderContents, PictureFile, channel_faults, is_photograph, list_folder
from .photo_names import short_forms, some


class Photos(NamedTuple):
    photos: list[PictureFile]
    passed_over: dict[str, list[str]]  # names, by what they are
    faults: dict[PictureFile, str]  # those of `photos` that must not be segmented as they are


def find_photos(folder: Path) -> Photos:
    """Each picture that dermseg did not write is a photo, or is passed over. A blind reader must not see a mask."""
    contents = list_folder(folder)
    photo_keys = {form for picture in contents.pictures if not picture.is_mask for form in short_forms(picture.key)}
    masks = {picture for picture in contents.pictures if picture.is_mask and is_surely_a_mask(picture, photo_keys)}
    for table, listed in masks_in_tables(contents).items():
        contents.left_out[f"masks that {table} lists"] = [mask.relative for mask in listed]
        masks.difference_update(listed)
        contents.pictures = [picture for picture in contents.pictures if picture not in listed]
    masks.update(unnamed_masks([picture for picture in contents.pictures if not picture.is_mask]))
    photos = []
    for picture in contents.pictures:
        if masks and picture in masks:
            contents.left_out["masks"].append(picture.relative)
        else:
            photos.append(picture)
    return Photos(photos, dict(contents.left_out), channel_faults(photos))


def is_surely_a_mask(picture: PictureFile, photo_keys: set[str]) -> bool:
    """A name alone is weak evidence. A "mask" that belongs to no photo is segmented after all, unless it is flat."""
    has_photo = any(picture.stated) or not photo_keys.isdisjoint(short_forms(picture.key))
    return has_photo or picture.key.endswith("_segmentation") or picture.name.endswith(".npy") or is_flat(picture)


def is_flat(picture: PictureFile) -> bool:
    try:
        return has_grey_header(picture.path) and not is_photograph(picture.path)
    except DermsegError:  # It is taken as a photo, and so gets its error.
        return False


def masks_in_tables(contents: FolderContents) -> dict[str, Collection[PictureFile]]:
    """The pictures that a list in the folder declares to be masks, by the list's name."""
    tables = [file for file in contents.others if file.is_users_sheet]
    if not tables:
        return {}
    from .tables.listed_masks import PicturesByPath, masks_listed_in  # It would add a twentieth to every start.

    by_path = PicturesByPath(contents.pictures)
    listed = {table.relative: masks_listed_in(table, by_path) for table in tables}
    return {table: masks for table, masks in listed.items() if masks}


def unnamed_masks(pictures: Sequence[PictureFile]) -> list[PictureFile]:
    """Such as anna/a.png beside images/a.jpg. Only grey pictures are decoded, so that photos cost no time here."""
    uses = Counter(picture.key for picture in pictures)
    namesakes = [one for one in pictures if uses[one.key] > 1 and one.name.lower().endswith((".png", ".bmp"))]
    flat = list(filter(is_flat, namesakes))
    flat_uses = Counter(picture.key for picture in flat)
    return [picture for picture in flat if flat_uses[picture.key] < uses[picture.key]]


def describe_passed_over(passed_over: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"Passed over {len(names)} {kind}: {some(names)}" for kind, names in passed_over.items()]
