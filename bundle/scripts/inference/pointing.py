"""Outlines the lesion at a point, whatever its size.

The model and the click network look at ever wider windows around the point, and their probabilities are averaged. The
click network knows the point, but outlines something even on bare skin, so the model must agree with it. Of the
outlines that fit in their window, the surest says which lesion is meant, and the closest look at it gives the outline.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Pixels, Size, from_landscape, to_landscape
from ..imaging.mask_windows import Window, shared_area
from ..imaging.outline import Region, recentred, to_levels
from ..imaging.outline_bending import Click
from ..imaging.polygons import union
from ..storage.model_spec import ModelSpec
from .click_model import Closeup, click_network
from .confidence import distinctness, estimate, evidence, thumbnail, weights_of

NOTHING_THERE = "no lesion was found at x={}, y={}"

FIRST_WIDTH = 20  # of the closest window, in pixels; it suits a lesion of 8
WIDENING = 1.6  # from one window to the next
MOST_MISS = 2  # pixels by which the point may lie outside the outline
# These were chosen on the validation photos of benchmarks/pointing.py.
LEAST_SUPPORT = 0.2  # confidence times agreement
LEAST_SHARE = 0.08  # of the window. From farther away, an outline takes in skin, and seems surer than it is.
FAR_PENALTY = 0.3
LEAST_DISTINCTNESS = 1.5  # as in confidence.py: a colour step of 4.5 times the spread of the skin
SURE_ENOUGH = 0.6  # With such a score, the search ends at the first window that shows nothing.
SAME_LESION = 0.5  # A closer outline with less of the surest one's area is only a part of that lesion.
TIGHTENING = 26  # levels, for a threshold of 0.6. A small lesion's edge is blurred, and the networks draw outside it.


class LoadedModel(Protocol):
    spec: ModelSpec

    def probabilities(self, pixels: Pixels) -> NDArray[Any]: ...


class Found(NamedTuple):
    region: Region
    confidence: float
    score: float  # to rank the outlines from several windows
    pixels: Pixels  # the window, as the networks saw it


def lesion_at(photo: Pixels, x: int, y: int, model: LoadedModel, others: Region | None = None) -> Found | None:
    """None if no lesion lies there. `photo` is upright and at full size. `others` are lesions to look past."""
    shape = photo.shape[0], photo.shape[1]
    click = Click("inside", x, y)
    others = others or union([], shape)
    views = [Closeup(photo, window, click_network()) for window in windows_around(x, y, shape)]
    found = surest(joint_look(view, click, model, others) for view in views)
    return found or surest(look_for_contrast(view, click, model.spec, others) for view in views)


def surest(looks: Iterable[Found | None]) -> Found | None:
    """The surest lesion, from the closest look that shows it. `looks` come closest first."""
    seen: list[Found] = []
    for found in looks:
        if found:
            seen.append(found)
        elif any(one.score >= SURE_ENOUGH for one in seen):
            break
    if not seen:
        return None
    best = max(seen, key=lambda one: one.score)
    # A wider window tends to take in the reddened skin around a lesion.
    return next(one for one in seen if one.region.area >= SAME_LESION * best.region.area)


def windows_around(x: int, y: int, shape: Size) -> Iterator[Window]:
    """The last one is the whole photo."""
    width = float(FIRST_WIDTH)
    while True:
        rows, columns = min(round(0.75 * width), shape[0]), min(round(width), shape[1])
        top = min(max(0, y - rows // 2), shape[0] - rows)
        left = min(max(0, x - columns // 2), shape[1] - columns)
        yield slice(top, top + rows), slice(left, left + columns)
        if (rows, columns) == shape:
            return
        width *= WIDENING


def joint_look(view: Closeup, click: Click, model: LoadedModel, others: Region) -> Found | None:
    """The lesion that both networks see under the click."""
    by_model = model_levels(model, view.pixels_without(others), view.shape)
    models_mask = region_at(by_model, view, click)
    if not models_mask.any():
        return None
    by_network = view.predict(union([], others.shape), others, [click])
    networks_mask = region_at(by_network, view, click)
    agreement = np.count_nonzero(models_mask & networks_mask) / np.count_nonzero(models_mask | networks_mask)
    mean = np.asarray(cv2.addWeighted(by_model, 0.5, by_network, 0.5, 0), np.uint8)
    found = whole_lesion(view, click, mean, model.spec, others, agreement)
    return found if found and found.confidence * agreement >= LEAST_SUPPORT else None


def look_for_contrast(view: Closeup, click: Click, spec: ModelSpec, others: Region) -> Found | None:
    """What the click network alone sees, if it differs sharply from the skin. Models pass over very even spots."""
    levels = view.predict(union([], others.shape), others, [click])
    found = whole_lesion(view, click, levels, spec, others, agreement=1)
    if found is None:
        return None
    mask = region_at(levels, view, click)
    if distinctness(thumbnail(found.pixels), mask) < LEAST_DISTINCTNESS:
        return None
    # The network also stretches a lesion nearby to a click on skin.
    colour = view.photo[click.y, click.x]
    to_lesion, to_skin = (math.dist(colour, found.pixels[part].mean(0)) for part in (mask, ~mask))
    return found if to_lesion < to_skin else None


def whole_lesion(
    view: Closeup, click: Click, levels: Pixels, spec: ModelSpec, others: Region, agreement: float
) -> Found | None:
    """The region under the click, unless the window cuts it or it is mostly one of the others."""
    mask = region_at(levels, view, click)
    levels = np.where(mask == (levels > 127), levels, 255 * mask).astype(np.uint8)
    region = view.enlarge(np.maximum(levels, TIGHTENING) - np.uint8(TIGHTENING))
    if region.patch.size == 0 or view.cuts(region) or 2 * shared_area(region, others) > region.area:
        return None
    pixels = view.pixels_without(others)
    confidence = estimate(evidence(thumbnail(pixels), levels / 255, mask), weights_of(spec))
    is_far = mask.mean() < LEAST_SHARE and view.shape != others.shape
    score = confidence * (0.3 + agreement) / 1.3 - FAR_PENALTY * is_far
    return Found(region, round(confidence, 3), float(score), pixels)


def model_levels(model: LoadedModel, pixels: Pixels, window_shape: Size) -> Pixels:
    """The model's probabilities for upright pixels, on their own grid, as levels that pass 127 on its outline."""
    landscape = to_landscape(pixels, window_shape)
    probabilities = model.probabilities(np.asarray(cv2.resize(landscape, model.spec.size[::-1]), np.uint8))
    levels = cv2.resize(to_levels(recentred(probabilities, model.spec)), landscape.shape[1::-1])
    return from_landscape(levels, window_shape)


def region_at(levels: Pixels, view: Closeup, click: Click) -> Mask:
    """The region of the view's grid that is under the click or right beside it, with its holes filled."""
    place, reach = view.place(click), MOST_MISS * max(view.grid) / max(view.shape)
    borders = cv2.findContours((levels > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    depths = [cv2.pointPolygonTest(border, place, True) for border in borders]
    region = np.zeros_like(levels)
    if depths and max(depths) >= -reach:
        cv2.drawContours(region, borders, int(np.argmax(depths)), 1, cv2.FILLED)
    return region > 0
