"""The reduced copy of a wide photo that finding and matching work on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from ..formats.photos import Photo, Source, read_photo
from ..imaging.arrays import Pixels, Size, is_portrait

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Places: TypeAlias = NDArray[Any]  # complex: x + iy, so that a turn and a zoom are one multiplication

LONG_SIDE = 1536
LEAST_READ = (1, 1400)  # A large JPEG decodes fastest at a half or a quarter of its size, which may be a bit less.
MOST_ENLARGED = 2.5
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 6)  # The 6 keeps the noise of black pixels small.


def read_wide_photo(source: Source, checksum: bool = False) -> Photo:
    return read_photo(source, LEAST_READ, checksum=checksum, stretch=False)


def is_wide_photo(photo: Photo) -> bool:
    """Whether its pixels are as `read_wide_photo` gives them, so that it need not be decoded again."""
    height, width = photo.pixels.shape[:2]
    is_large_enough = width >= min(LEAST_READ[1], max(photo.shape))
    return bool(is_large_enough and abs(height - width * min(photo.shape) / max(photo.shape)) < 2)


@dataclass(frozen=True)
class Picture:
    """An upright copy of a photo, at another size."""

    pixels: Pixels
    photo_shape: Size

    @classmethod
    def of(cls, photo: Photo) -> "Picture":
        """The working copy of a photo that `read_wide_photo` read. Lesions are a few pixels to 100 across in it."""
        long_side = min(LONG_SIDE, MOST_ENLARGED * max(photo.shape))
        pixels = photo.pixels
        if not 0.9 * long_side <= max(pixels.shape) <= long_side:
            pixels = resized(pixels, long_side / max(pixels.shape[:2]))
        if is_portrait(photo.shape):
            pixels = np.asarray(cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE), np.uint8)
        return cls(pixels, photo.shape)

    def scaled(self, factor: float) -> "Picture":
        return Picture(resized(self.pixels, factor), self.photo_shape)

    @cached_property
    def scales(self) -> Floats:
        """Its pixels for one pixel of the photo, across and down. The two differ only by rounding."""
        return np.asarray(np.divide(self.pixels.shape[1::-1], self.photo_shape[::-1]))

    @cached_property
    def scale(self) -> float:
        return float(self.scales.mean())

    def from_photo(self, points: Floats) -> Floats:
        return (points + 0.5) * self.scales - 0.5

    def to_photo(self, points: Floats) -> Floats:
        return (points + 0.5) / self.scales - 0.5


def resized(pixels: Pixels, factor: float) -> Pixels:
    size = [max(1, round(side * factor)) for side in pixels.shape[1::-1]]
    # Linear interpolation is several times faster than area, and takes in every pixel down to half the size.
    method = cv2.INTER_CUBIC if factor > 1 else cv2.INTER_LINEAR if factor >= 0.5 else cv2.INTER_AREA
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)


def logarithm(pixels: Pixels) -> Floats:
    """In these units a spot is equally dark in bright light and in shadow."""
    return np.asarray(cv2.LUT(pixels, LOG_LEVELS), np.float32)


def window_at(values: NDArray[Any], centre: Floats, axes: Floats, size: Size) -> NDArray[Any]:
    """A window of `size` around a point. One step across or down it is the first or second column of `axes`."""
    middle = (np.array(size[::-1]) - 1) / 2
    to_values = np.column_stack([axes, centre - axes @ middle])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_values, size[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def nearest(points: Floats, others: Floats, count: int = 1) -> tuple[Floats, Indices]:
    """For each point, the distances to the nearest others and their indices: two arrays of (points, count)."""
    ours, theirs = np.ascontiguousarray(points, np.float32), np.ascontiguousarray(others, np.float32)
    distances, indices = cv2.batchDistance(ours, theirs, cv2.CV_32F, normType=cv2.NORM_L2, K=min(count, len(others)))
    return np.asarray(distances, np.float32), np.asarray(indices, np.int32)


def as_complex(points: Floats) -> Places:
    return np.asarray(points[..., 0] + 1j * points[..., 1])


def as_points(places: Places) -> Floats:
    return np.stack([places.real, places.imag], axis=-1)
