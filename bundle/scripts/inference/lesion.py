"""A photo's outline, whether a network, a mask or polygons gave it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import UsageError
from ..formats.colour_profiles import to_srgb
from ..formats.encoding import mask_file, mask_png, picture_file
from ..formats.masks import given_region
from ..formats.photos import Photo, Source, read_photo
from ..formats.picture_formats import is_nifti
from ..imaging.arrays import Mask, Pixels, from_landscape
from ..imaging.colour import region_colours
from ..imaging.measures import Measures, Spacing, quick_measures, shape_measures
from ..imaging.outline import Region, cut_region, enlarge, outline_levels, to_levels
from ..imaging.overlays import CROP_MARGIN, cut_out, outlined
from ..imaging.polygons import Polygon, polygons_of, region_from, union
from ..storage.model_spec import ModelSpec
from ..storage.safe_writes import write_bytes
from .status import Status, judge, small_mask

SMALL_COPY = (192, 256)
EMPTY_MASK = "the mask is empty"
NOTEBOOK_SIDE = 512


@dataclass(frozen=True, eq=False)
class Lesion:
    """The outline in one photo. `segment`, `refine`, `Lesion.from_mask` and `Lesion.from_polygons` make one.

    Lengths and places are in pixels of the photo as a viewer shows it, with x to the right and y down.

    >>> lesion = dermseg.segment("photo.jpg")
    >>> lesion.status, lesion.mask.shape
    ('ok', (450, 600))
    """

    confidence: float | None
    """An estimate of the mask's own Jaccard, from 0 to 1. None where a person gave or corrected the mask."""
    status: Status
    """`ok`, `review` (a person should look at it) or `no lesion`."""
    reason: str
    """Why the status is not `ok`."""
    region: Region = field(repr=False)
    photo: Photo = field(repr=False)
    levels: Pixels | None = field(default=None, repr=False)
    clicks: Any = field(default=None, repr=False)  # what `refine` remembers
    may_have_specks: bool = field(default=True, repr=False)  # Looking for them takes time.
    _decoded: list[Photo] = field(default_factory=list, repr=False)  # with `profile` until its colours are sRGB

    @classmethod
    def from_probabilities(
        cls, probabilities: NDArray[Any], photo: Photo, spec: ModelSpec, all_lesions: bool = False
    ) -> "Lesion":
        outline, level = outline_levels(probabilities, spec)
        levels = outline if spec.threshold == 0.5 and not spec.border else to_levels(probabilities)
        region = cut_region(outline, level, photo.shape, spec.cleanup, all_lesions)
        with_others = small_mask(outline, level, spec.cleanup, all_lesions=True)
        mask = with_others if all_lesions else small_mask(outline, level, spec.cleanup)
        # A speck on the network's grid can vanish in a photo that is smaller still.
        if region.patch.size == 0:
            mask = np.zeros_like(mask)
        judged = judge(photo.pixels, photo.shape, probabilities, mask, with_others, spec)
        return cls(*judged, region, photo, levels, may_have_specks=spec.cleanup == "none" or all_lesions)

    @classmethod
    def from_region(cls, photo: Photo, region: Region, clicks: Any = None) -> "Lesion":
        if region.patch.size:
            return cls(None, "ok", "", region, photo, clicks=clicks)
        return cls(None, "no lesion", EMPTY_MASK, region, photo, clicks=clicks)

    @classmethod
    def on_whole_photo(cls, photo: Photo, region: Region) -> "Lesion":
        """For a photo that was read at full size and without `convert`."""
        return replace(cls.from_region(photo, region), _decoded=[photo])

    @classmethod
    def from_mask(cls, photo: Source, mask: Source | ArrayLike) -> "Lesion":
        """A lesion from a mask that you have.

        Args:
            photo: anything that `segment` takes.
            mask: a path, bytes, an open file, a PIL image, or an (H, W) array or tensor. It has the size of the photo
                as a viewer shows it.

        >>> dermseg.Lesion.from_mask("photos/a.jpg", "masks/a_segmentation.png").status
        'ok'
        """
        read = read_photo(photo, SMALL_COPY)
        return cls.from_region(read, given_region(mask, read.shape))

    @classmethod
    def from_polygons(cls, photo: Source, polygons: Iterable[ArrayLike]) -> "Lesion":
        """A lesion from outlines that you have. A pixel belongs to it if its centre is inside a polygon.

        Args:
            photo: anything that `segment` takes.
            polygons: each is three or more points (x, y), in pixels.

        >>> square = [(9.5, 9.5), (29.5, 9.5), (29.5, 29.5), (9.5, 29.5)]
        >>> int(dermseg.Lesion.from_polygons("photo.jpg", [square]).mask.sum())
        400
        """
        read = read_photo(photo, SMALL_COPY)
        return cls.from_region(read, region_from(polygons, read.shape))

    def with_region(self, region: Region, clicks: Any = None) -> "Lesion":
        """Another outline on the same photo, which is not decoded again."""
        return replace(self.from_region(self.photo, region, clicks), _decoded=self._decoded)

    def __getstate__(self) -> dict[str, Any]:
        # The full-size arrays are large, can be made again, and would come back writable.
        return {**{name: getattr(self, name) for name in self.__dataclass_fields__}, "_decoded": []}

    @cached_property
    def mask(self) -> Mask:
        """(H, W) bool, at the photo's own size and the way up that a viewer shows it.

        It is read-only. To change it, edit a copy and give that to `Lesion.from_mask`.
        """
        mask = self.region.mask()
        mask.flags.writeable = False
        return mask

    @cached_property
    def probabilities(self) -> NDArray[np.float32]:
        """(H, W) from 0 to 1, before clean-up. For a given mask, the mask itself."""
        levels = self.region.pixels() if self.levels is None else enlarge(self.levels, self.photo.shape)
        return np.asarray(levels / np.float32(255), np.float32)

    @property
    def polygons(self) -> list[Polygon]:
        """The outer outline of each separate region, largest first, as (N, 2) arrays of x and y."""
        return polygons_of(self.region)

    @property
    def without_specks(self) -> Region:
        return union(self.region.parts(), self.region.shape) if self.may_have_specks else self.region

    def parts(self) -> list["Lesion"]:
        """A lesion for each separate region, largest first. Specks are left out.

        >>> len(dermseg.segment("photo.jpg").parts())
        1
        """
        return [replace(self, region=part, clicks=None, may_have_specks=False) for part in self.region.parts()]

    def measures(self, mm_per_pixel: float | None = None, *, quick: bool = False) -> Measures:
        """The measures of lesions.csv, by column name, for all regions together. Specks are left out.

        Args:
            mm_per_pixel: the side of a pixel in millimetres. It adds `area_mm2`, `diameter_mm` and `perimeter_mm`.
                The default is the spacing in a DICOM or NIfTI file, if there is one.
            quick: leave out shape and colour, which need the photo at full size.

        >>> measures = dermseg.segment("photo.jpg").measures(mm_per_pixel=0.5)
        >>> measures["area_mm2"] / measures["area"]
        0.25
        """
        if mm_per_pixel is not None and not 0 < mm_per_pixel < float("inf"):
            raise UsageError(f"mm_per_pixel must be above 0, not {mm_per_pixel}")
        return self.measures_at((mm_per_pixel, mm_per_pixel) if mm_per_pixel else self.photo.spacing, quick)

    def measures_at(self, spacing: Spacing | None, quick: bool) -> Measures:
        region = self.without_specks
        measures = quick_measures(region, spacing)
        if quick:
            return measures
        whole = self._whole_photo()  # Converting only the sampled pixels to sRGB saves most of the time.
        colours = region_colours(whole.pixels, region, partial(to_srgb, profile=whole.profile))
        return measures | shape_measures(region.patch, spacing) | colours

    def overlay(self) -> Pixels:
        """The photo with the outline drawn on it, as (H, W, 3) uint8 RGB.

        >>> dermseg.segment("photo.jpg").overlay().shape
        (450, 600, 3)
        """
        return outlined(self.pixels(), self.region)

    def crop(self, *, margin: float = CROP_MARGIN, square: bool = False, size: int | None = None) -> Pixels:
        """The photo around the lesion, as uint8 RGB. If the mask is empty, it is the whole photo.

        Args:
            margin: the space around the lesion's box, as a share of the box's longer side.
            square: make it square. Black is added only where the photo is too narrow for that.
            size: make it square, and resize it to this side in pixels. The default keeps the photo's resolution.

        >>> dermseg.segment("photo.jpg").crop(size=224).shape
        (224, 224, 3)
        """
        return cut_out(self.pixels(), self.without_specks, margin, square, size).copy()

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
        """`pixels` to draw on. The lesion forgets them, which saves a copy of a large photo."""
        pixels = self.pixels()
        if self.photo.pixels.shape[:2] == self.photo.shape:  # Forgetting would free nothing.
            return pixels.copy()
        self._decoded.clear()
        return np.require(pixels, requirements=["C", "W"])

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Writes the mask as a PNG of 0 and 255.

        Args:
            path: a name that ends in .png, or a file that is open for writing bytes. For a NIfTI photo, a name that
                ends in .nii.gz gives a NIfTI mask with the photo's geometry.

        >>> dermseg.segment("photo.jpg").save("mask.png")
        """
        if not isinstance(path, str | os.PathLike):
            path.write(mask_png(self.region))
            return
        target, source = Path(path), self.photo.source
        photo = Path(source) if isinstance(source, str | os.PathLike) else None
        if photo and target.exists() and target.samefile(photo):
            raise UsageError(f"{target} is the photo itself; choose another name for its mask")
        if target.suffix.lower() == ".png":
            write_bytes(target, mask_png(self.region))
        elif photo and is_nifti(photo) and target.name.lower().endswith(".nii.gz"):
            write_bytes(target, mask_file(self.region, photo))
        else:
            raise UsageError(f"{target}: a mask is saved as .png, or as .nii.gz if its photo is NIfTI")

    def _repr_png_(self) -> bytes:
        size = [max(1, round(side * NOTEBOOK_SIDE / max(self.photo.shape))) for side in self.photo.shape[::-1]]
        picture = cv2.resize(from_landscape(self.photo.pixels, self.photo.shape), size, interpolation=cv2.INTER_CUBIC)
        mask = cv2.resize(self.region.pixels(), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
        return picture_file(outlined(np.asarray(picture, np.uint8), Region.of(mask)), ".png")
