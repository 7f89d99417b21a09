"""The rows that every dataset becomes: a photo, its masks, and what the dataset says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeAlias, TypeVar

import numpy as np

from ..errors import DermsegError
from ..formats.annotations import Drawing
from ..formats.masks import read_mask, read_region
from ..formats.png import mark_in
from ..imaging.arrays import Mask, Size
from ..imaging.outline import Region
from ..study.own_files import pixels_in
from ..study.stored_masks import StoredMask
from .columns import number_in
from .photo_names import some


@dataclass(frozen=True)
class Painted:
    """One annotator's mask in pictures, of which more must be known than one path."""

    files: tuple[Path, ...]  # The mask is their union.
    values: str | None = None  # if only some of a picture's values count, as --label gives them
    predicted: bool = False  # It is an exported prediction that nobody has reviewed.
    lesion_is_bright: bool | None = None  # as the dataset's other masks show; see `polarity`
    are_lesions: bool = False  # Each file holds a lesion of its own.

    def __str__(self) -> str:
        return str(self.files[0])

    def mask(self, shape: Size | None, partner: str, strict: bool = False) -> Mask:
        strict = strict and self.values is None and len(self.files) == 1  # One class or one part may have any shape.
        whole = read_mask(self.files[0], shape, partner, strict, self.values, self.lesion_is_bright)
        for file in self.files[1:]:
            part = read_mask(file, (len(whole), len(whole.T)), partner, False, self.values, self.lesion_is_bright)
            if self.are_lesions and 2 * np.count_nonzero(part & whole) > min(part.sum(), whole.sum()):
                raise DermsegError(
                    f"{file}: covers the same lesion as another mask of its photo. Keep one. If they are by several "
                    "annotators, end their names in _rater1, _rater2"
                )
            whole = whole | part
        return whole


MaskSource: TypeAlias = Path | Drawing | Painted


def picture_source(path: Path) -> MaskSource:
    """An exported prediction stays one while its pixels are those that its mark was made for."""
    mark = mark_in(path)
    is_predicted = mark and mark == pixels_in(path)
    return Painted((path,), predicted=True) if is_predicted else path


def read_source(source: MaskSource, shape: Size | None, partner: str = "its photo", strict: bool = False) -> Mask:
    """`strict` refuses a mask that nobody means as a lesion, such as an unfilled outline."""
    if isinstance(source, Drawing):
        return source.mask(shape, partner)
    return (
        read_mask(source, shape, partner, strict) if isinstance(source, Path) else source.mask(shape, partner, strict)
    )


def region_of(source: MaskSource, shape: Size | None) -> Region:
    """As `read_source`, mostly without an array as large as the photo."""
    if isinstance(source, Painted):
        return Region.of(source.mask(shape, "its photo"))
    return read_region(source, shape) if isinstance(source, Path) else source.region(shape)


def file_of(source: MaskSource) -> Path:
    if isinstance(source, Painted):
        return source.files[0]
    return source if isinstance(source, Path) else source.file


def review_state_of(source: MaskSource, stored: StoredMask | None) -> str | None:
    """Predicted, accepted, corrected, unusable or conflict; or None for a mask of the user's own."""
    if stored:
        return stored.standing
    return "predicted" if not isinstance(source, Path) and source.predicted else None


def was_made_on_the_photo(source: MaskSource, stored: StoredMask | None) -> bool:
    """Whether a model made the mask, or a person saw it over its photo on our page. Then it cannot be flipped."""
    if stored and stored.standing == "corrected":
        return not stored.edited_outside
    return review_state_of(source, stored) in ("accepted", "predicted")


