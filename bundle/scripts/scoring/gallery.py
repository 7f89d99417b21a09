"""The small pictures of a report: each photo whole and, where the lesion is small, a close-up of it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..formats.encoding import picture_file
from ..formats.photos import Photo, read_photo
from ..imaging.arrays import Mask, Pixels, Size, from_landscape
from ..imaging.outline import Region
from ..imaging.pictures import comparison, outlined
from .metrics import Window, window_of

MOST_CARDS = 600  # keeps the page's size, and memory, flat for any number of photos
LONGER_SIDE = 288
THUMBNAIL_SOURCE = (384, 512)
CLOSE_UP_FILL = 0.6  # the lesion's share of a close-up's side
LEAST_ZOOM, MOST_ZOOM = 2, 16
MOST_BLUR = 5  # A photo that a close-up would enlarge by more is read again, at a larger size.
NO_PHOTO = 160  # grey


class Pictures(NamedTuple):
    """JPEG files."""

    whole: bytes
    close_up: bytes | None = None


class View(NamedTuple):
    """A part of the frame, in the frame's proportions. `top` and `left` are shares of its sides."""

    zoom: float = 1
    top: float = 0
    left: float = 0

    def of(self, pixels: Pixels, size: Size, interpolation: int) -> Pixels:
        scale_y, scale_x = np.divide(pixels.shape[:2], size) / self.zoom
        x, y = self.left * pixels.shape[1] + (scale_x - 1) / 2, self.top * pixels.shape[0] + (scale_y - 1) / 2
        matrix, flags = np.array([[scale_x, 0, x], [0, scale_y, y]]), interpolation | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(pixels, matrix, size[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE))

    def of_mask(self, mask: Mask, size: Size) -> Mask:
        return self.of(mask.view(np.uint8), size, cv2.INTER_NEAREST) > 0

    def of_photo(self, photo: Photo | None, size: Size) -> Pixels:
        if photo is None:
            return np.full((*size, 3), NO_PHOTO, np.uint8)
        wanted = round(self.zoom * min(size)), round(self.zoom * max(size))
        if MOST_BLUR * photo.pixels.shape[1] < wanted[1] and photo.pixels.shape[1] < max(photo.shape):
            photo = read_photo(photo.source, (min(wanted[0], min(photo.shape)), min(wanted[1], max(photo.shape))))
        return self.of(from_landscape(photo.pixels, photo.shape), size, cv2.INTER_LINEAR)


def small_size(shape: Sequence[int]) -> Size:
    height, width = (math.ceil(side * LONGER_SIDE / max(shape)) for side in shape)
    return height, width


def close_up(masks: Sequence[Mask], window: Window) -> View | None:
    """Frames the masks' `window_of`, unless that is empty, or is large enough as it is."""
    (rows, columns), shape = window, masks[0].shape
    box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
    left, top, width, height = np.divide(box, shape[::-1] * 2).tolist()
    if max(width, height) > CLOSE_UP_FILL / LEAST_ZOOM or not any(mask[window].any() for mask in masks):
        return None
    side = max(max(width, height) / CLOSE_UP_FILL, 1 / MOST_ZOOM)
    top, left = (min(max(0, centre - side / 2), 1 - side) for centre in (top + height / 2, left + width / 2))
    return View(1 / side, top, left)


def painted(photo: Photo | None, masks: Sequence[Mask], window: Window, paint: Callable[..., Pixels]) -> Pictures:
    size = small_size(masks[0].shape)

    def picture(view: View) -> bytes:
        pixels = paint(view.of_photo(photo, size), *(view.of_mask(mask, size) for mask in masks))
        return picture_file(pixels, ".jpg", quality=75)

    near = close_up(masks, window)
    return Pictures(picture(View()), picture(near) if near else None)


def comparison_pictures(photo: Photo | None, predicted: Mask, truth: Mask, window: Window) -> Pictures:
    return painted(photo, [predicted, truth], window, comparison)


def outline_pictures(photo: Photo | None, mask: Mask) -> Pictures:
    def paint(pixels: Pixels, small: Mask) -> Pixels:
        return outlined(pixels, Region.of(small))

    return painted(photo, [mask], window_of([mask]), paint)
