"""From a network's probabilities back to a clean mask at the photo's own size."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError
from ..storage.spec import ModelSpec
from .arrays import Mask, Pixels, Size, from_landscape


@dataclass(frozen=True)
class Region:
    """A mask kept as its bounding box alone, which is most often a small part of a large photo."""

    patch: Pixels  # 0 and 255
    top: int
    left: int
    shape: Size

    def pixels(self) -> Pixels:
        pixels = np.zeros(self.shape, np.uint8)
        pixels[self.window] = self.patch
        return pixels

    def mask(self) -> Mask:
        mask = np.zeros(self.shape, bool)
        np.not_equal(self.patch, 0, out=mask[self.window])
        return mask

    @property
    def window(self) -> tuple[slice, slice]:
        rows, columns = self.patch.shape
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)


def to_levels(probabilities: NDArray[Any]) -> Pixels:
    """Probabilities as 0 to 255, the form in which everything after the network takes them."""
    if not np.isfinite(probabilities).all():
        raise DermsegError("the network's output is not finite: its weights are damaged, or its training diverged")
    return np.asarray(cv2.convertScaleAbs(probabilities, alpha=255), np.uint8)


def enlarge(levels: Pixels, shape: Size, rows: slice = slice(None), columns: slice = slice(None)) -> Pixels:
    """Undoes `read_photo`'s turn and stretch. One axis at a time, so that little but the window asked for is made."""
    levels = from_landscape(levels, shape)
    # The two grids meet between these bands, so a run of whole bands enlarges just as it does within the picture.
    bands = math.gcd(len(levels), shape[0])
    small, full = len(levels) // bands, shape[0] // bands
    start, stop, _ = rows.indices(shape[0])
    reach = math.ceil(full / small)
    first, last = max(0, (start - reach) // full), min(bands, math.ceil((stop + reach) / full))
    wide = cv2.resize(levels[first * small : last * small], (shape[1], (last - first) * small))[:, columns]
    tall = cv2.resize(wide, (wide.shape[1], (last - first) * full))
    return np.asarray(tall[start - first * full : stop - first * full], np.uint8)


def isodata(levels: Pixels) -> float:
    """The level midway between the means of the pixels below and above it."""
    level = float(levels.mean())
    for _ in range(256):
        above = levels > level
        if not above.any():
            break
        level, previous = float(levels[above].mean() + levels[~above].mean()) / 2, level
        if level == previous:
            break
    return level


def cut_level(levels: Pixels, spec: ModelSpec) -> int:
    return int(isodata(levels) if spec.threshold == "isodata" else 255 * spec.threshold)


def find_region(levels: Pixels, shape: Size, spec: ModelSpec) -> Region:
    """Enlarges the probabilities, not a small mask, so that the border is smooth; then cleans up."""
    level = cut_level(levels, spec)
    small = from_landscape(levels, shape)
    x, y, width, height = cv2.boundingRect((small > level).view(np.uint8))
    rows = covered(y, height, small.shape[0], shape[0])
    columns = covered(x, width, small.shape[1], shape[1])
    patch = enlarge(levels, shape, rows, columns)
    cv2.threshold(patch, level, 255, cv2.THRESH_BINARY, dst=patch)
    patch = clean(patch, spec.cleanup)
    x, y, width, height = cv2.boundingRect(patch)
    return Region(patch[y : y + height, x : x + width], rows.start + y, columns.start + x, shape)


def covered(start: int, length: int, small: int, full: int) -> slice:
    """The full-size pixels that a span of small ones can reach through interpolation."""
    return slice(max(0, (start - 1) * full // small), min(full, (start + length + 1) * full // small + 1))


def clean(patch: Pixels, cleanup: str) -> Pixels:
    if cleanup == "solid":
        contours = cv2.findContours(patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        if len(contours) > 1:  # A single border is already one region without holes.
            patch[:] = 0
            cv2.drawContours(patch, [max(contours, key=cv2.contourArea)], 0, 255, cv2.FILLED)
    elif cleanup == "largest" and patch.any():
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(patch)
        patch[labels != 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()] = 0
    return patch
