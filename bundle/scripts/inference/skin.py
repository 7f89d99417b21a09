"""Tells a lesion on skin from an object that the network took for one.

It looks only at the outline, the inside and a ring around it, so a lens's rim or a slide's margin does not count.
`tools/fit_skin.py` fits the weights.
"""

import math

import cv2
import numpy as np

from ..imaging.arrays import Mask, Pixels
from .confidence import thumbnail

NEAR, FAR = np.ones((3, 3), np.uint8), np.ones((9, 9), np.uint8)
GREY = (0, 126, 126), (255, 130, 130)  # in OpenCV's 8-bit CIELAB, where 128 is neutral
GREEN = (0, 0, 0), (255, 122, 255)
WEIGHTS = (0.938, -10.71, -6.289, -3.264, 1.78, -3.223, 2.509, 1.664)


def signs(small_photo: Pixels, mask: Mask) -> list[float]:
    """Skin has colour, one hue around a lesion and none of it green; a lesion's border is soft and compact."""
    lesion = (thumbnail(mask * np.uint8(255)) > 0).view(np.uint8)
    border, ring = cv2.morphologyEx(lesion, cv2.MORPH_GRADIENT, NEAR), cv2.dilate(lesion, FAR) - lesion
    lab = cv2.cvtColor(small_photo, cv2.COLOR_RGB2Lab)
    roughness = np.log1p(np.abs(cv2.Laplacian(lab[..., 0], cv2.CV_32F)))
    around, spread = cv2.meanStdDev(lab, mask=ring)
    return [
        1.0,
        cv2.mean(cv2.inRange(lab, *GREY), border)[0] / 255,
        cv2.mean(cv2.inRange(lab, *GREEN), lesion)[0] / 255,
        math.log1p(spread[2, 0]),
        math.log(math.dist(cv2.mean(lab, lesion)[:3], around.ravel()) + 5),
        cv2.mean(roughness, border)[0],
        cv2.mean(roughness, ring)[0],
        math.log((cv2.countNonZero(border) + 1) / math.sqrt(cv2.countNonZero(lesion) + 1)),
    ]


def looks_like_skin(small_photo: Pixels, mask: Mask) -> bool:
    return bool(np.dot(signs(small_photo, mask), WEIGHTS) > 0)
