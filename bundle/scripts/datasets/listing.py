"""Walks a folder, and tells photos from masks: by their names, and where a name may mislead by looking inside."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import DermsegError, UsageError
from ..formats.opening import SUFFIXES, is_grey, is_nifti, is_picture, read_raster
from ..formats.raster import sample_of
from ..storage.exports import RECORD, Exported, exported_files
from ..storage.journal import is_journal, own_files
from . import layouts
from .names import NameIndex, caseless, key_of, some, spellings, words

ASIDES = {reason: re.compile(pattern) for reason, pattern in layouts.ASIDES.items()}
FLAT_SHARE = 0.7  # of a mask's pixels have one of a few colours, however blurred its edge


@dataclass(frozen=True, slots=True)
class File:
    root: Path
    folders: tuple[str, ...]
    name: str

    @property
    def path(self) -> Path:
        return self.root.joinpath(*self.folders, self.name)

    @property
    def relative(self) -> str:
        return "/".join((*self.folders, self.name))


@dataclass(frozen=True, slots=True)
class Picture(File):
    key: str
    is_mask: bool = False


@dataclass
class Listing:
    pictures: list[Picture] = field(default_factory=list)
    asides: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # names, by what they are
    others: list[File] = field(default_factory=list)  # tables, lists, polygon files and the rest
    outputs: list[Path] = field(default_factory=list)  # the folders that dermseg has written to
    exported: dict[Path, Exported | None] = field(default_factory=dict)  # what `export` wrote; None if edited since


def walk(root: Path, skip_own: bool) -> Iterator[File]:
    """Every file below `root` that is the user's, and our journals and records of exports, in a fixed order."""
    if not root.is_dir():
        raise UsageError(f"{root}: no such folder")

    def fail(error: OSError) -> None:
        raise error

    visited: set[str] = set()
    ours: set[str] = set()
    for folder, subfolders, names in os.walk(root, followlinks=True, onerror=fail):
        visited.add(os.path.realpath(folder))
        if skip_own:
            ours |= own_files(Path(folder), names)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(os.path.join(folder, name)) not in visited
        )
        folders = Path(folder).relative_to(root).parts
        for name in sorted(names):
            is_users = not (name.startswith(".") or (ours and str(Path(folder, name)) in ours))
            if is_users or is_journal(name) or name == RECORD:
                yield File(root, folders, name)


def list_folder(root: Path, skip_own: bool = True) -> Listing:
    listing = Listing()
    for file in walk(root, skip_own):
        if is_journal(file.name):
            if file.path.parent not in listing.outputs[-1:]:
                listing.outputs.append(file.path.parent)
        elif file.name == RECORD:
            listing.exported |= exported_files(file.path)
        elif not (file.name.lower().endswith(SUFFIXES) or is_picture(file.path)):
            listing.others.append(file)
        else:
            key = key_of(file.name)
            path = caseless("/".join((*file.folders, key)))
            if aside := next((reason for reason, pattern in ASIDES.items() if pattern.search(path)), None):
                listing.asides[aside].append(file.relative)
            else:
                listing.pictures.append(Picture(root, file.folders, file.name, key))
    listing.pictures = with_masks_marked(listing.pictures)
    if listing.exported:
        set_exported_copies_aside(listing)
    return listing


def set_exported_copies_aside(listing: Listing) -> None:
    originals = NameIndex(p.relative for p in listing.pictures if not p.is_mask and p.path not in listing.exported)
    pictures, listing.pictures = listing.pictures, []
    for picture in pictures:
        if listing.exported.get(picture.path) and originals.find(picture.relative):
            listing.asides["exported copies of photos"].append(picture.relative)
        else:
            listing.pictures.append(picture)


@lru_cache(maxsize=4096)
def folder_kind(folders: tuple[str, ...]) -> str | None:
    for name in reversed(folders):
        if words(name) & layouts.MASK_WORDS or layouts.ANNOTATOR_ENDING.search(f"_{name.lower()}"):
            return "masks"
        if words(name) & layouts.PHOTO_WORDS:
            return "photos"
    return None


