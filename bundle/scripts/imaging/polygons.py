"""Regions as polygons, and back. x runs to the right and y down, from the centre of the top left pixel.

A pixel belongs to a polygon if its centre lies inside.
"""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import DermsegError
from .arrays import Size
from .outline import Region

Polygon: TypeAlias = NDArray[np.float64]  # (N, 2)
Rings: TypeAlias = Sequence[Polygon]  # an outer outline, then those of its holes

# An outline runs this far outside the centres of the border pixels, and so stays within those pixels at every corner.
# Programs that test each pixel's centre and programs that round the vertices then fill the same pixels.
CLEARANCE = 1 / 3
MOST_CROSSINGS = 5_000_000  # of a polygon's edges with rows of pixels
FARTHEST = 1e6


def polygons_of(region: Region) -> list[Polygon]:
    """The outer outline of each separate part, largest first. `region_from` gives the region back, holes filled."""
    return [outside_of_centres(contours[0]) for contours in contours_of(region)]


def contours_of(region: Region) -> list[Rings]:
    """Each part with its holes, largest first, through its border pixels' centres. `painted` undoes this."""
    if not region.patch.any():
        return []
    offset = region.left, region.top
    contours, hierarchy = cv2.findContours(region.patch, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
    rings = [contour.reshape(-1, 2).astype(np.float64) for contour in contours]
    parents = hierarchy[0, :, 3].tolist()
    parts = {index: [rings[index]] for index, parent in enumerate(parents) if parent < 0}
    for ring, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            parts[parent].append(ring)
    return sorted(parts.values(), key=pixel_count, reverse=True)


def pixel_count(contours: Rings) -> int:
    """By Pick's theorem, from the contours of one part."""
    steps = sum(np.abs(np.roll(contour, -1, 0) - contour).max(1).sum() for contour in contours)
    return round(sum(map(signed_area, contours)) + steps / 2 + 2 - len(contours))


def signed_area(ring: Polygon) -> float:
    """Positive for the outer outlines that `contours_of` gives, and negative for holes."""
    (x, y), (next_x, next_y) = ring.T, np.roll(ring, -1, 0).T
    return float(next_x @ y - x @ next_y) / 2


def outside_of_centres(centres: Polygon) -> Polygon:
    """OpenCV's contour through the border pixels' centres, moved outwards by the clearance."""
    if len(centres) == 1:
        return np.asarray(centres + CLEARANCE * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]))
    leaving = np.roll(centres, -1, 0) - centres
    leaving /= np.linalg.norm(leaving, axis=1, keepdims=True)
    arriving = np.roll(leaving, 1, 0)
    before, after = (direction[:, ::-1] * (-1, 1) for direction in (arriving, leaving))
    cosine = (arriving * leaving).sum(1, keepdims=True)
    # The two moved edges meet in one vertex, except at a tip, where that would lie far out; a tip gets two.
    tip = cosine < -0.5
    first = np.where(tip, before + arriving, (before + after) / (1 + np.where(tip, 0, cosine)))
    vertices = centres[:, None] + CLEARANCE * np.stack([first, after - leaving], 1)
    return np.asarray(vertices[np.hstack([np.ones_like(tip), tip])])


def simplified(contours: Rings) -> Rings:
    """Few enough vertices to edit by hand. The border moves by a pixel at most, and the area by under a hundredth."""
    points = [contour.astype(np.float32) for contour in contours]
    length = sum(cv2.arcLength(ring, closed=True) for ring in points)
    tolerance = min(1.0, 0.01 * pixel_count(contours) / max(length, 1))
    if tolerance < 0.5:  # It would save few vertices.
        return contours
    fewer = [cv2.approxPolyDP(ring, tolerance, closed=True).reshape(-1, 2).astype(np.float64) for ring in points]
    return [new if len(new) > 8 else old for new, old in zip(fewer, contours, strict=True)]


