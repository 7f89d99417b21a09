"""The kinds of figure that annotation tools draw. They hold bytes, not arrays, so that they are small and hashable.

A figure's `cost` is the work to draw it, in pixels. It is known before any memory is taken.
"""

import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from ...errors import DermsegError
from ...imaging.arrays import Pixels, Size
from ...imaging.outline import Region
from ...imaging.polygons import Polygon, as_polygon, filled, painted, union
from ..limits import MOST_INNER_BYTES, check_size
from ..pillow import header_of

# These formats count from the top left pixel's corner, and dermseg from its centre.
CORNER = 0.5
# The pixels whose centres are inside, or those that Pillow or OpenCV paints, which include the outline's own.
Fill: TypeAlias = Literal["centres", "centres in shares", "pillow", "opencv", "opencv in shares"]
Window: TypeAlias = tuple[slice, slice]
CROSSING_COST = 50  # pixels, which take as long to fill as it takes to find where an edge crosses a row
DAMAGED = "a mask inside it is damaged"


@dataclass(frozen=True, slots=True)
class Outline:
    """A polygon and its holes, filled as the format's own library fills them."""

    label: str
    rings: tuple[bytes, ...]
    fill: Fill

    @classmethod
    def of(cls, label: str, rings: Iterable[ArrayLike], fill: Fill = "centres") -> "Outline":
        return cls(label, tuple(as_polygon(ring).tobytes() for ring in rings), fill)

    def polygons(self, shape: Size) -> list[Polygon]:
        scale = shape[::-1] if self.fill.endswith("in shares") else 1
        return [np.frombuffer(ring).reshape(-1, 2) * scale for ring in self.rings]

    def cost(self, shape: Size) -> int:
        points = np.concatenate(self.polygons(shape))
        rows_crossed = np.abs(np.diff(points[:, 1].clip(0, shape[0]))).sum()
        return area_of(window_around(points, shape)) + CROSSING_COST * int(rows_crossed)

    def region(self, shape: Size) -> Region:
        rings = self.polygons(shape)
        if self.fill.startswith("centres"):
            return filled([ring - CORNER for ring in rings], shape)
        if self.fill != "pillow":
            return painted(rings, shape)
        rows, columns = window_around(rings[0], shape)
        image = Image.new("L", (columns.stop - columns.start, rows.stop - rows.start))
        ImageDraw.Draw(image).polygon((rings[0] - (columns.start, rows.start)).ravel().tolist(), 255, 255)
        return placed(np.asarray(image), rows.start, columns.start, shape)


