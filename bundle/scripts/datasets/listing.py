"""Walks a folder and tells photos from masks by their names. One rule serves every layout."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ..errors import UsageError
from ..formats.opening import SUFFIXES, stem_of
from ..storage.journal import own_files

MASK_ENDING = re.compile(r"[_\- ](segmentation|mask|lesion)$")
MASK_FOLDERS = {"mask", "masks", "groundtruth", "truth", "gt", "segmentation", "segmentations", "labels", "annotations"}
PHOTO_FOLDERS = {"image", "images", "img", "imgs", "photo", "photos", "data", "input"}
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, slots=True)
class Picture:
    root: Path
    folders: tuple[str, ...]
    name: str
    key: str  # what a photo and its mask have in common
    is_mask: bool

    @property
    def path(self) -> Path:
        return self.root.joinpath(*self.folders, self.name)

    @property
    def relative(self) -> str:
        return "/".join((*self.folders, self.name))

    @property
    def split(self) -> str | None:
        for folder in reversed(self.folders):
            named = {SPLITS[word] for word in words(folder) & SPLITS.keys()}
            if len(named) == 1:
                return named.pop()
        return None

    @property
    def place(self) -> tuple[str, ...]:
        """The folders that say whose picture this is, not what kind."""
        return tuple(fold(folder) for folder in self.folders if not words(folder) & (MASK_FOLDERS | PHOTO_FOLDERS))


def fold(name: str) -> str:
    """Names that some file system takes for the same file become equal."""
    return unicodedata.normalize("NFC", name).casefold()


@lru_cache(maxsize=256)
def words(folder: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z]+", folder.casefold()))


def photo_key(name: str) -> str:
    return fold(stem_of(name))


def mask_key(name: str) -> str:
    return MASK_ENDING.sub("", photo_key(name))


def in_mask_folder(folders: tuple[str, ...]) -> bool:
    nearest = next((words(name) for name in reversed(folders) if words(name) & (MASK_FOLDERS | PHOTO_FOLDERS)), None)
    return bool(nearest and nearest & MASK_FOLDERS)


def is_by_product(folder: str, name: str) -> bool:
    """System litter, PH2's colour regions, and the masks that MONAI Label predicted but nobody approved."""
    ph2_regions = re.fullmatch(r"imd\d+_roi", name.lower())
    return (
        name.startswith((".", "__MACOSX")) or bool(ph2_regions) or (Path(folder).name, name) == ("labels", "original")
    )


def walk(root: Path, skip_own: bool = True) -> Iterator[tuple[tuple[str, ...], str]]:
    """The folders and name of every file below `root` that is the user's, in a fixed order."""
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
            if not is_by_product(folder, name) and os.path.realpath(os.path.join(folder, name)) not in visited
        )
        folders = Path(folder).relative_to(root).parts
        for name in sorted(names):
            if not name.startswith(".") and not (ours and str(Path(folder, name)) in ours):
                yield folders, name


def list_pictures(root: Path, skip_own: bool = True) -> list[Picture]:
    files = [
        (folders, name, photo_key(name))
        for folders, name in walk(root, skip_own)
        if name.lower().endswith(SUFFIXES) and not photo_key(name).endswith("_superpixels")
    ]
    stems = {stem for folders, _, stem in files if not in_mask_folder(folders)}
    pictures = []
    for folders, name, stem in files:
        bare = MASK_ENDING.sub("", stem)
        if in_mask_folder(folders):
            # A mask named just like its photo keeps its ending: images/arm_lesion.jpg, masks/arm_lesion.png.
            is_mask, key = True, stem if stem in stems else bare
        else:
            # "arm_lesion.jpg" may well be a photo, unless there is an "arm.jpg".
            is_mask = bare != stem and (bare in stems or not stem.endswith("lesion"))
            key = bare if is_mask else stem
        pictures.append(Picture(root, folders, name, key, is_mask))
    return pictures
