"""A whole photo with the outline and the number of each lesion, and crops of it."""

import math
from collections.abc import Iterable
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
    change: str = ""


class NumberedPhoto(NamedTuple):
    jpeg: bytes
    width: int
    height: int
    marks: list[Mark]


def outline_path(region: Region, to_picture: NDArray[Any]) -> str:
    """`to_picture` is a 2 x 3 matrix, from the photo's pixels to the picture's."""
    borders = cv2.findContours(region.patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    path = ""
    for border in borders:
        points = cv2.transform((border + np.array([region.left, region.top])).astype(np.float32), to_picture)
        corners = cv2.approxPolyDP(points, 0.5, True).ravel()
        path += "M" + " ".join(f"{value:.1f}" for value in corners) + "z"
    return path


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
            marks.append(Mark(number, outline_path(region, to_picture), x, y, radius, change))
        return NumberedPhoto(picture_file(picture, ".jpg", JPEG_QUALITY), width, height, marks)
