"""What each of the page's tools does to a mask. Nothing is remembered here: the page holds the mask and its history."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..formats.photos import Photo
from ..imaging.arrays import Size
from ..imaging.lesion_list import LesionList
from ..imaging.mask_windows import shared_area
from ..imaging.outline import Region
from ..imaging.polygons import region_from, union
from ..inference.clicks import Click, Corrections
from ..inference.clicks.edits import add_lesion, apply_click, apply_stroke, loosen, redraw, remove, remove_at
from ..inference.photo_outline import Outline
from .messages import Edit
from .rings import filled_in, from_rings

Point = tuple[float, float]


def apply(edit: Edit, photo: Photo, model: Path | None = None) -> Outline:
    shape = photo.shape
    corrections = Corrections(
        tuple(Click(click.kind, click.x, click.y) for click in edit.clicks), from_rings(edit.held, shape)
    )
    lesions = LesionList.from_mask(from_rings(edit.rings, shape), "given")
    outline = Outline.from_lesions(photo, lesions, corrections)
    match edit.tool:
        case "border" | "inside" | "outside":
            return apply_click(outline, edit.tool, edit.points[0], model=model)
        case "add":
            return add_lesion(outline, edit.points[0])
        case "remove":
            return remove_at(outline, edit.points[0])
        case "brush" | "eraser":
            return apply_stroke(outline, footprint(edit.points, edit.radius, shape), erase=edit.tool == "eraser")
        case "polygon":
            drawn = region_from([edit.points], shape)
            if edit.mode == "replace":
                outline = remove(outline, *(lesion.number for lesion in lesions if shared_area(lesion.region, drawn)))
            return apply_stroke(outline, drawn, erase=edit.mode == "cut")
        case "fill":
            for lesion in lesions:
                outline = redraw(outline, lesion.number, filled_in(lesion.region), by_hand=True)
            return outline
        case _:
            for lesion in lesions:
                outline = loosen(outline, lesion.number, edit.amount)
            return outline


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
