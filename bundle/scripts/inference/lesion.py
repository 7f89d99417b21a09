"""What segmenting one photo gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
from ..formats.photos import Photo, read_photo
from ..imaging.arrays import Mask, Pixels
from ..imaging.colour import colour_measures
from ..imaging.measures import Measures, quick_measures, shape_measures
from ..imaging.outline import Region, enlarge, find_region, to_levels
from ..imaging.pictures import around, outlined
from ..storage.spec import ModelSpec
from .confidence import REVIEW_BELOW, Status, estimate, evidence, has_busy_surroundings, thumbnail


@dataclass(frozen=True, eq=False)
class Lesion:
    confidence: float
    """An estimate of the mask's own Jaccard, from 0 to 1."""
    status: Status
    region: Region = field(repr=False)
    levels: Pixels = field(repr=False)
    photo: Photo = field(repr=False)
    _decoded: list[Pixels] = field(default_factory=list, repr=False)

    @classmethod
    def from_probabilities(cls, probabilities: NDArray[Any], photo: Photo, spec: ModelSpec) -> "Lesion":
        levels = to_levels(probabilities)
        region = find_region(levels, photo.shape, spec)
        if region.patch.size == 0:
            return cls(0.0, "no lesion", region, levels, photo)
        small_photo = thumbnail(photo.pixels)
        confidence = estimate(evidence(small_photo, levels, spec), spec.confidence)
        doubtful = confidence < REVIEW_BELOW or has_busy_surroundings(small_photo, levels)
        return cls(confidence, "review" if doubtful else "ok", region, levels, photo)

    @cached_property
    def mask(self) -> Mask:
        """(H, W) bool, at the photo's own size and the way up that a viewer shows it."""
        return self.region.mask()

    @cached_property
    def probabilities(self) -> NDArray[np.float32]:
        """(H, W) from 0 to 1, before clean-up."""
        return np.asarray(enlarge(self.levels, self.photo.shape) / np.float32(255), np.float32)

    def measures(self, mm_per_pixel: float | None = None, *, quick: bool = False) -> Measures:
        """The columns of lesions.csv that apply. `quick` leaves out shape and colour, which read the photo again."""
        if mm_per_pixel is not None and not 0 < mm_per_pixel < float("inf"):
            raise UsageError(f"mm_per_pixel must be above 0, not {mm_per_pixel}")
        spacing = (mm_per_pixel, mm_per_pixel) if mm_per_pixel else self.photo.spacing
        measures = quick_measures(self.region, spacing)
        if quick:
            return measures
        return measures | shape_measures(self.region.patch, spacing) | colour_measures(self._pixels, self.mask)

    def overlay(self) -> Pixels:
        """The photo at its own size, RGB, with the outline drawn on it."""
        return outlined(self._pixels, self.region)

    def crop(self) -> Pixels | None:
        """The lesion's box with a margin, RGB, at full resolution; None if there is no lesion."""
        return self._pixels[around(self.region)].copy() if self.region.patch.size else None

    @property
    def _pixels(self) -> Pixels:
        # Not cached_property: in Python 3.11 its one lock would let only one thread decode at a time.
        if not self._decoded:
            self._decoded.append(read_photo(self.photo.source).pixels)
        return self._decoded[0]
