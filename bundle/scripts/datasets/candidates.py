"""What the reader of a folder, a polygon file or a list finds, before masks and photos are paired."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..formats.annotations import BINARY_READERS, Drawing
from ..formats.picture_formats import stem_of
from ..study.own_files import Written
from ..study.stored_masks import StoredMask
from . import layouts
from .columns import Cells, Headings
from .folder_contents import File, PictureFile
from .layouts import MaskName
from .photo_names import caseless, key_of, parts_of, short_forms, split_named
from .rows import MaskSource, review_state_of


@dataclass(frozen=True)
class Request:
    """How a command wants a dataset to be read. `find_masks` explains the fields."""

    include_predicted: bool | None
    label: str | None
    needs_photos: bool
    beside: Sequence[str] | None = None
    as_truth: bool = True
    headings: Headings = field(default_factory=dict)


class FoundMask(NamedTuple):
    """A mask that was found, and is not yet paired with its photo."""

    name: str  # with its folders, and ending in the name that it gives its photo
    source: MaskSource
    shown_as: str  # for messages
    annotator_hints: tuple[str, ...]  # the parts of its path that may name an annotator
    photo_file: str = ""  # the photo's name with its suffix, if it says: a.jpg.png is for a.jpg, and not for a.png
    photo: Path | None = None  # if it says exactly where its photo is
    stated: MaskName = MaskName()  # its annotator and class, if they are stated
    stored: StoredMask | None = None  # what its output folder knows of it
    cells: Cells | None = None  # its row in a list
    is_part: bool = False  # It holds one of several classes that --label joins.
    is_export: bool = False  # It is just as `export` wrote it, so it may repeat another mask of the dataset.

    @property
    def standing(self) -> str | None:
        return review_state_of(self.source, self.stored)

    @property
    def is_picture(self) -> bool:
        """Whether it is a picture of the user's own."""
        return not (isinstance(self.source, Drawing) or self.stored)


@dataclass
class FoundFiles:
    masks: list[FoundMask] = field(default_factory=list)
    photos: list[PictureFile] = field(default_factory=list)
    tables: list[File] = field(default_factory=list)  # files that may be tables, or lists of a split
    nearby: set[Path] = field(default_factory=set)  # folders outside the dataset, whose tables may be about its photos
    unread: list[str] = field(default_factory=list)  # errors for the files that may hold more masks
    exported: Mapping[Path, Written | None] = field(default_factory=dict)  # see `FolderContents`
    wants_all_photos: bool = False  # whether a photo without a mask is to be reported
    label: str | None = None  # the class that a list declares, as --label does


def annotator_hints_in(folders: Sequence[str], key: str) -> tuple[str, ...]:
    """The folders, and an ending such as `rater1` in `a_rater1` or `a_rater1_mask`."""
    ending = layouts.ANNOTATOR_ENDING.search(key) or layouts.ANNOTATOR_ENDING.search(layouts.MASK_ENDING.sub("", key))
    return (*folders, ending[1]) if ending else tuple(folders)


def from_picture(picture: PictureFile) -> FoundMask:
    stated = picture.stated
    if stated.photos:
        name = stated.photos[0] if picture.is_listed else "/".join((*picture.folders, stated.photos[0]))
        photo_file = parts_of(name)[-1]
    else:
        name = picture.relative
        photo_file = stem_of(picture.name)
    hints = annotator_hints_in(picture.folders, picture.key)
    return FoundMask(name, picture.path, picture.relative, hints, photo_file, stated=stated)


def from_drawings(file: File, drawings: Sequence[Drawing]) -> list[FoundMask]:
    stem = file.path.stem
    key = caseless(stem)
    folders = file.folders
    photo_key = key_of(parts_of(drawings[0].name)[-1]) if len(drawings) == 1 else None
    if photo_key and file.name.lower().endswith(tuple(BINARY_READERS)):  # Its own name gave the photo's.
        hints = annotator_hints_in(folders, photo_key)
    elif photo_key in short_forms(key):
        hints = annotator_hints_in(folders, key)
    else:  # The file is not named after a photo, so perhaps after a split or a person: instances_val.json, anna.xml.
        hints = (*folders, stem)
        split = split_named(stem)
        if split:
            folders = (*folders, split)
    found = []
    for drawing in drawings:
        parts = parts_of(drawing.name)
        subset = [drawing.subset] if split_named(drawing.subset) else []  # CVAT has a folder of photos for each.
        name = "/".join((*folders, *subset, *parts))
        shown_as = f"{file.relative} ({parts[-1]})"
        stated = MaskName(annotator=drawing.annotator)
        found.append(FoundMask(name, drawing, shown_as, hints, parts[-1], stated=stated))
    return found
