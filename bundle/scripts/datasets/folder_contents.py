"""Walks a folder, and tells photos from masks: by their names, and where a name may mislead by looking inside."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..errors import DermsegError, UsageError
from ..formats.picture_formats import has_picture_suffix, is_grey, is_nifti, is_picture, read_raster, stem_of
from ..formats.raster import sample_of
from ..storage.workbooks import WORKBOOK_ENDINGS
from ..study.own_files import LESION_TABLE, RECORD, Written, has_record
from ..study.stored_masks import exported_files, own_files
from . import layouts
from .layouts import MaskName
from .photo_names import NameIndex, caseless, key_of, place_of, short_forms, some, words

SHEET_ENDINGS = (".csv", ".tsv", ".tab", *WORKBOOK_ENDINGS, "_metadata")  # HAM10000's table has no suffix.
FLAT_SHARE = 0.7  # This share of a mask's pixels has one of three colours, even if its edge is blurred.


@dataclass(frozen=True, slots=True)
class File:
    """A file below a dataset's root. Its path is kept in parts, since a Path for each of many files is slow."""

    root: Path
    folders: tuple[str, ...]
    name: str

    @property
    def path(self) -> Path:
        return self.root.joinpath(*self.folders, self.name)

    @property
    def relative(self) -> str:
        return "/".join((*self.folders, self.name))

    @property
    def is_users_sheet(self) -> bool:
        return self.name.lower().endswith(SHEET_ENDINGS) and self.name != LESION_TABLE


@dataclass(frozen=True, slots=True)
class PictureFile(File):
    key: str  # its name in lower case, without the suffix
    is_mask: bool = False
    is_listed: bool = False  # A table in the dataset gives its photo.
    stated: MaskName = field(default=MaskName())  # what a table or a named layout says of this mask


@dataclass
class FolderContents:
    pictures: list[PictureFile] = field(default_factory=list)
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # names, by what they are
    others: list[File] = field(default_factory=list)  # tables, lists, polygon files and the rest
    outputs: list[Path] = field(default_factory=list)  # the folders that dermseg has written to
    exported: dict[Path, Written | None] = field(default_factory=dict)  # what `export` wrote; None if edited since


def walk(root: Path, contents: FolderContents) -> Iterator[File]:
    """Every file below `root` that is the user's, in a fixed order. `contents` gets the folders that dermseg wrote."""
    if not root.is_dir():
        raise UsageError(f"{root}: no such folder")

    def fail(error: OSError) -> None:
        raise error

    visited: set[str] = set()  # A link may lead back up.
    our_files: set[str] = set()
    for folder, subfolders, names in os.walk(root, followlinks=True, onerror=fail):
        path = Path(folder)
        visited.add(os.path.realpath(path))
        if has_record([*names, *subfolders]):
            our_files |= own_files(path)
            contents.outputs.append(path)
            contents.exported |= exported_files(path)
        shown = (name for name in subfolders if not name.startswith((".", "__MACOSX")) and name != RECORD)
        subfolders[:] = sorted(name for name in shown if os.path.realpath(path / name) not in visited)
        folders = path.relative_to(root).parts
        for name in sorted(names):
            is_ours = our_files and str(path / name) in our_files
            if not name.startswith(".") and not is_ours:
                yield File(root, folders, name)


def list_folder(root: Path) -> FolderContents:
    contents = FolderContents()
    for file in walk(root, contents):
        # The first test is enough for most files, and saves making a Path for each.
        if not (has_picture_suffix(file.name) or is_picture(file.path)):
            contents.others.append(file)
            continue
        picture = PictureFile(root, file.folders, file.name, key_of(file.name))
        kind = kind_to_leave_out(picture)
        if kind:
            contents.left_out[kind].append(file.relative)
        else:
            contents.pictures.append(picture)
    contents.pictures = with_masks_marked(contents.pictures)
    set_other_arrays_aside(contents)
    if contents.exported:
        set_exported_copies_aside(contents)
    return contents


def kind_to_leave_out(picture: PictureFile) -> str | None:
    """What a picture is that a layout knows to be neither photo nor mask, such as "ISIC superpixels"."""
    path = caseless("/".join((*picture.folders, picture.key)))
    if picture.name.endswith("_seg.npy"):  # Cellpose's own file. `_seg.png` is a mask.
        path += ".npy"
    return next((kind for kind, pattern in layouts.LEFT_OUT.items() if pattern.search(path)), None)


def set_other_arrays_aside(contents: FolderContents) -> None:
    """An array that is named after no photo, and lies among no masks, is something else, such as features.npy."""
    photo_keys = {picture.key for picture in contents.pictures if not picture.is_mask}
    arrays = [one for one in contents.pictures if one.name.endswith(".npy") and folder_kind(one.folders) != "masks"]
    others = dict.fromkeys(array for array in arrays if photo_keys.isdisjoint(short_forms(array.key)))
    if photo_keys and others:
        contents.others += others
        contents.pictures = [picture for picture in contents.pictures if picture not in others]


def set_exported_copies_aside(contents: FolderContents) -> None:
    photos = [picture for picture in contents.pictures if not picture.is_mask]
    originals = NameIndex(photo.relative for photo in photos if photo.path not in contents.exported)
    kept = []
    for picture in contents.pictures:
        if not picture.is_mask and contents.exported.get(picture.path) and originals.find(picture.relative):
            contents.left_out["exported copies of photos"].append(picture.relative)
        else:
            kept.append(picture)
    contents.pictures = kept


@lru_cache(maxsize=4096)
def folder_kind(folders: tuple[str, ...]) -> str | None:
    """Whether the innermost folder with a telling name holds "masks" or "photos"."""
    for name in reversed(folders):
        if words(name) & layouts.MASK_WORDS or layouts.is_annotators_folder(name):
            return "masks"
        if words(name) & layouts.PHOTO_WORDS:
            return "photos"
    return None


