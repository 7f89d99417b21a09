"""Masks as the page holds them: rings through their border pixels, from which the same mask comes back exactly."""

from typing import TypeAlias

import cv2
import numpy as np

from ..errors import UsageError
from ..imaging.arrays import Size
from ..imaging.outline import Region
from ..imaging.polygons import union

Rings: TypeAlias = list[list[int]]  # each is x, y, x, y...
LONGEST_BORDER = 2_000_000  # pixels; that of a lesion which fills a camera's frame is under 20,000


def to_rings(region: Region, tolerance: float = 0) -> Rings:
    """With a `tolerance`, in pixels, the rings are shorter and fit only to look at."""
    if region.patch.size == 0:
        return []
    rings = cv2.findContours(region.patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(region.left, region.top))[0]
    if tolerance:
        rings = [cv2.approxPolyDP(ring, tolerance, True) for ring in rings]
    return [np.asarray(ring, np.int32).ravel().tolist() for ring in rings]


def from_rings(rings: Rings, shape: Size) -> Region:
    if not rings:
        return union([], shape)
    if any(len(ring) % 2 for ring in rings):
        raise UsageError("bad request: a ring must have pairs of x and y")
    contours = [np.array(ring, np.int32).reshape(-1, 2) for ring in rings]
    points = np.concatenate(contours)
    left, top, width, height = cv2.boundingRect(points)
    if points.min() < 0 or (points.max(0) >= shape[::-1]).any():
        raise UsageError("the outline reaches outside the photo")
    if sum(cv2.arcLength(contour, True) for contour in contours) > LONGEST_BORDER:
        raise UsageError(f"the outline is over {LONGEST_BORDER:,} pixels long; draw a new one with the polygon")
    patch = np.zeros((height, width), np.uint8)
    cv2.drawContours(patch, contours, -1, 255, cv2.FILLED, offset=(-left, -top))
    return Region(patch, top, left, shape)
