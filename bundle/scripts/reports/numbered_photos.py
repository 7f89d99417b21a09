"""A whole photo with the outline and the number of each lesion, and crops of it."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..formats.encoding import picture_file
from ..formats.photos import read_photo
from ..imaging.arrays import Pixels, Size, from_landscape
from ..imaging.outline import Region

JPEG_QUALITY = 80
GREY = (128, 128, 128)  # for what lies outside the photo


class Mark(NamedTuple):
    """One lesion, in the picture's pixels."""

    number: int
    outline: str  # an SVG path
    x: float
    y: float
    radius: float
    change: str
    label: tuple[float, float]  # the middle of its number


class NumberedPhoto(NamedTuple):
    jpeg: bytes
    width: int
    height: int
    font_size: float
    marks: list[Mark]


def outline_path(region: Region, to_picture: NDArray[Any]) -> str:
    """`to_picture` is a 2 x 3 matrix, from the photo's pixels to the picture's."""
    # A border runs through the middles of the outermost pixels. So it would hide an enlarged lesion of a few pixels.
    zoom = math.hypot(*to_picture[0, :2])
    fineness = math.ceil(zoom)
    fine = cv2.resize(np.pad(region.patch, 1), None, fx=fineness, fy=fineness)
    borders = cv2.findContours((fine > 100).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corner = np.array([region.left, region.top]) - 1.5
    tolerance = max(0.5, 0.3 * zoom)  # An enlarged outline should not show its pixels' steps.
    path = ""
    for border in borders:
        points = cv2.transform(((border + 0.5) / fineness + corner).astype(np.float32), to_picture)
        corners = cv2.approxPolyDP(points, tolerance, True).ravel()
        path += "M" + " ".join(f"{value:.1f}" for value in corners) + "z"
    return path


def with_label_places(marks: Sequence[Mark], font_size: float, width: int, height: int) -> list[Mark]:
    """Puts each number on the side of its lesion where it hides least of the other lesions and numbers."""
    taken = np.zeros((height, width), np.uint8)
    for mark in marks:
        cv2.circle(taken, (round(mark.x), round(mark.y)), round(mark.radius) + 1, 1, cv2.FILLED)
    placed = []
    for mark in marks:
        half_width, half_height = 0.35 * font_size * len(str(mark.number)), 0.5 * font_size
        gap = mark.radius + font_size / 3
        choices = []
        for across, down in ((1, 0), (-1, 0), (0, -1), (0, 1), (0.8, -0.8), (-0.8, 0.8)):
            x = float(np.clip(mark.x + across * (gap + half_width), half_width, width - half_width))
            y = float(np.clip(mark.y + down * (gap + half_height), half_height, height - half_height))
            box = taken[int(y - half_height) : int(y + half_height), int(x - half_width) : int(x + half_width)]
            choices.append((box, (round(x, 1), round(y, 1))))
        box, label = min(choices, key=lambda choice: np.count_nonzero(choice[0]))
        box[:] = 1
        placed.append(mark._replace(label=label))
    return placed


class ReducedPhoto(NamedTuple):
    """Upright, and decoded no larger than its pictures need."""

    pixels: Pixels
    shape: Size  # of the photo itself
    spacing: tuple[float, float] | None

    @classmethod
    def read(cls, path: Path, shape: Size, zoom: float) -> "ReducedPhoto":
        """`zoom` is the most picture pixels that one pixel of the photo will get."""
        step = 2 ** max(0, int(math.log2(1 / zoom)))  # A JPEG decodes fastest at a half or a quarter of its size.
        photo = read_photo(path, (math.ceil(min(shape) / step), math.ceil(max(shape) / step)))
        return cls(from_landscape(photo.pixels, photo.shape), photo.shape, photo.spacing)

    def warped(self, to_picture: NDArray[Any], size: tuple[int, int]) -> Pixels:
        """`to_picture` is a 2 x 3 matrix, from the photo's pixels to those of a picture of this width and height."""
        stretch = np.divide(self.shape[::-1], self.pixels.shape[1::-1])
        to_photo = np.vstack([np.c_[np.diag(stretch), (stretch - 1) / 2], [0, 0, 1]])
        return np.asarray(cv2.warpAffine(self.pixels, to_picture @ to_photo, size, borderValue=GREY), np.uint8)

    def numbered(self, side: int, lesions: Iterable[tuple[int, Region, str]]) -> NumberedPhoto:
        """`side` is the picture's longer one. Each lesion is given as its number, its region and its change."""
        zoom = side / max(self.shape)
        height, width = (max(1, round(length * zoom)) for length in self.shape)
        picture = np.asarray(cv2.resize(self.pixels, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
        to_picture = np.array([[zoom, 0, zoom / 2], [0, zoom, zoom / 2]])
        marks = []
        for number, region, change in lesions:
            rows, columns = region.patch.shape
            x = round(zoom * (region.left + columns / 2), 1)
            y = round(zoom * (region.top + rows / 2), 1)
            radius = round(zoom * max(rows, columns) / 2, 1)
            marks.append(Mark(number, outline_path(region, to_picture), x, y, radius, change, (x, y)))
        # The page shows each picture at a fixed width. The more lesions it has, the smaller their numbers are.
        font_size = round(width / float(np.interp(len(marks), (4, 12, 150), (18, 36, 55))), 1)
        jpeg = picture_file(picture, ".jpg", JPEG_QUALITY)
        return NumberedPhoto(jpeg, width, height, font_size, with_label_places(marks, font_size, width, height))
