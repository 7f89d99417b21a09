"""Reads a mask however it was saved, and brings it to a network's size."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ..errors import DermsegError
from ..imaging.arrays import Mask, Pixels, Size, to_landscape
from ..imaging.outline import Region
from .limits import check_same_size
from .mask_polarity import lesion_side
from .mask_values import binarise, bright_side, labelled_in, lesion_in, rim_of
from .photos import Source
from .picture_formats import is_file, naming, path_or_content, read_raster
from .raster import Raster, upright
from .tensors import Tensor, array_of

LEAST_HOLE = 0.002  # of the frame; a smaller one may be a slip of the brush in a lesion that fills the frame
LEAST_BAY = 0.1  # of the frame; a smaller bay may be skin beside a lesion that all but fills the frame
THIN = 0.3  # A drawn line covers less than this share of what it encloses.


def read_mask(
    path: Path,
    shape: Size | None = None,
    partner: str = "its photo",
    strict: bool = False,
    label: str | None = None,
    lesion_is_bright: bool | None = None,
) -> Mask:
    """True on the lesion. See `read_region`."""
    return read_region(path, shape, partner, strict, label, lesion_is_bright).mask()


def read_region(
    path: Path | bytes,
    shape: Size | None = None,
    partner: str = "its photo",
    strict: bool = False,
    label: str | None = None,
    lesion_is_bright: bool | None = None,
) -> Region:
    """With `shape`, a mask of another shape is an error.

    With `strict`, so is an inverted or unfilled mask. A poor model may predict one, but no person means it.
    `label` names the lesion's value or colour, in a mask that has several. `lesion_is_bright` is for a mask whose
    values and colours disagree; see `mask_polarity`.
    """
    raster = read_raster(path)
    with naming(path):
        check_same_size(raster.shape, shape, partner)
        if label is not None:
            region = labelled_in(raster, label)
        else:
            bright = bright_side(raster)
            region = lesion_in(raster) if bright is None else Region.of(lesion_side(bright, lesion_is_bright))
        if raster.orientation != 1:
            region = Region.around(upright(region.pixels(), raster.orientation), 0, 0, raster.shape)
        if strict and region.patch.size:
            check_plausible(region)
        return region


def given_region(mask: Source | ArrayLike, shape: Size) -> Region:
    """A caller's mask for a photo of this shape: a path, bytes, an open file, a Pillow image, an array or a tensor."""
    if is_file(mask):
        return read_region(path_or_content(mask), shape)
    values = array_of(mask) if isinstance(mask, Tensor) else np.asarray(mask)
    if values.shape == (*shape, 3) and isinstance(mask, Tensor):  # a mask file in colour, as MONAI loads it
        return lesion_in(Raster(np.ascontiguousarray(values)))
    if values.shape != shape:
        raise DermsegError(f"the mask's shape is {values.shape}, but the photo's height and width are {shape}")
    return Region.of(values if values.dtype == bool else binarise(np.ascontiguousarray(values)))


def check_plausible(region: Region) -> None:
    patch, area = region.patch, cv2.countNonZero(region.patch)
    if area < THIN * patch.size and is_outline(patch, area):
        raise DermsegError("the mask is an outline with nothing inside; fill it")
    if patch.shape == region.shape and surrounds_its_skin(patch, area):
        raise DermsegError(
            "the mask looks inverted, since the lesion surrounds the skin; save the lesion as white on black"
        )


def holds_the_rim(mask: NDArray[Any]) -> bool:
    rim = rim_of(mask)
    return bool(np.count_nonzero(rim) > rim.size / 2)


def surrounds_its_skin(patch: Pixels, area: int) -> bool:
    skin = patch.size - area
    if rim_of(patch).all():
        return skin > LEAST_HOLE * patch.size
    if skin < LEAST_BAY * patch.size or not holds_the_rim(patch):
        return False
    # The skin around a real lesion lies outside that lesion's hull.
    outlines = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.fillConvexPoly(np.zeros_like(patch), cv2.convexHull(np.concatenate(list(outlines))), (1,))
    return cv2.countNonZero(hull) - area > 0.7 * skin


def is_outline(patch: Pixels, area: int) -> bool:
    # Hulls, since a line may have a gap, or end at the frame.
    outlines = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if area >= THIN * sum(cv2.contourArea(cv2.convexHull(outline)) for outline in outlines):
        return False
    # A lesion can be a ring too, but a broader one than a pen draws.
    half_width = cv2.distanceTransform(np.pad(patch, 1), cv2.DIST_L2, 3).max()
    return bool(half_width <= max(4, 0.02 * max(patch.shape)))


def shrink_mask(mask: Mask, size: Size) -> Pixels:
    """The lesion's share of each pixel of the network's input, from 0 to 255."""
    shape = mask.shape[0], mask.shape[1]
    levels = Image.fromarray(mask.view(np.uint8) * np.uint8(255))
    small = levels.resize(size if shape[0] > shape[1] else size[::-1], Image.Resampling.BOX)
    return to_landscape(np.asarray(small), shape)
