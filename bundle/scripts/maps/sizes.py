"""Compares the sizes of lesions in two photos without a ruler. The spots around each give the zoom and the slant.

An outline of a few pixels varies too much from photo to photo, so the sizes are measured in the photos themselves.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .pictures import Floats, Indices, as_points, logarithm, nearest, window_at
from .skin_map import SkinMap

# By a lesion's diameter in pixels: the ratio of areas that an unchanged lesion seldom passes.
# `benchmarks/wide.py retakes` gives the ratios of simulated retakes.
WIDTHS = (3, 6, 12, 24)
AREA_LIMITS = (1.6, 1.38, 1.3, 1.25)
# Blur hides how wide a small lesion is, but not how much pigment it has. So the smaller it is, the more that counts.
AMOUNT_WEIGHTS = (0.5, 0.5, 0.4, 0.25)
NEIGHBOURS, FEWEST = 7, 5

WINDOW, SPOT_SIDE = 48, 16
DOWN, ACROSS = np.indices((WINDOW, WINDOW), np.float32) - (WINDOW - 1) / 2
RADII = np.hypot(DOWN, ACROSS)
CORE, BODY, RING = np.flatnonzero(RADII < 5), RADII < 14, (RADII > 11) & (RADII < 21)
RIGHT_BELOW_LEFT_ABOVE = np.array(
    [
        np.flatnonzero(RING & (out > np.abs(along)))
        for out, along in [(ACROSS, DOWN), (DOWN, ACROSS), (-ACROSS, DOWN), (-DOWN, ACROSS)]
    ]
)


class SizeRatios(NamedTuple):
    """Later over earlier, with one value for each pair of lesions."""

    area: Floats  # the best estimate
    spread: Floats  # of the area that is clearly darker than the skin
    amount: Floats  # of the darkness, summed over that area
    outline: Floats  # of the outlines' areas
    limit: Floats
    width: Floats  # the lesser of the two diameters, in pixels


def size_ratios(before: SkinMap, after: SkinMap, pairs: Indices, axes: Floats) -> SizeRatios:
    """For pairs of lesions. Each of `axes` takes a step in the earlier working picture to the same one in the later."""
    ours, theirs = before.landmark_of[pairs[:, 0]], after.landmark_of[pairs[:, 1]]
    sources, targets = as_points(before.landmarks.places[ours]), as_points(after.landmarks.places[theirs])
    zooms = np.sqrt(np.abs(np.linalg.det(axes)))
    steps = np.maximum(before.landmarks.diameters[ours], after.landmarks.diameters[theirs] / zooms) / SPOT_SIDE
    old = [pigment_at(before, source, np.eye(2) * step) for source, step in zip(sources, steps, strict=True)]
    new = [pigment_at(after, target, own * step) for target, own, step in zip(targets, axes, steps, strict=True)]
    (old_spreads, old_amounts), (new_spreads, new_amounts) = np.transpose(old) * steps**2, np.transpose(new) * steps**2

    # Most lesions do not change, so what they have in common is due to the focus and the light.
    blur = usual_blur(old_spreads, new_spreads)
    spread = (new_spreads + max(-blur, 0)) / (old_spreads + max(blur, 0))
    amount = new_amounts / old_amounts / usual_gains(sources, new_amounts / old_amounts)

    old_widths, new_widths = before.widths[pairs[:, 0]], after.widths[pairs[:, 1]]
    outline = (new_widths / old_widths / zooms) ** 2
    width = np.minimum(old_widths / max(before.picture.scale, 1), new_widths / max(after.picture.scale, 1))
    limit, weight = (np.interp(np.log(width), np.log(WIDTHS), values) for values in (AREA_LIMITS, AMOUNT_WEIGHTS))
    return SizeRatios(spread ** (1 - weight) * amount**weight, spread, amount, outline, limit, width)


def usual_blur(old_spreads: Floats, new_spreads: Floats) -> float:
    """The area that the later photo's softer focus adds to each spot. It shows best in the smaller ones."""
    if len(old_spreads) < FEWEST:
        return 0.0
    smaller = np.argsort(old_spreads * new_spreads)[: max(FEWEST, len(old_spreads) * 2 // 3)]
    return float(np.median((new_spreads - old_spreads)[smaller]))


def usual_gains(places: Floats, ratios: Floats) -> Floats:
    """For each lesion, how much more contrast its neighbours have in the later photo."""
    if len(places) < 4:  # Of so few, the one that changed could be the median.
        return np.ones(len(places))
    return np.asarray(np.median(ratios[nearest(places, places, NEIGHBOURS + 1)[1][:, 1:]], axis=1))


def pigment_at(skin: SkinMap, centre: Floats, axes: Floats) -> tuple[float, float]:
    """The spread and the amount of a spot's pigment, in a window whose `axes` make it about SPOT_SIDE pixels wide."""
    window = window_at(skin.green, centre, axes, RADII.shape)
    green = cv2.GaussianBlur(logarithm(window), (5, 5), 1)
    # The skin may be lit from one side. It is a little lighter than the median, since ink and freckles are dark.
    sides = np.sort(green.ravel()[RIGHT_BELOW_LEFT_ABOVE], axis=1)
    right, below, left, above = sides[:, math.floor(0.6 * sides.shape[1])].tolist()
    light = (right + below + left + above) / 4 + (ACROSS * (right - left) + DOWN * (below - above)) / 32
    darkness = light - green
    darkest = CORE[darkness.ravel()[CORE].argmax()]
    shares = np.clip(
        4 * darkness / max(darkness.flat[darkest], 0.01) - 1, 0, 1
    )  # 0 at a quarter of its depth, 1 at half
    labels = cv2.connectedComponents(((shares > 0) & BODY).view(np.uint8))[1]
    own = labels == labels.flat[darkest]
    return max(float(shares[own].sum()), 1), max(float(darkness[own].sum()), 0.01)
