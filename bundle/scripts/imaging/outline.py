"""From a network's probabilities back to a clean mask at the photo's own size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError
from ..storage.model_spec import ModelSpec
from .arrays import Mask, Pixels, Size, from_landscape

COMPARABLE = 0.2  # of the largest region's area: a second lesion, not a stray spot


@dataclass(frozen=True)
class Region:
    """A mask kept as its bounding box alone, which is most often a small part of a large photo."""

    patch: Pixels  # 0 and 255
    top: int
    left: int
    shape: Size

    @classmethod
    def around(cls, patch: Pixels, top: int, left: int, shape: Size) -> "Region":
        """From 0 and 255 in any window of the photo."""
        x, y, width, height = cv2.boundingRect(patch)
        return cls(patch[y : y + height, x : x + width], top + y, left + x, shape)

    @classmethod
    def of(cls, mask: Mask) -> "Region":
        box = cls.around(np.ascontiguousarray(mask).view(np.uint8), 0, 0, (mask.shape[0], mask.shape[1]))
        return replace(box, patch=(box.patch != 0) * np.uint8(255))

    def same_as(self, other: "Region") -> bool:
        placed = self.patch.size == 0 or (self.top, self.left) == (other.top, other.left)
        return placed and self.shape == other.shape and np.array_equal(self.patch, other.patch)

    @property
    def area(self) -> int:
        return cv2.countNonZero(self.patch)

    def pixels(self) -> Pixels:
        pixels = np.zeros(self.shape, np.uint8)
        pixels[self.window] = self.patch
        return pixels

    def sampled(self, grid: Size, window: tuple[slice, slice] | None = None) -> Pixels:
        """The region's value at the centre of each cell of a grid, which covers the window or else the photo."""
        rows, columns = window or (slice(0, self.shape[0]), slice(0, self.shape[1]))
        ys = cell_centres(rows, grid[0]) - self.top
        xs = cell_centres(columns, grid[1]) - self.left
        down = (ys >= 0) & (ys < self.patch.shape[0])
        across = (xs >= 0) & (xs < self.patch.shape[1])
        samples = np.zeros(grid, np.uint8)
        samples[np.ix_(down, across)] = self.patch[np.ix_(ys[down], xs[across])]
        return samples

    def mask(self) -> Mask:
        mask = np.zeros(self.shape, bool)
        np.not_equal(self.patch, 0, out=mask[self.window])
        return mask

    @property
    def window(self) -> tuple[slice, slice]:
        rows, columns = self.patch.shape
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)


def cell_centres(span: slice, cells: int) -> NDArray[Any]:
    return np.asarray(span.start + ((np.arange(cells) + 0.5) * (span.stop - span.start) / cells).astype(int))


def largest(borders: Sequence[NDArray[Any]], share: float) -> list[NDArray[Any]]:
    """The borders that enclose `share` or more of what the largest does, largest first."""
    areas = [cv2.contourArea(border) + 1 for border in borders]
    order = sorted(range(len(areas)), key=areas.__getitem__, reverse=True)
    return [borders[index] for index in order if areas[index] >= share * areas[order[0]]]


def to_levels(probabilities: NDArray[Any]) -> Pixels:
    """Probabilities as 0 to 255, the form in which everything after the network takes them."""
    if not np.isfinite(probabilities).all():
        raise DermsegError("the network's output is not finite: its weights are damaged, or its training diverged")
    return np.asarray(cv2.convertScaleAbs(probabilities, alpha=255), np.uint8)


def enlarge(levels: Pixels, shape: Size, rows: slice = slice(None), columns: slice = slice(None)) -> Pixels:
    """Undoes `read_photo`'s turn and stretch. One axis at a time, so that little but the window asked for is made."""
    levels = from_landscape(levels, shape)
    # Cut both heights into the same number of bands. Each small band then enlarges to exactly one full-size band, so
    # only the bands that hold the wanted rows need enlarging.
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


def to_logits(probabilities: NDArray[Any]) -> NDArray[Any]:
    within = probabilities.clip(1e-7, 1 - 1e-7)
    return np.asarray(np.log(within / (1 - within)), np.float32)


def spread(logits: NDArray[Any], distance: float) -> NDArray[Any]:
    """Moves every level line outwards by `distance` pixels, or inwards below 0."""

    def by(radius: int) -> NDArray[Any]:
        disc = np.hypot(*(np.indices((2 * radius + 1,) * 2) - radius)) < radius + 0.3
        return (cv2.dilate if distance > 0 else cv2.erode)(logits, disc.view(np.uint8))

    whole, fraction = divmod(abs(distance), 1)
    return cv2.addWeighted(by(int(whole)), 1 - fraction, by(int(whole) + 1), fraction, 0)


def recentred(probabilities: NDArray[Any], spec: ModelSpec) -> NDArray[Any]:
    """Shifts the probabilities so that the model's outline lies at one half. Then 8 bits suffice at any threshold."""
    if spec.threshold == 0.5 and not spec.border:
        return probabilities
    threshold = (int(isodata(to_levels(probabilities))) + 0.5) / 255 if spec.threshold == "isodata" else spec.threshold
    logits = to_logits(probabilities) - to_logits(np.array(threshold))
    if spec.border:
        logits = spread(logits, spec.border * max(probabilities.shape))
    return np.asarray(1 / (1 + np.exp(-logits)), np.float32)


def outline_levels(probabilities: NDArray[Any], spec: ModelSpec) -> tuple[Pixels, int]:
    """Levels, and the one above which they are lesion."""
    if spec.threshold == "isodata" and not spec.border:
        levels = to_levels(probabilities)
        return levels, int(isodata(levels))
    return to_levels(recentred(probabilities, spec)), 127


def cut_region(levels: Pixels, level: int, shape: Size, cleanup: str, all_lesions: bool = False) -> Region:
    """Enlarges the probabilities, not a small mask, so that the border is smooth; then cleans up."""
    small = from_landscape(levels, shape)
    x, y, width, height = cv2.boundingRect((small > level).view(np.uint8))
    rows = covered(y, height, small.shape[0], shape[0])
    columns = covered(x, width, small.shape[1], shape[1])
    patch = enlarge(levels, shape, rows, columns)
    cv2.threshold(patch, level, 255, cv2.THRESH_BINARY, dst=patch)
    return Region.around(clean(patch, cleanup, all_lesions), rows.start, columns.start, shape)


def covered(start: int, length: int, small: int, full: int) -> slice:
    """The full-size pixels that a span of small ones can reach through interpolation."""
    return slice(max(0, (start - 1) * full // small), min(full, (start + length + 1) * full // small + 1))


def clean(patch: Pixels, cleanup: str, all_lesions: bool = False) -> Pixels:
    """In place. Keeps the largest region, or with `all_lesions` those comparable to it; `solid` also fills holes."""
    if cleanup == "solid":
        contours = cv2.findContours(patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        if len(contours) > 1:  # A single border is already one region without holes.
            patch[:] = 0
            for border in largest(contours, COMPARABLE)[: None if all_lesions else 1]:
                cv2.drawContours(patch, [border], 0, 255, cv2.FILLED)
    elif cleanup == "largest" and patch.any():
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(patch)
        areas = statistics[1:, cv2.CC_STAT_AREA]
        kept = np.flatnonzero(areas >= COMPARABLE * areas.max()) if all_lesions else areas.argmax()
        patch[~np.isin(labels, kept + 1)] = 0
    return patch
