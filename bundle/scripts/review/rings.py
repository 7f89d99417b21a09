"""Masks as the page holds them: rings through their border pixels, from which the same mask comes back exactly."""

from dataclasses import replace
from typing import Any, TypeAlias

import cv2
import numpy as np

from ..errors import UsageError
from ..imaging.arrays import Size
from ..imaging.mask_windows import padded
from ..imaging.outline import Region
from ..imaging.outline_bending import borders_in, fill
from ..imaging.polygons import union
from ..inference.clicks import Corrections

Rings: TypeAlias = list[list[int]]  # each is x, y, x, y...
HOLLOW = 0.2  # the share of a lesion that its holes take up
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


def lesion_label(part: Region) -> dict[str, int]:
    """Its area, and the middle of its longest row: a point inside it, for its number."""
    row = int(cv2.reduce(part.patch, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).argmax())
    columns = np.flatnonzero(part.patch[row])
    return {"area": part.area, "x": part.left + int(columns[len(columns) // 2]), "y": part.top + row}


def filled_in(part: Region) -> Region:
    """One lesion without its holes. A traced border is filled too if it has a gap, or ends at the frame."""
    solid, hull = padded(part, 0), padded(part, 0)
    if not (borders := borders_in(part)):
        return part
    fill(solid, borders, 255)
    outline = cv2.convexHull(np.concatenate(borders))
    if cv2.contourArea(outline) < 2 * solid.area:
        return solid
    fill(hull, [outline], 255)
    bays = borders_in(replace(hull, patch=hull.patch ^ solid.patch))
    fill(solid, [bay for bay in bays if cv2.contourArea(bay) > solid.area], 255)
    return solid


def is_hollow(part: Region) -> bool:
    return filled_in(part).area * (1 - HOLLOW) > part.area


def describe(region: Region, corrections: Corrections | None = None) -> dict[str, Any]:
    """`Outline` in static/types.js."""
    corrections = corrections or Corrections()
    parts = region.parts() if region.patch.size else []
    return {
        "rings": to_rings(region),
        "area": sum(part.area for part in parts),
        "lesions": [lesion_label(part) for part in parts],
        "hollow": any(map(is_hollow, parts)),
        "clicks": [click._asdict() for click in corrections.points],
        "held": to_rings(corrections.held) if corrections.held else [],
    }
