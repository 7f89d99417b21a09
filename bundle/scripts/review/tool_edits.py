"""What each of the page's tools does to a mask. Nothing is remembered here: the page holds the mask and its history."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..errors import UsageError
from ..formats.photos import Photo
from ..imaging.arrays import Size
from ..imaging.lesion_list import LesionList, NumberedLesion
from ..imaging.mask_windows import shared_area, without
from ..imaging.outline import Region
from ..imaging.outline_bending import distance_to
from ..imaging.polygons import region_from, union
from ..inference.clicks.edits import add_lesion, apply_click, apply_stroke, loosen, remove, remove_at
from ..inference.photo_outline import Outline
from .hollow_lesions import filled_in, is_hollow
from .messages import Edit
from .page_outline import read_corrections, read_lesions

Point = tuple[float, float]
REACH = 2  # times a lesion's width: how far from its outline a click can correct it
CLOSE_UP = 0.05  # of the photo's longer side: the least width of the lesion in a close-up


def apply(edit: Edit, photo: Photo, model: Path | None = None) -> Outline:
    shape = photo.shape
    outline = Outline.from_lesions(photo, read_lesions(edit.outline, shape), read_corrections(edit.outline, shape))
    match edit.tool:
        case "border" | "inside" | "outside":
            check_reach(outline.lesions, edit.selected, edit.points[0])
            return apply_click(outline, edit.tool, edit.points[0], edit.selected, model)
        case "add":
            return add_lesion(outline, edit.points[0])
        case "remove":
            return remove_at(outline, edit.points[0])
        case "brush" | "eraser":
            stroke = footprint(edit.points, edit.radius, shape)
            return apply_stroke(outline, stroke, erase=edit.tool == "eraser")
        case "polygon":
            drawn = region_from([edit.points], shape)
            if edit.mode == "replace":
                outline = with_overlapped_replaced(outline, drawn)
            return apply_stroke(outline, drawn, erase=edit.mode == "cut")
        case "fill":
            return with_holes_filled(outline, edit.selected)
        case "loosen":
            if edit.selected is None:
                raise UsageError("there is no outline to make tighter or looser")
            return loosen(outline, edit.selected, edit.amount)


def check_reach(lesions: LesionList, selected: int | None, point: Point) -> None:
    """Refuses a click that would stretch a mole across the skin.

    A close-up's only lesion follows any click, since the model may have outlined just a part of it, or something else.
    """
    if selected is None:
        return
    region = lesions.get(selected).region
    width = max(region.patch.shape)
    is_close_up = len(lesions) == 1 and width > CLOSE_UP * max(region.shape)
    if not is_close_up and distance_to(region, *point) > REACH * width:
        raise UsageError(
            f"that click is too far from lesion {selected}. Click closer to its outline, or press L to add a lesion"
        )


def with_overlapped_replaced(outline: Outline, drawn: Region) -> Outline:
    """A polygon takes the place of the lesions that it overlaps, and the number of the one that it overlaps most."""
    shared = {lesion.number: shared_area(lesion.region, drawn) for lesion in outline.lesions.touching(drawn)}
    overlapped = [number for number, area in shared.items() if area]
    if not overlapped:
        return outline
    number = max(overlapped, key=shared.__getitem__)
    rest = remove(outline, *overlapped)
    return rest.with_lesions(rest.lesions.with_lesion(NumberedLesion(number, drawn, "drawn")), rest.corrections)


def with_holes_filled(outline: Outline, selected: int | None) -> Outline:
    """Fills the selected lesion, and any other of which only the border was traced."""
    for lesion in outline.lesions:
        if lesion.number == selected or is_hollow(lesion.region):
            holes = without(filled_in(lesion.region), lesion.region)
            outline = apply_stroke(outline, holes)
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
