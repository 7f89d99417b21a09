"""What every format's reader gives: the values as they are stored, and what the file says about showing them."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Pixels, Size

SIDEWAYS = (5, 6, 7, 8)
FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # For each EXIF orientation, OpenCV's flip after any transposition.


@dataclass(frozen=True)
class Raster:
    values: NDArray[Any]  # (H, W); or (H, W, C) with grey and alpha, RGB, or RGB and alpha
    orientation: int = 1  # as EXIF numbers it
    palette: Pixels | None = None  # (256, 4) RGBA, where the values are indices
    white_is_zero: bool = False
    spacing: tuple[float, float] | None = None  # millimetres between rows and between columns
    profile: bytes | None = None  # ICC
    white: int | None = None  # the value of white in a deep file, if the file says
    step: int = 1  # If the reader shrank the picture, the factor by which it did so.
    full: Size | None = None  # the size before that shrinking
    no_photo: str = ""  # why it can only be a mask

    @property
    def stored_shape(self) -> Size:
        return self.full or (self.values.shape[0], self.values.shape[1])

    @property
    def shape(self) -> Size:
        """Of the whole picture, as a viewer shows it."""
        return self.stored_shape[::-1] if self.orientation in SIDEWAYS else self.stored_shape

    @property
    def channels(self) -> int:
        return 1 if self.values.ndim == 2 else int(self.values.shape[2])


def upright(pixels: Pixels, orientation: int) -> Pixels:
    turned = cv2.transpose(pixels) if orientation in SIDEWAYS else pixels
    if orientation in FLIPS:
        turned = cv2.flip(turned, FLIPS[orientation], None if turned is pixels else turned)
    return np.asarray(turned, np.uint8)


def largest_step(shape: Size, least: Size | None) -> int:
    """How far a picture can shrink, and still be `least` when turned to landscape."""
    return max(1, min(min(shape) // least[0], max(shape) // least[1])) if least else 1


def power_of_two(most: int) -> int:
    """The largest up to `most`, and at least 1."""
    return 1 << max(0, most.bit_length() - 1)


def sample_of(values: NDArray[Any], count: int = 2**16) -> NDArray[Any]:
    """An even grid of about `count` pixels, or all of them."""
    step = max(1, int((values.shape[0] * values.shape[1] / count) ** 0.5))
    return values[::step, ::step]
