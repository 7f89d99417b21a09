"""What each of the page's tools does to a mask. Nothing is remembered here: the page holds the mask and its history."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..errors import UsageError
from ..formats.photos import Photo
from ..imaging.arrays import Size
from ..imaging.mask_windows import apart_from, cut, padded
from ..imaging.outline import Region, least_lesion
from ..imaging.polygons import region_from, union
from ..inference.clicks import Click, Corrections, add_lesion, paint, redraw, refine
from ..inference.lesion import Lesion
from .messages import Edit
from .rings import filled_in, from_rings

Point = tuple[float, float]
DISTANCE_GRID = 900  # The slider measures distances on a copy of about this side.
REMOVE_REACH = 0.02  # of the photo's longer side: how far a click may miss the lesion that it removes


def apply(edit: Edit, photo: Photo, model: Path | None = None) -> Lesion:
    shape = photo.shape
    corrections = Corrections(
        tuple(Click(click.kind, click.x, click.y) for click in edit.clicks), from_rings(edit.held, shape)
    )
    lesion = Lesion.from_region(photo, from_rings(edit.rings, shape), corrections)
    match edit.tool:
        case "border":
            return refine(lesion, border=edit.points[:1], model=model)
        case "inside":
            return refine(lesion, inside=edit.points[:1], model=model)
        case "outside":
            return refine(lesion, outside=edit.points[:1], model=model)
        case "add":
            return add_lesion(lesion, edit.points[0], model)
        case "remove":
            return redraw(lesion, without_part(lesion.region, edit.points[0]))
        case "brush" | "eraser":
            return paint(lesion, footprint(edit.points, edit.radius, shape), erase=edit.tool == "eraser")
        case "polygon":
            drawn = region_from([edit.points], shape)
            if edit.mode == "replace":
                lesion = redraw(lesion, without_overlapped(lesion.region, drawn))
            return paint(lesion, drawn, erase=edit.mode == "cut")
        case "fill":
            return redraw(lesion, union([lesion.region, *map(filled_in, lesion.region.parts())], shape), by_hand=True)
        case _:
            return redraw(lesion, loosened(lesion.region, edit.amount))


def footprint(points: Sequence[Point], radius: float, shape: Size) -> Region:
    """The pixels that a round brush covers along a path."""
    # A wide brush costs much for each point, and hides what a few less would change.
    fewer = cv2.approxPolyDP(np.array(points, np.float32), radius / 40, False).reshape(-1, 2)
    # OpenCV takes a stroke that ends where it began for a closed one, which may then start anywhere.
    is_loop = np.array_equal(*np.array([points[0], points[-1]], np.float32))
    path = np.vstack([fewer, fewer[:is_loop]]).round().astype(np.int32)
    reach = math.ceil(radius) + 1
    corner, far = (path.min(0) - reach).clip(0, shape[::-1]), (path.max(0) + reach + 1).clip(0, shape[::-1])
    if (far <= corner).any():
        return union([], shape)
    patch = np.zeros((far - corner)[::-1], np.uint8)
    cv2.polylines(patch, [np.vstack([path[:1], path]) - corner], False, 255, max(1, round(2 * radius)))
    return Region.around(patch, int(corner[1]), int(corner[0]), shape)


def without_part(region: Region, point: Point) -> Region:
    patch, at = region.patch.copy(), (point[0] - region.left, point[1] - region.top)
    borders = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0] if patch.size else ()
    depths = [cv2.pointPolygonTest(border, at, True) for border in borders]
    if not depths or max(depths) < -REMOVE_REACH * max(region.shape):
        raise UsageError("there is no outline there; click inside the one to remove")
    cv2.drawContours(patch, borders, depths.index(max(depths)), 0, cv2.FILLED)
    return Region.around(patch, region.top, region.left, region.shape)


def without_overlapped(region: Region, drawn: Region) -> Region:
    """Without the lesions that a new polygon overlaps. Specks go too."""
    return union([part for part in region.parts() if not (part.patch & cut(drawn, part.window)).any()], region.shape)


def loosened(region: Region, amount: float) -> Region:
    """Moves each lesion's outline out by a share of its own radius, or in if that is negative.

    Lesions stay separate, and none shrinks to a speck.
    """
    if region.patch.size == 0 or amount == 0:
        return region
    parts = region.parts()
    for index, part in enumerate(parts):
        moved = moved_outline(part, amount)
        if amount > 0 and len(parts) > 1:
            moved = apart_from(moved, union([*parts[:index], *parts[index + 1 :]], region.shape))
        if amount > 0 or moved.area >= least_lesion(region.shape):
            parts[index] = moved
    return union([region, *parts] if amount > 0 else parts, region.shape)


def moved_outline(region: Region, amount: float) -> Region:
    """Where the frame cuts a lesion, the outline does not move."""
    distance = math.copysign(max(1, abs(amount) * math.sqrt(region.area / math.pi)), amount)
    step = math.ceil(max(region.patch.shape) / DISTANCE_GRID)
    canvas = padded(region, max(0, math.ceil(distance)) + 2 * step)
    patch = canvas.patch
    small = cv2.resize(patch, [math.ceil(side / step) for side in patch.shape[::-1]], interpolation=cv2.INTER_LINEAR)
    # From the side that shrinks to the other one's nearest pixel, whose centre lies half a step past the border.
    shrinking = small < 128 if amount > 0 else small >= 128
    depth = cv2.distanceTransform(shrinking.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    beyond = (depth.clip(0, 4 * DISTANCE_GRID) - 0.5) * step - abs(distance)
    levels = (128 + 32 * beyond / step).clip(0, 255).astype(np.uint8)
    stays = (cv2.resize(levels, patch.shape[::-1]) >= 128) * np.uint8(255)
    moved = patch | ~stays if amount > 0 else patch & stays
    return Region.around(moved, canvas.top, canvas.left, region.shape)