@dataclass(frozen=True, slots=True)
class Runs:
    """The lengths of runs of skin and lesion in turn, through a window: along rows ("C") or down columns ("F")."""

    label: str
    lengths: bytes
    size: Size
    order: Literal["C", "F"]
    top: int = 0
    left: int = 0

    def cropped(self) -> tuple[NDArray[np.int64], Size, Size]:
        """The lengths within the lesion's own box, that box's size, and its corner; all with lines as the rows."""
        check_size(*self.size[::-1])
        lengths, area = np.frombuffer(self.lengths, np.int64), self.size[0] * self.size[1]
        if lengths.sum() != area or lengths.min() < 0 or lengths.max() > area:
            raise DermsegError(f"its run lengths do not add up to {self.size[1]} x {self.size[0]} pixels")
        runs = lengths.cumsum()[: len(lengths) // 2 * 2].reshape(-1, 2)
        runs = runs[runs[:, 0] < runs[:, 1]] - (0, 1)  # the first and last pixel of each run of lesion
        if not len(runs):
            return np.zeros(1, np.int64), (0, 0), (0, 0)
        line_length = self.size[self.order == "C"]
        lines, places = np.divmod(runs, line_length)
        first, last = (0, line_length - 1) if np.diff(lines).any() else (int(places.min()), int(places.max()))
        height, width = int(lines[-1, 1] - lines[0, 0]) + 1, last + 1 - first
        edges = (lines - lines[0, 0]) * width + places - first + (0, 1)
        return np.diff(edges.ravel(), prepend=0, append=height * width), (height, width), (int(lines[0, 0]), first)

    def cost(self, shape: Size) -> int:
        return int(np.prod(self.cropped()[1]))

    def region(self, shape: Size) -> Region:
        lengths, size, (top, left) = self.cropped()
        values = np.repeat(np.resize(np.array([0, 255], np.uint8), len(lengths)), lengths).reshape(size)
        if self.order == "F" and values.size:
            values, top, left = np.asarray(cv2.transpose(values), np.uint8), left, top
        return placed(values, self.top + top, self.left + left, shape)


@dataclass(frozen=True, slots=True)
class Bitmap:
    label: str
    content: bytes  # a PNG file, as it is or compressed again with zlib
    top: int
    left: int

    def png(self, count: int) -> bytes:
        """Its first bytes."""
        try:
            is_plain = self.content.startswith(b"\x89PNG")
            return self.content[:count] if is_plain else zlib.decompressobj().decompress(self.content, count)
        except zlib.error:
            raise DermsegError(DAMAGED) from None

    def cost(self, shape: Size) -> int:
        width, height = struct.unpack_from(">II", self.png(24).ljust(24, b"\0"), 16)
        if width * height > 2 * shape[0] * shape[1]:
            raise DermsegError(f"a mask inside it is {width} x {height} pixels, far larger than its photo")
        return int(width * height)

    def region(self, shape: Size) -> Region:
        png = self.png(MOST_INNER_BYTES + 1)
        if len(png) > MOST_INNER_BYTES:
            raise DermsegError(f"a mask inside it is over the limit of {MOST_INNER_BYTES // 10**6} MB")
        try:
            values = np.asarray(header_of(png, "Png").convert("L"))
        except (OSError, SyntaxError):
            raise DermsegError(DAMAGED) from None
        return placed(np.asarray(cv2.threshold(values, 0, 255, cv2.THRESH_BINARY)[1]), self.top, self.left, shape)


@dataclass(frozen=True, slots=True)
class Mark:
    """A box, line or point. It says where something is, but not its outline."""

    label: str
    kind: str
    corners: tuple[float, ...]  # left, top, right, bottom
    relative: bool = False

    @classmethod
    def of(cls, label: str, kind: str, points: ArrayLike, relative: bool = False) -> "Mark":
        xy = as_polygon(np.tile(pairs(points), (3, 1)))
        return cls(label, kind, (*xy.min(0).tolist(), *xy.max(0).tolist()), relative)

    def window(self, shape: Size) -> Window:
        return window_around(np.reshape(self.corners, (2, 2)) * (shape[::-1] if self.relative else 1), shape)

    def cost(self, shape: Size) -> int:
        return area_of(self.window(shape))


Figure: TypeAlias = Outline | Runs | Bitmap | Mark


def window_around(points: Polygon, shape: Size) -> Window:
    (left, top), (right, bottom) = np.clip([points.min(0), points.max(0) + 1.5], 0, shape[::-1]).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


def area_of(window: Window) -> int:
    rows, columns = window
    return int((rows.stop - rows.start) * (columns.stop - columns.start))


def pairs(numbers: ArrayLike) -> Polygon:
    flat = np.asarray(numbers, np.float64).ravel()
    if len(flat) % 2:
        raise DermsegError(f"a polygon has {len(flat)} numbers, which are not pairs of x and y")
    return flat.reshape(-1, 2)


def ellipse(centre: ArrayLike, radii: ArrayLike, degrees: float = 0) -> Polygon:
    angles, turn = np.radians(np.arange(360)), np.radians(degrees)
    upright = np.column_stack([np.cos(angles), np.sin(angles)]) * radii
    return np.asarray(upright @ [(np.cos(turn), np.sin(turn)), (-np.sin(turn), np.cos(turn))] + centre)


def placed(window: Pixels, top: int, left: int, shape: Size) -> Region:
    inside = window[max(0, -top) : max(0, shape[0] - top), max(0, -left) : max(0, shape[1] - left)]
    if inside.size == 0:
        return union([], shape)
    return Region.around(inside, max(0, top), max(0, left), shape)


def run_lengths(values: NDArray[Any]) -> list[int]:
    """Of a flat array. The first run is of zeros, and may be empty."""
    inside = values != 0
    changes = np.flatnonzero(np.diff(inside, prepend=False))
    return [int(length) for length in np.diff(changes, prepend=0, append=len(inside))]
