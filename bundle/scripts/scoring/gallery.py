"""The small pictures of a report."""

from typing import NamedTuple

import cv2
import numpy as np

from ..formats.encoding import picture_file
from ..formats.photos import Photo
from ..imaging.arrays import Mask, Pixels, from_landscape
from ..imaging.outline import Region
from ..imaging.pictures import comparison, outlined

MOST_CARDS = 600  # keeps the page under 15 MB, and memory flat, for any number of photos
LONGER_SIDE = 256
THUMBNAIL_SOURCE = (192, 256)


class Card(NamedTuple):
    name: str
    group: str
    figures: dict[str, float]
    jpeg: bytes


def small_mask(mask: Mask) -> Mask:
    size = [max(1, round(side * LONGER_SIDE / max(mask.shape))) for side in mask.shape[::-1]]
    return np.asarray(cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0)


def small_photo(photo: Photo | None, mask: Mask) -> Pixels:
    """The photo at a small mask's size, upright and in proportion again; plain grey where there is no photo."""
    if photo is None:
        return np.full((*mask.shape, 3), 200, np.uint8)
    return np.asarray(cv2.resize(from_landscape(photo.pixels, photo.shape), mask.shape[::-1]), np.uint8)


def comparison_thumbnail(pixels: Pixels, predicted: Mask, truth: Mask) -> bytes:
    return picture_file(comparison(pixels, predicted, truth), ".jpg", quality=75)


def outline_thumbnail(photo: Photo, mask: Mask) -> bytes:
    small = small_mask(mask)
    region = Region(small * np.uint8(255), 0, 0, (small.shape[0], small.shape[1]))
    return picture_file(outlined(small_photo(photo, small), region), ".jpg", quality=75)