def with_masks_marked(pictures: Sequence[PictureFile]) -> list[PictureFile]:
    outside_mask_folders = [picture.key for picture in pictures if folder_kind(picture.folders) != "masks"]
    photo_keys = {form for key in outside_mask_folders for form in (key, layouts.PHOTO_ENDING.sub("", key))}
    has_mask_beside = {(one.folders, layouts.MASK_ENDING.sub("", one.key)) for one in pictures if ends_as_mask(one.key)}

    def is_mask(picture: PictureFile) -> bool:
        if picture.name.endswith(".npy"):
            return True
        if ends_as_mask(picture.key):
            return not is_photograph(picture.path, may_be_grey=False)
        if folder_kind(picture.folders) == "masks":
            # A folder called "Skin Lesion Segmentation" may hold the photo a.png beside a_mask.png.
            is_photo = (picture.folders, picture.key) in has_mask_beside and picture.key not in photo_keys
            return not is_photo and not is_photograph(picture.path, may_be_grey=False)
        # "arm_lesion.jpg" may well be a photo, even beside "arm.jpg".
        return is_named_after_a_photo(picture.key) and not is_photograph(picture.path)

    def is_named_after_a_photo(key: str) -> bool:
        additions = layouts.MASK_BEGINNING, layouts.MASK_ENDING, layouts.ANNOTATOR_ENDING
        return any(addition.search(key) for addition in additions) and not photo_keys.isdisjoint(short_forms(key)[1:])

    def marked(picture: PictureFile) -> PictureFile:
        stated = layouts.mask_name(stem_of(picture.name))
        if stated:
            photos = tuple(name for name in stated.photos if caseless(name) in photo_keys)
            says_more = stated._replace(photos=()) != MaskName()
            if (photos or says_more or is_mask(picture)) and not is_photograph(picture.path, may_be_grey=False):
                if photos or picture.key in photo_keys:  # images/a_contour.jpg has masks/a_contour.png
                    stated = stated._replace(photos=photos)
                return replace(picture, is_mask=True, stated=stated)
        return replace(picture, is_mask=True) if is_mask(picture) else picture

    return list(map(marked, pictures))


def flat_namesakes(pictures: Sequence[PictureFile]) -> set[PictureFile]:
    """The masks that only their flat colours give away: anna/a.png and ben/a.png, beside images/a.jpg."""
    by_key = defaultdict(list)
    for picture in pictures:
        if not any(words(folder) & layouts.NOT_ANNOTATORS for folder in picture.folders):
            by_key[picture.key].append(picture)
    masks: set[PictureFile] = set()
    for namesakes in by_key.values():
        if len(namesakes) > 1:
            flat = [picture for picture in namesakes if not is_photograph(picture.path)]
            if len(flat) < len(namesakes):
                masks.update(flat)
    return masks


def without_copies(pictures: Sequence[PictureFile]) -> list[PictureFile]:
    """Some downloads hold a file twice: Kaggle's HAM10000, and the parts of ISIC-2016."""
    earlier: defaultdict[object, list[PictureFile]] = defaultdict(list)
    kept = []
    for picture in pictures:
        place = place_of(picture.folders)
        # Two annotators may well agree, so a mask is only a copy in a folder of the same name.
        by_folder = picture.is_mask and not layouts.ISIC_DOWNLOAD.search(picture.relative)
        namesakes = earlier[caseless(picture.name), place.split, place.marks if by_folder else place.owners]
        if not any(is_same_file(picture.path, other.path) for other in namesakes[:3]):
            namesakes.append(picture)
            kept.append(picture)
    return kept


def is_same_file(path: Path, other: Path) -> bool:
    try:
        return filecmp.cmp(path, other, shallow=False) and path.stat().st_size > 0
    except OSError:
        return False


def ends_as_mask(key: str) -> bool:
    return bool(layouts.SURE_MASK_ENDING.search(layouts.ANNOTATOR_ENDING.sub("", key)))


def is_photograph(path: Path, may_be_grey: bool = True) -> bool:
    """A photograph has many colours. Without `may_be_grey`, a grey picture is none, and is not decoded."""
    try:
        if not may_be_grey and is_grey(path):
            return False
        raster = read_raster(path, (64, 64))
    except DermsegError:  # The error is reported later, when the picture is read.
        return False
    values = sample_of(raster.values, 4096).reshape(-1, raster.channels).astype(np.float64)
    if raster.channels in (2, 4):
        if values[:, -1].mean() < 0.75 * values[:, -1].max():
            return False  # a layer to lay over a photo
        values = values[:, :-1]
    if raster.values.dtype == np.uint8 and raster.palette is None:  # JPEG ripples around a mask's edge.
        values[values.max(1) < 16] = 0
        values[values.min(1) > 240] = 255
    colours = values @ 2.0 ** (16 * np.arange(values.shape[1]))  # each as one number
    counts = np.unique(colours, return_counts=True)[1]
    return bool(np.sort(counts)[-3:].sum() < FLAT_SHARE * len(values))


def channel_faults(photos: Sequence[PictureFile]) -> dict[PictureFile, str]:
    """nnU-Net can keep red, green and blue in three files, which must not pass for three grey photos."""
    cases = defaultdict(list)
    for photo in photos:
        channel = layouts.NNUNET_CHANNEL.search(photo.key)
        if channel:
            cases[photo.folders, photo.key[: channel.start()]].append(photo)
    faults = {}
    for files in cases.values():
        in_layout = files[0].path.absolute().parent.name.lower() in layouts.NNUNET_SPLITS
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