def with_masks_marked(pictures: Sequence[Picture]) -> list[Picture]:
    outside = (picture.key for picture in pictures if folder_kind(picture.folders) != "masks")
    photo_keys = {form for key in outside for form in (key, layouts.PHOTO_ENDING.sub("", key))}
    present = {(picture.folders, picture.key) for picture in pictures}
    has_mask_beside = {(p.folders, layouts.MASK_ENDING.sub("", p.key)) for p in pictures if ends_as_mask(p.key)}

    def is_mask(picture: Picture) -> bool:
        folders, key = picture.folders, picture.key
        if ends_as_mask(key):
            return not is_photograph(picture.path, if_grey=False)
        if key in layouts.LONE_MASKS and any((folders, photo) in present for photo in layouts.LONE_PHOTOS):
            return True
        if folder_kind(folders) == "masks":
            # Under "Skin Lesion Segmentation" lie both a.png and a_mask.png.
            is_photo = (folders, key) in has_mask_beside and key not in photo_keys
            return not is_photo and not is_photograph(picture.path, if_grey=False)
        # "arm_lesion.jpg" may well be a photo, even beside "arm.jpg".
        return names_another(key) and not is_photograph(picture.path)

    def names_another(key: str) -> bool:
        marks = layouts.MASK_BEGINNING, layouts.MASK_ENDING, layouts.ANNOTATOR_ENDING
        return any(mark.search(key) for mark in marks) and not photo_keys.isdisjoint(spellings(key)[1:])

    return [replace(picture, is_mask=True) if is_mask(picture) else picture for picture in pictures]


def ends_as_mask(key: str) -> bool:
    return bool(layouts.SURE_MASK_ENDING.search(layouts.ANNOTATOR_ENDING.sub("", key)))


def is_photograph(path: Path, if_grey: bool = True) -> bool:
    """Masks are flat. With `if_grey` false, only colour pictures are decoded and can be photographs."""
    try:
        if not if_grey and is_grey(path):
            return False
        raster = read_raster(path, (64, 64))
    except DermsegError:  # Whoever reads it next will say what is wrong with it.
        return False
    values = sample_of(raster.values, 4096).reshape(-1, raster.channels).astype(np.float64)
    if raster.channels in (2, 4):
        if values[:, -1].mean() < 0.75 * values[:, -1].max():
            return False  # a layer to lay over a photo
        values = values[:, :-1]
    if raster.values.dtype == np.uint8 and raster.palette is None:  # JPEG ripples around a mask's edge.
        values[values.max(1) < 16], values[values.min(1) > 240] = 0, 255
    counts = np.unique(values @ 2.0 ** (16 * np.arange(values.shape[1])), return_counts=True)[1]
    return bool(np.sort(counts)[-3:].sum() < FLAT_SHARE * len(values))


def channel_faults(photos: Sequence[Picture]) -> dict[Picture, str]:
    """nnU-Net can keep red, green and blue in three files, which must not pass for three grey photos."""
    cases = defaultdict(list)
    for photo in photos:
        if found := layouts.CHANNEL_ENDING.search(photo.key):
            cases[photo.folders, photo.key[: found.start()]].append(photo)
    faults = {}
    for files in cases.values():
        in_layout = files[0].path.absolute().parent.name.lower() in ("imagestr", "imagests")
        like_layout = len(files) == 3 and (is_nifti(files[0].path) or len(cases) > 1)
        if len(files) > 1 and (in_layout or like_layout) and all(is_one_channel(file.path) for file in files):
            names = some(file.name for file in files)
            for file in files:
                faults[file] = (
                    f"{file.path}: one channel of a photo that is split as for nnU-Net ({names}); "
                    "save the channels as one RGB picture, which nnU-Net also reads"
                )
    return faults


def is_one_channel(path: Path) -> bool:
    try:
        return path.suffix.lower() not in (".jpg", ".jpeg") and is_grey(path)
    except DermsegError:
        return False


class Photos(NamedTuple):
    photos: list[Picture]
    passed_over: dict[str, list[str]]  # names, by what they are
    faults: dict[Picture, str]  # those of `photos` that must not be segmented as they are


def find_photos(folder: Path) -> Photos:
    """What to segment in a folder. Every picture there, but for our own outputs, is among the photos or passed over."""
    listing = list_folder(folder)
    keys = {form for picture in listing.pictures if not picture.is_mask for form in spellings(picture.key)}
    photos = []
    for picture in listing.pictures:
        has_photo = picture.key in layouts.LONE_MASKS or not keys.isdisjoint(spellings(picture.key))
        # A name alone is weak evidence, so a "mask" that belongs to no photo is segmented after all.
        if picture.is_mask and (has_photo or picture.key.endswith("_segmentation")):
            listing.asides["masks"].append(picture.relative)
        else:
            photos.append(picture)
    return Photos(photos, dict(listing.asides), channel_faults(photos))


def describe_passed_over(passed_over: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"Passed over {len(names)} {kind}: {some(names)}" for kind, names in passed_over.items()]
