"""Which pictures of a folder `predict` and `review` take as photos."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .folder_contents import PictureFile, channel_faults, list_folder
from .photo_names import short_forms, some


class Photos(NamedTuple):
    photos: list[PictureFile]
    passed_over: dict[str, list[str]]  # names, by what they are
    faults: dict[PictureFile, str]  # those of `photos` that must not be segmented as they are


def find_photos(folder: Path) -> Photos:
    """Each picture that dermseg did not write is a photo, or is passed over."""
    contents = list_folder(folder)
    photo_keys = {form for picture in contents.pictures if not picture.is_mask for form in short_forms(picture.key)}
    photos = []
    for picture in contents.pictures:
        if picture.is_mask and is_surely_a_mask(picture, photo_keys):
            contents.left_out["masks"].append(picture.relative)
        else:
            photos.append(picture)
    return Photos(photos, dict(contents.left_out), channel_faults(photos))


def is_surely_a_mask(picture: PictureFile, photo_keys: set[str]) -> bool:
    """A name alone is weak evidence, so a "mask" that belongs to no photo is segmented after all."""
    has_photo = any(picture.stated) or not photo_keys.isdisjoint(short_forms(picture.key))
    return has_photo or picture.key.endswith("_segmentation") or picture.name.endswith(".npy")


def describe_passed_over(passed_over: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"Passed over {len(names)} {kind}: {some(names)}" for kind, names in passed_over.items()]