def majority(masks: list[Mask]) -> Mask:
    """What more than half of the annotators marked."""
    if len(masks) == 1:
        return masks[0]
    return np.asarray(np.sum(masks, axis=0, dtype=np.uint16) > len(masks) // 2)


@dataclass(frozen=True)
class DatasetRow:
    """One photo of a dataset, with its masks. The photo's file may be missing."""

    name: str
    image: Path | None
    mask: MaskSource
    split: str | None = None  # the dataset's own: train, validation or test
    diagnosis: str | None = None
    group: str | None = None
    masks: tuple[MaskSource, ...] = field(default=(), hash=False)  # one for each annotator, `mask` first
    annotators: tuple[str, ...] = ("",)  # a name for each mask; "" where the dataset names nobody
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)  # the photo's row in the user's tables
    stored: tuple[StoredMask | None, ...] = field(default=(), hash=False)  # what its output folder knows of each mask
    name_is_guess: bool = False  # There is no photo, and the name was made from the mask's.
    is_lesion: bool = True  # False if --label chose a class that may be something else, such as a ruler.

    def __post_init__(self) -> None:
        object.__setattr__(self, "masks", self.masks or (self.mask,))
        object.__setattr__(self, "stored", self.stored or (None,) * len(self.masks))

    @property
    def standing(self) -> str | None:
        """Of a mask that dermseg wrote: predicted, accepted, corrected, unusable or conflict."""
        return review_state_of(self.mask, self.stored[0])

    @property
    def mm_per_pixel(self) -> float | None:
        return next((stored.mm_per_pixel for stored in self.stored if stored and stored.mm_per_pixel), None)

    @property
    def is_vouched_for(self) -> bool:
        """Whether all its masks are to be taken as they are, however odd they look."""
        is_checked = bool(number_in(self.columns.get("checked", ""), 2))
        return is_checked or all(map(was_made_on_the_photo, self.masks, self.stored))

    def is_strict(self, annotator: int) -> bool:
        """Whether to refuse a mask that nobody means as a lesion."""
        own = self.by(annotator) if len(self.masks) > 1 else self
        return self.is_lesion and not own.is_vouched_for

    def by(self, annotator: int) -> Self:
        """The row with only the mask at this place in `masks`."""
        mask, name, stored = self.masks[annotator], self.annotators[annotator], self.stored[annotator]
        return replace(self, mask=mask, masks=(mask,), annotators=(name,), stored=(stored,))

    def with_photo(self, path: Path, name: str) -> "Pair":
        return Pair(**{**vars(self), "name": name, "image": path, "name_is_guess": False})

    def read_masks(self, shape: Size | None = None) -> list[Mask]:
        """Each annotator's mask. One of another shape than `shape`, or else than the first, is an error."""
        masks = [read_source(self.mask, shape, strict=self.is_strict(0))]
        partner = "its photo" if shape else "the first annotator's"
        height, width = masks[0].shape
        for at in range(1, len(self.masks)):
            masks.append(read_source(self.masks[at], (height, width), partner, self.is_strict(at)))
        return masks

    def read_mask(self, shape: Size | None = None) -> Mask:
        return majority(self.read_masks(shape))


@dataclass(frozen=True)
class Pair(DatasetRow):
    """A row that has its photo."""

    image: Path


AnyRow = TypeVar("AnyRow", bound=DatasetRow)


@dataclass
class Dataset:
    """The rows that can be used, and all that the user should be told about the rest."""

    rows: list[DatasetRow] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left out, and why
    warnings: list[str] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)  # how files and columns were understood, for `check` to show
    tables: dict[Path, str] = field(default_factory=dict)  # those that were found and used, with a name to show
    unusable: list[DatasetRow] = field(default_factory=list)  # a row for each mask that a person marked so
    undecided: list[DatasetRow] = field(default_factory=list)  # a row for each mask that is left out as unreviewed
    unpaired: list[tuple[Path | None, MaskSource | None]] = field(default_factory=list)  # photos and masks in no row

    @property
    def pairs(self) -> list[Pair]:
        return [row for row in self.rows if isinstance(row, Pair)]

    @property
    def tables_note(self) -> str:
        kind = "table" if len(self.tables) == 1 else "tables"
        return f"Used the {kind} {some(self.tables.values(), 20)}"

    def use_table(self, path: Path, shown_as: str) -> None:
        self.tables.setdefault(path, shown_as)

    def require_sound(self) -> list[DatasetRow]:
        if self.problems:
            raise DermsegError("\n  ".join([f"the dataset has {len(self.problems)} error(s):", *self.problems]))
        return self.rows
