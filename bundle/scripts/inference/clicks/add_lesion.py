"""Outlines one more lesion, where a person says that there is one."""

import math

import cv2

from ...errors import UsageError
from ...imaging.arrays import Pixels
from ...imaging.clicked_regions import clicked_regions
from ...imaging.mask_windows import apart_from, canvas_of, overlap, padded, spanning, trimmed
from ...imaging.outline import Region, least_lesion
from ...imaging.outline_bending import Click, covers
from ...imaging.polygons import union
from .closeup import ClickNetwork, Closeup

MOST_LOOKS = 4


def another_lesion(photo: Pixels, network: ClickNetwork, others: Region, click: Click) -> Region:
    """The spot under the click. It does not touch `others`, and is large enough to count as a lesion."""
    shape = others.shape
    found = spot_at(photo, network, others, click)
    least = least_lesion(shape)
    for spot in (found, with_dot(found, click, math.ceil(math.sqrt(least)))):
        parts = apart_from(spot, others).parts() if spot.patch.size else []
        if clicked := next((part for part in parts if covers(part, click.x, click.y) and part.area >= least), None):
            return clicked
    raise UsageError("that point is on an outline that is there already; click in the middle of the other lesion")


def spot_at(photo: Pixels, network: ClickNetwork, others: Region, click: Click) -> Region:
    """Looks from close up outwards, since in the whole photo the network would prefer a larger lesion nearby."""
    shape = others.shape
    best = nothing = union([], shape)
    view = Closeup.around(photo, spanning([], [click], 0, shape), network)
    for _ in range(MOST_LOOKS):
        levels = clicked_regions(view.predict(nothing, others, [click]), [view.place(click)], view.sample(nothing))
        if best.patch.size and (view.sample(others) & (levels > 127)).any():
            break  # From this far, the network joins the spot to its neighbour.
        found = view.enlarge(levels)
        reach = padded(found, math.ceil(view.scale)).window
        if not best.patch.size or overlap(reach, view.window) == reach:  # The window's edge does not cut it.
            best = found
        wider = Closeup.around(photo, spanning([found], [click], 0, shape), network)
        if wider.scale < 1.2 * view.scale:
            break
        view = wider
    return best


def with_dot(region: Region, click: Click, radius: int) -> Region:
    canvas = canvas_of(region, spanning([region], [click], radius, region.shape))
    cv2.circle(canvas.patch, (click.x - canvas.left, click.y - canvas.top), radius, 255, cv2.FILLED)
    return trimmed(canvas)
