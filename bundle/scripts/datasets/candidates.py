"""What the reader of a folder, a polygon file or a list finds, before masks and photos are paired."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from ..formats.annotations import Drawing
from ..formats.picture_formats import stem_of
from ..study.own_files import Written
from ..study.stored_masks import StoredMask
from . import layouts
from .columns import Cells, Headings
from .folder_contents import File, PictureFile
from .layouts import MaskName
from .photo_names import caseless, key_of, parts_of, short_forms, split_named
from .rows import MaskSource, review_state_of

UNDECIDED = ("predicted", "conflict")


class Request(NamedTuple):
    """How a command wants a dataset to be read. `find_masks` explains the fields."""

    include_predicted: bool | None
    label: str | None
    needs_photos: bool
    beside: Sequence[str] | None = None
    as_truth: bool = True
    headings: Headings = MappingProxyType({})


class FoundMask(NamedTuple):
    """A mask on its way to a photo."""

    name: str  # with its folders, and ending in the name that it gives its photo
    source: MaskSource
    origin: str  # for messages
    makers: tuple[str, ...]  # the parts of its path that may name an annotator
    photo_file: str = ""  # the photo's name with its suffix, if it says: a.jpg.png is for a.jpg, and not for a.png
    photo: Path | None = None  # if it says exactly where its photo is
    stated: MaskName = MaskName()  # its annotator and class, if they are stated
    stored: StoredMask | None = None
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

    @property
    def settles(self) -> bool:
        """Whether it is a person's decision between several readers' masks."""
        history = self.stored.case.history if self.stored and self.standing not in UNDECIDED else ()
        return any(entry.source == "majority" for entry in history)


@dataclass
class FoundFiles:
    masks: list[FoundMask] = field(default_factory=list)
    photos: list[PictureFile] = field(default_factory=list)
    tables: list[File] = field(default_factory=list)  # files that may be tables, or lists of a split
    nearby: set[Path] = field(default_factory=set)  # folders outside the dataset, whose tables may be about its photos
    unread: list[str] = field(default_factory=list)  # errors for the files that may hold more masks
    exported: Mapping[Path, Written | None] = field(default_factory=dict)
    wants_all_photos: bool = False


def makers_of(folders: Sequence[str], key: str) -> tuple[str, ...]:
    ending = layouts.ANNOTATOR_ENDING.search(key) or layouts.ANNOTATOR_ENDING.search(layouts.MASK_ENDING.sub("", key))
    return (*folders, ending[1]) if ending else tuple(folders)


def from_picture(picture: PictureFile) -> FoundMask:
    makers, stated = makers_of(picture.folders, picture.key), picture.stated
    name = (
        stated.photos[0] if picture.is_listed else "/".join((*picture.folders, *(stated.photos[:1] or [picture.name])))
    )
    photo_file = parts_of(name)[-1] if stated.photos else stem_of(picture.name)
    return FoundMask(name, picture.path, picture.relative, makers, photo_file, stated=stated)


def from_drawings(file: File, drawings: Sequence[Drawing]) -> list[FoundMask]:
    key = caseless(file.path.stem)
    makers, folders = makers_of(file.folders, key), file.folders
    if len(drawings) > 1 or (drawings and key_of(parts_of(drawings[0].name)[-1]) not in short_forms(key)):
        # The file is not named after a photo, so perhaps after a split or a person: instances_val.json, anna.xml.
        makers, folders = (*file.folders, file.path.stem), (*folders, *filter(None, [split_named(file.path.stem)]))
    found = []
    for drawing in drawings:
        parts, stated = parts_of(drawing.name), MaskName(annotator=drawing.annotator)
        origin = f"{file.relative} ({parts[-1]})"
        found.append(FoundMask("/".join((*folders, *parts)), drawing, origin, makers, parts[-1], stated=stated))
    return found
