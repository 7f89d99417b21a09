"""A photo's true masks, and what its dataset says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeAlias, TypeVar

import numpy as np

from ..errors import DermsegError
from ..formats.annotations import Drawing
from ..formats.masks import read_mask
from ..imaging.arrays import Mask, Size
from ..storage.ledger import StoredMask
from .classes import number_in

MaskSource: TypeAlias = Path | Drawing


def read_source(source: MaskSource, shape: Size | None, partner: str = "its photo", strict: bool = False) -> Mask:
    """`strict` refuses a mask that nobody means as a lesion, such as an unfilled outline."""
    return read_mask(source, shape, partner, strict) if isinstance(source, Path) else source.mask(shape, partner)


def file_of(source: MaskSource) -> Path:
    return source if isinstance(source, Path) else source.file


def standing_of(source: MaskSource) -> str | None:
    """As far as a mask says itself."""
    return "predicted" if isinstance(source, Drawing) and source.predicted else None


def majority(masks: list[Mask]) -> Mask:
    """What more than half of the annotators marked."""
    if len(masks) == 1:
        return masks[0]
    return np.asarray(np.sum(masks, axis=0, dtype=np.uint16) > len(masks) // 2)


@dataclass(frozen=True)
class Truth:
    name: str
    image: Path | None
    mask: MaskSource
    split: str | None = None  # the dataset's own: train, validation or test
    diagnosis: str | None = None
    group: str | None = None
    masks: tuple[MaskSource, ...] = field(default=(), hash=False)  # one for each annotator, `mask` first
    annotators: tuple[str, ...] = ("",)  # a name for each mask; "" where the dataset names nobody
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)  # the photo's row in the user's tables
    standing: str | None = None  # of a mask that dermseg wrote: predicted, accepted or corrected
    mm_per_pixel: float | None = None
    stored: tuple[StoredMask | None, ...] = field(default=(), hash=False)  # what its output folder knows of each mask
    name_is_guess: bool = False  # There is no photo, and the name was made from the mask's.

    def __post_init__(self) -> None:
        object.__setattr__(self, "masks", self.masks or (self.mask,))
        object.__setattr__(self, "stored", self.stored or (None,) * len(self.masks))

    @property
    def reviewer(self) -> str:
        return getattr(self.stored[0], "reviewer", "")

    def by(self, annotator: int) -> Self:
        """The row with only the mask at this place in `masks`."""
        mask, name, stored = self.masks[annotator], self.annotators[annotator], self.stored[annotator]
        return replace(self, mask=mask, masks=(mask,), annotators=(name,), stored=(stored,))

    @property
    def is_vouched_for(self) -> bool:
        """Whether the masks are to be taken as they are, however odd they look."""
        return self.standing in ("accepted", "predicted") or bool(number_in(self.columns.get("checked", ""), 2))

    def read_masks(self, shape: Size | None = None) -> list[Mask]:
        """Each annotator's mask. One of another shape than `shape`, or else than the first, is an error."""
        strict = not self.is_vouched_for
        first = read_source(self.mask, shape, strict=strict)
        partner = "its photo" if shape else "the first annotator's"
        shape = first.shape[0], first.shape[1]
        return [first, *(read_source(other, shape, partner, strict) for other in self.masks[1:])]

    def read_mask(self, shape: Size | None = None) -> Mask:
        return majority(self.read_masks(shape))


@dataclass(frozen=True)
class Pair(Truth):
    """Truth with its photo."""

    image: Path


AnyTruth = TypeVar("AnyTruth", bound=Truth)


@dataclass
class Dataset:
    pairs: list[Pair] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left out, and why
    warnings: list[str] = field(default_factory=list)
    unusable: list[Truth] = field(default_factory=list)
    bare: list[Truth] = field(default_factory=list)

    @property
    def rows(self) -> list[Truth]:
        return [*self.pairs, *self.bare]

    def require_sound(self) -> list[Truth]:
        if self.problems:
            raise DermsegError("\n  ".join(self.problems))
        return self.rows
