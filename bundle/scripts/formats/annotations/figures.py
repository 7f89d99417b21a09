"""The kinds of figure that annotation tools draw. They hold bytes, not arrays, so that they are small and hashable."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from ...errors import DermsegError
from ...imaging.arrays import Pixels, Size
from ...imaging.outline import Region
from ...imaging.polygons import Polygon, as_polygon, filled, painted, union
from ..limits import check_size

# These formats count from the top left pixel's corner, and dermseg from its centre.
CORNER = 0.5
# The pixels whose centres are inside, or those that Pillow or OpenCV paints, which include the outline's own.
Fill: TypeAlias = Literal["centres", "pillow", "opencv", "opencv in shares"]


@dataclass(frozen=True, slots=True)
class Outline:
    """A polygon and its holes, filled as the format's own library fills them."""

    label: str
    rings: tuple[bytes, ...]
    fill: Fill

    @classmethod
    def of(cls, label: str, rings: Iterable[ArrayLike], fill: Fill = "centres") -> "Outline":
        return cls(label, tuple(as_polygon(ring).tobytes() for ring in rings), fill)

    def region(self, shape: Size) -> Region:
        rings = [np.frombuffer(ring).reshape(-1, 2) for ring in self.rings]
        if self.fill == "centres":
            return filled([ring - CORNER for ring in rings], shape)
        if self.fill == "pillow":
            image = Image.new("L", shape[::-1])
            ImageDraw.Draw(image).polygon(rings[0].ravel().tolist(), fill=255, outline=255)
            left, top, right, bottom = image.getbbox() or (0, 0, 0, 0)
            return Region(np.array(image.crop((left, top, right, bottom))), top, left, shape)
        return painted([ring * shape[::-1] for ring in rings] if self.fill == "opencv in shares" else rings, shape)


@dataclass(frozen=True, slots=True)
class Runs:
    """The lengths of runs of skin and lesion in turn, through a window: along rows ("C") or down columns ("F")."""

    label: str
    lengths: bytes
    size: Size
    order: Literal["C", "F"]
    top: int = 0
    left: int = 0

    def region(self, shape: Size) -> Region:
        check_size(*self.size[::-1])
        lengths = np.frombuffer(self.lengths, np.int64)
        area = self.size[0] * self.size[1]
        if lengths.sum() != area or lengths.min() < 0 or lengths.max() > area:
            raise DermsegError(f"its run lengths do not add up to {self.size[1]} x {self.size[0]} pixels")
        values = np.repeat((np.arange(len(lengths)) % 2).astype(np.uint8), lengths)
        return placed(values.reshape(self.size, order=self.order), self.top, self.left, shape)


@dataclass(frozen=True, slots=True)
class Bitmap:
    label: str
    png: bytes
    top: int
    left: int

    def region(self, shape: Size) -> Region:
        try:
            with Image.open(io.BytesIO(self.png), formats=["PNG"]) as image:
                check_size(*image.size)
                return placed(np.asarray(image.convert("L")), self.top, self.left, shape)
        except (OSError, SyntaxError, Image.DecompressionBombError):
            raise DermsegError("a mask inside it is damaged") from None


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

    def region(self, shape: Size) -> Region:
        (left, top), (right, bottom) = np.reshape(self.corners, (2, 2)) * (shape[::-1] if self.relative else 1)
        return painted([np.array([(left, top), (right, top), (right, bottom), (left, bottom)])], shape)


Figure: TypeAlias = Outline | Runs | Bitmap | Mark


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
    part = Region.of(inside != 0)
    return Region(part.patch, part.top + max(0, top), part.left + max(0, left), shape)


def run_lengths(values: NDArray[Any]) -> list[int]:
    """Of a flat array. The first run is of zeros, and may be empty."""
    inside = values != 0
    changes = np.flatnonzero(np.diff(inside, prepend=False))
    return [int(length) for length in np.diff(changes, prepend=0, append=len(inside))]
