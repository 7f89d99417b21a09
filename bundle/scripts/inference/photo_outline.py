"""A photo with its lesions, as the rest of dermseg passes it around. Users see it through `Lesion`."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..formats.colour_profiles import to_srgb
from ..formats.masks import given_region
from ..formats.photos import Photo, Source, read_photo
from ..imaging.arrays import Pixels, is_portrait, to_landscape
from ..imaging.colour import region_colours
from ..imaging.lesion_list import LesionList, NumberedLesion
from ..imaging.measures import Measures, Spacing, quick_measures, shape_measures
from ..imaging.outline import Region, cut_region, outline_levels, to_levels
from ..imaging.outline_bending import Click
from ..imaging.polygons import union
from ..storage.model_spec import ModelSpec
from .confidence import POSSIBLE, estimate, evidence, thumbnail, weights_of
from .status import Status, judge, small_mask

SMALL_COPY = (192, 256)
EMPTY_MASK = "the mask is empty"


@dataclass(frozen=True)
class Corrections:
    """What a person has done to an outline so far."""

    points: tuple[Click, ...] = ()
    held: Region | None = None  # the pixels that were brushed, erased or drawn; clicks elsewhere leave them alone
    given: bool = False  # the mask came from elsewhere, so any of it may be a person's work
    edited: int | None = None  # the number of the lesion that the last edit acted on


@dataclass(frozen=True, eq=False)
class Outline:
    photo: Photo = field(repr=False)
    lesions: LesionList = field(repr=False)
    confidence: float | None
    status: Status
    reason: str
    levels: Pixels | None = field(default=None, repr=False)  # the network's probabilities, as 0 to 255
    corrections: Corrections | None = field(default=None, repr=False)
    # The photo at full size, once it was needed. All outlines that are made from this one share the list.
    _decoded: list[Photo] = field(default_factory=list, repr=False)

    @classmethod
    def from_probabilities(
        cls, probabilities: NDArray[Any], photo: Photo, spec: ModelSpec, all_lesions: bool = False
    ) -> "Outline":
        outline, level = outline_levels(probabilities, spec)
        levels = outline if spec.threshold == 0.5 and not spec.border else to_levels(probabilities)
        region = cut_region(outline, level, photo.shape, spec.cleanup, all_lesions)
        with_others = small_mask(outline, level, spec.cleanup, all_lesions=True)
        mask = with_others if all_lesions else small_mask(outline, level, spec.cleanup)
        # A speck on the network's grid can vanish in a photo that is smaller still.
        if region.patch.size == 0:
            mask = np.zeros_like(mask)
        confidence, status, reason = judge(photo.pixels, photo.shape, probabilities, mask, with_others, spec)
        if region.patch.size and spec.cleanup != "none" and not all_lesions:
            # The clean-up left one region, which saves searching a large mask for more.
            lesions = LesionList((NumberedLesion(1, region, "model", confidence),), union([], photo.shape), 1)
        else:
            lesions = LesionList.from_mask(region, "model", confidence)
        if len(lesions) > 1:
            lesions = with_own_confidences(lesions, photo, probabilities, mask, spec)
        return cls(photo, lesions, confidence, status, reason, levels)

    @classmethod
    def from_lesions(cls, photo: Photo, lesions: LesionList, corrections: Corrections | None = None) -> "Outline":
        if lesions:
            return cls(photo, lesions, None, "ok", "", corrections=corrections)
        return cls(photo, lesions, None, "no lesion", EMPTY_MASK, corrections=corrections)

    @classmethod
    def from_region(cls, photo: Photo, region: Region) -> "Outline":
        """For a mask that comes from outside."""
        return cls.from_lesions(photo, LesionList.from_mask(region, "given"))

    @classmethod
    def from_mask(cls, photo: Source, mask: Source | ArrayLike) -> "Outline":
        read = read_photo(photo, SMALL_COPY)
        return cls.from_region(read, given_region(mask, read.shape))

    @classmethod
    def on_whole_photo(cls, photo: Photo, region: Region) -> "Outline":
        """For a photo that was read at full size and without `convert`."""
        return cls.from_region(photo, region).holding(photo)

    def holding(self, whole: Photo) -> "Outline":
        """With its photo at full size, for a caller that has decoded that already."""
        return replace(self, _decoded=[whole])

    def with_lesions(self, lesions: LesionList, corrections: Corrections | None = None) -> "Outline":
        """Other lesions on the same photo, which is not decoded again."""
        return replace(self.from_lesions(self.photo, lesions, corrections), _decoded=self._decoded)

    def __getstate__(self) -> dict[str, Any]:
        # The full-size photo is large, and can be decoded again.
        return {**vars(self), "_decoded": []}

    @property
    def region(self) -> Region:
        """The whole mask, with its specks."""
        return self.lesions.region

    @property
    def without_specks(self) -> Region:
        return self.lesions.without_specks

    @property
    def number(self) -> int | None:
        """The lesion's number, if there is exactly one."""
        return self.lesions.lesions[0].number if len(self.lesions) == 1 else None

    def parts(self) -> list["Outline"]:
        """An outline for each lesion, in the order of their numbers."""
        return [
            replace(self, lesions=self.lesions.only(lesion), confidence=lesion.confidence, corrections=None)
            for lesion in self.lesions
        ]

    def measures_at(self, spacing: Spacing | None, quick: bool) -> Measures:
        region = self.without_specks
        measures = quick_measures(region, spacing)
        if quick:
            return measures
        whole = self._whole_photo()  # Converting only the sampled pixels to sRGB saves most of the time.
        colours = region_colours(whole.pixels, region, partial(to_srgb, profile=whole.profile))
        return measures | shape_measures(region.patch, spacing) | colours

    def _whole_photo(self) -> Photo:
        if not self._decoded and self.levels is None and self.photo.pixels.shape[:2] == self.photo.shape:
            return replace(self.photo, profile=None)
        # Not cached_property: in Python 3.11 its one lock would let only one thread decode at a time.
        if not self._decoded:
            self._decoded.append(read_photo(self.photo.source, convert=False))
        return self._decoded[0]

    def pixels(self) -> Pixels:
        """The photo at its own size, as (H, W, 3) uint8 sRGB. It is decoded once."""
        whole = self._whole_photo()
        if whole.profile:
            whole = self._decoded[0] = replace(whole, pixels=to_srgb(whole.pixels, whole.profile), profile=None)
        return whole.pixels

    def take_pixels(self) -> Pixels:
        """`pixels` to draw on. The outline forgets them, which saves a copy of a large photo."""
        pixels = self.pixels()
        if self.photo.pixels.shape[:2] == self.photo.shape:  # Forgetting would free nothing.
            return pixels.copy()
        self._decoded.clear()
        return np.require(pixels, requirements=["C", "W"])


def with_own_confidences(
    lesions: LesionList, photo: Photo, probabilities: NDArray[Any], mask: NDArray[Any], spec: ModelSpec
) -> LesionList:
    """Judges each lesion as if the network had seen only that one. `mask` holds them all, on the network's grid."""
    small_photo, weights = thumbnail(photo.pixels), weights_of(spec)
    patches = cv2.connectedComponents((mask | (probabilities > POSSIBLE)).view(np.uint8))[1]
    grid = (mask.shape[1], mask.shape[0]) if is_portrait(photo.shape) else (mask.shape[0], mask.shape[1])
    judged = []
    for lesion in lesions:
        own = to_landscape(lesion.region.sampled(grid), photo.shape) > 0
        confidence = 0.0  # for a lesion that is smaller than a pixel of the grid
        if own.any():
            is_its_surround = np.isin(patches, np.unique(patches[own])) & ~mask
            alone = np.where(own | is_its_surround, probabilities, 0)
            confidence = round(estimate(evidence(small_photo, alone, own), weights), 3)
        judged.append(replace(lesion, confidence=confidence))
    return replace(lesions, lesions=tuple(judged))