def bridged(rings: Rings) -> Polygon:
    """One polygon for formats without holes: it runs in to each hole, around it, and back along the same line."""
    outer, holes = rings[0], rings[1:]
    nearest = [int(np.square(outer - hole[0]).sum(1).argmin()) for hole in holes]
    pieces, done = [], 0
    for vertex, hole in sorted(zip(nearest, holes, strict=True), key=lambda bridge: bridge[0]):
        pieces += [outer[done : vertex + 1], hole, hole[:1]]
        done = vertex
    polygon: Polygon = np.concatenate([*pieces, outer[done:]])
    return polygon if len(polygon) >= 3 else polygon[[0, -1, -1]]  # A dot or a line needs three vertices too.


def region_from(polygons: Iterable[ArrayLike], shape: Size) -> Region:
    """The pixels inside any of the polygons, as far as the frame goes."""
    return union([filled([as_polygon(polygon)], shape) for polygon in polygons], shape)


def as_polygon(points: ArrayLike) -> Polygon:
    try:
        polygon = np.asarray(points, np.float64)
    except (TypeError, ValueError):
        raise DermsegError("a polygon is a list of points, each with a number for x and one for y") from None
    if polygon.ndim != 2 or polygon.shape[1] != 2 or len(polygon) < 3:
        raise DermsegError(f"a polygon is three or more points of x and y, not an array of shape {polygon.shape}")
    if not (np.abs(polygon) < FARTHEST).all():
        raise DermsegError("a polygon's points must be numbers of pixels, under a million")
    return polygon


def filled(rings: Rings, shape: Size) -> Region:
    """The pixels inside an odd number of the rings. OpenCV's `fillPoly` would add half a pixel all round."""
    starts, ends = np.concatenate(rings), np.concatenate([np.roll(ring, -1, 0) for ring in rings])
    # Every edge is taken downwards, so that one drawn twice, there and back, crosses each row at the very same place.
    upwards = starts[:, 1:] > ends[:, 1:]
    (x0, y0), (x1, y1) = np.where(upwards, ends, starts).T, np.where(upwards, starts, ends).T
    first, last = (np.ceil(y).clip(0, shape[0]).astype(np.int64) for y in (y0, y1))
    counts = last - first
    if counts.sum() > MOST_CROSSINGS:
        raise DermsegError(f"a polygon's edges cross rows of pixels more than {MOST_CROSSINGS:,} times")
    edge = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(edge)) + (first - counts.cumsum() + counts)[edge]
    crossings = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns = np.ceil(crossings).clip(0, shape[1]).astype(np.int64)
    order = np.lexsort((columns, rows))
    spans = np.column_stack([rows[order][::2], columns[order].reshape(-1, 2)])
    spans = spans[spans[:, 1] < spans[:, 2]]
    if len(spans) == 0:
        return union([], shape)
    top, left = int(spans[0, 0]), int(spans[:, 1].min())
    patch = np.zeros((spans[-1, 0] + 1 - top, spans[:, 2].max() - left), np.uint8)
    for row, start, stop in (spans - (top, left, left)).tolist():
        patch[row, start:stop] = 255
    return Region(patch, top, left, shape)


def painted(rings: Rings, shape: Size) -> Region:
    """The pixels inside the rings or on them, with each vertex rounded to a pixel, as drawing programs have it."""
    vertices = [ring.round().astype(np.int32) for ring in rings]
    every = np.concatenate(vertices)
    (left, top), (right, bottom) = np.clip([every.min(0), every.max(0) + 1], 0, shape[::-1]).tolist()
    if left == right or top == bottom:
        return union([], shape)
    patch = np.zeros((bottom - top, right - left), np.uint8)
    cv2.fillPoly(patch, vertices, 255, offset=(-left, -top))
    return Region.around(patch, top, left, shape)


def union(regions: Iterable[Region], shape: Size) -> Region:
    parts = [region for region in regions if region.patch.size]
    if len(parts) < 2:
        return parts[0] if parts else Region(np.zeros((0, 0), np.uint8), 0, 0, shape)
    top, left = min(part.top for part in parts), min(part.left for part in parts)
    bottom, right = (max(part.window[axis].stop for part in parts) for axis in range(2))
    patch = np.zeros((bottom - top, right - left), np.uint8)
    for part in parts:
        patch[Region(part.patch, part.top - top, part.left - left, shape).window] |= part.patch
    return Region(patch, top, left, shape)
