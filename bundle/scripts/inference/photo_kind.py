"""Says what kind of picture an outline lies in: dermoscopy, a smartphone photo of a lesion, or something else.

A tiny network decides from colour and texture. It sees no probabilities, so it serves every model.
`tools/fit_photo_kind.py` fits it.
"""

import json
import math
from functools import cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Pixels
from .confidence import thumbnail

PhotoKind = Literal["dermoscopy", "smartphone", "other"]
KINDS: tuple[PhotoKind, ...] = ("dermoscopy", "smartphone", "other")  # in the order of the network's outputs
WEIGHTS = Path(__file__).with_suffix(".json")
NEAR, FAR = np.ones((3, 3), np.uint8), np.ones((9, 9), np.uint8)
GREY = (0, 126, 126), (255, 130, 130)  # in OpenCV's 8-bit CIELAB, where 128 is neutral
GREEN = (0, 0, 0), (255, 122, 255)
RIM, PAGE = 20, 245  # Darker is a lens's rim, and lighter a slide's margin.
LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
LINEAR = np.where(LEVELS > 0.04045, ((LEVELS + 0.055) / 1.055) ** 2.4, LEVELS / 12.92)
TO_XYZ = np.array([[0.43395, 0.37622, 0.18983], [0.21267, 0.71516, 0.07217], [0.01776, 0.10948, 0.87276]])  # over white
TO_LAB = np.array([[0, 116 * 2.55, 0, -16 * 2.55], [500, -500, 0, 128], [0, 200, -200, 128]])


def to_lab(small_photo: Pixels) -> Pixels:
    """OpenCV's 8-bit CIELAB. Its own conversion first builds tables, which takes longer than segmenting a photo."""
    xyz = cv2.transform(cv2.LUT(small_photo, LINEAR), TO_XYZ)
    curved = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.asarray(cv2.convertScaleAbs(cv2.transform(curved, TO_LAB)), np.uint8)


def colour_spread(lab: Pixels) -> float:
    """How much the colour varies over the picture, lightness aside, in CIELAB units."""
    return math.hypot(*cv2.meanStdDev(lab)[1].ravel()[1:])


def textures(grey: Pixels, lightness: Pixels) -> NDArray[Any]:
    """Four maps the size of a thumbnail: grain, roughness, slope and blotches."""
    grain = thumbnail(np.asarray(cv2.absdiff(grey, cv2.blur(grey, (3, 3)))))
    slope = cv2.magnitude(cv2.Sobel(lightness, cv2.CV_32F, 1, 0), cv2.Sobel(lightness, cv2.CV_32F, 0, 1)) / 8
    hairless = cv2.medianBlur(lightness.astype(np.float32), 5)  # OpenCV's 8-bit version is 40 times slower here.
    blotches = hairless - cv2.blur(hairless, (9, 9))
    maps = cv2.merge([grain.astype(np.float32), cv2.Laplacian(lightness, cv2.CV_32F), slope, blotches])
    return np.asarray(cv2.log(np.abs(maps) + 1))


def lighting(grey: Pixels, lightness: Pixels) -> list[float]:
    """Glints, dark specks, dark corners and light from one side. A dermatoscope's light is even, and has few glints."""
    smooth = cv2.blur(grey, (5, 5))
    glints = cv2.norm(cv2.subtract(grey, smooth)) / math.sqrt(grey.size)
    specks = cv2.norm(cv2.subtract(smooth, grey)) / math.sqrt(grey.size)
    quarters = cv2.resize(lightness, (2, 2), interpolation=cv2.INTER_AREA).ravel().tolist()
    top_left, top_right, bottom_left, bottom_right = quarters
    corners = sum(lightness.item(row, column) for row in (0, -1) for column in (0, -1))
    downwards = abs(top_left + top_right - bottom_left - bottom_right)
    sideways = abs(top_left + bottom_left - top_right - bottom_right)
    vignette = (corners - sum(quarters)) / 200
    return [math.log1p(glints), math.log1p(specks), vignette, math.log1p((downwards + sideways) / 2)]


def features(pixels: Pixels, small_photo: Pixels, mask: Mask) -> list[float]:
    """Measures of colour and texture in the lesion, its border, a ring around it, and the rest of the picture."""
    lab = to_lab(small_photo)
    lightness = np.ascontiguousarray(lab[..., 0], np.uint8)
    lesion = (thumbnail(mask * np.uint8(255)) > 0).view(np.uint8)
    border = cv2.morphologyEx(lesion, cv2.MORPH_GRADIENT, NEAR)
    ring = cv2.dilate(lesion, FAR) - lesion
    rest = cv2.erode(cv2.inRange(lightness, RIM, PAGE), NEAR) * (1 - lesion)
    inside, inner_spread = cv2.meanStdDev(lab, mask=lesion)
    around, outer_spread = cv2.meanStdDev(lab, mask=ring)
    grey = np.asarray(cv2.extractChannel(pixels, 1), np.uint8)
    maps = textures(grey, lightness)
    return [
        *(mean for part in (lesion, border, ring, rest) for mean in cv2.mean(maps, part)),
        *np.log1p([inner_spread[0, 0], outer_spread[0, 0], outer_spread[2, 0], np.linalg.norm(inside - around)]),
        inside[0, 0] / 255,
        around[0, 0] / 255,
        cv2.mean(cv2.inRange(lab, *GREY), border)[0] / 255,  # the share of the border that is grey
        cv2.mean(cv2.inRange(lab, *GREEN), lesion)[0] / 255,  # the share of the lesion that is green
        cv2.mean((lightness < inside[0, 0]).view(np.uint8), rest)[0],  # the share of the rest that is darker
        math.log((cv2.countNonZero(border) + 1) / math.sqrt(cv2.countNonZero(lesion) + 1)),  # how ragged it is
        math.log1p(colour_spread(lab)),
        math.sqrt(cv2.mean(lesion)[0]),
        *((mean - 128) / 10 for mean in cv2.mean(lab)[1:3]),
        *lighting(grey, lightness),
    ]


@cache
def layers() -> dict[str, NDArray[Any]]:
    return {name: np.array(values) for name, values in json.loads(WEIGHTS.read_bytes()).items()}


def kind_of(pixels: Pixels, small_photo: Pixels, mask: Mask) -> PhotoKind:
    weights = layers()
    hidden = np.maximum(weights["hidden"] @ features(pixels, small_photo, mask) + weights["hidden_bias"], 0)
    return KINDS[int(np.argmax(weights["output"] @ hidden + weights["output_bias"]))]
