"""Compares the sizes of lesions in two photos without a ruler. The spots around each give the zoom and the slant.

An outline of a few pixels varies too much from photo to photo, so the sizes are measured in the photos themselves.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.arrays import Mask, Pixels
from .contrast import quartiles
from .dark_blobs import roundness
from .pictures import Floats, Indices, as_points, logarithm, nearest, window_at
from .skin_map import SkinMap

# By a lesion's diameter in pixels: the ratio of areas that about 2% of unchanged lesions pass in simulated retakes
# (`benchmarks/wide.py retakes`). The last two are wider, since real skin stretches more with the pose.
WIDTHS = (3, 6, 12, 24)
AREA_LIMITS = (1.5, 1.32, 1.3, 1.25)
# Blur hides how wide a small lesion is, but not how much pigment it has. So the smaller it is, the more that counts.
AMOUNT_WEIGHTS = (0.5, 0.5, 0.4, 0.25)
NEIGHBOURS, FEWEST = 7, 5

WINDOW, SPOT_SIDE = 48, 16
DOWN, ACROSS = np.indices((WINDOW, WINDOW), np.float32) - (WINDOW - 1) / 2
RADII = np.hypot(DOWN, ACROSS)
CORE, BODY, RING = np.flatnonzero(RADII < 5), RADII < 14, (RADII > 11) & (RADII < 21)
NEAR_RING = RING & BODY
PLANE = np.dstack([np.ones_like(RADII), ACROSS, DOWN])
NOT_SKIN = 0.3  # What differs from the skin, or is darker than the spot, by this logarithm is cloth or ink.
LIKE_OUTLINES = 1.3  # Outlines whose areas differ by less have the same middle.


class SizeRatios(NamedTuple):
    """Later over earlier, with one value for each pair of lesions."""

    area: Floats  # the best estimate
    spread: Floats  # of the area that is clearly darker than the skin
    amount: Floats  # of the darkness, summed over that area
    outline: Floats  # of the outlines' areas
    limit: Floats
    width: Floats  # the lesser of the two diameters, in pixels


class Window(NamedTuple):
    """A square of a picture's green around a spot, whose `axes` make the spot about SPOT_SIDE pixels wide."""

    green: Pixels
    centre: Floats
    axes: Floats

    def logs(self, side: int = WINDOW) -> Floats:
        window = window_at(self.green, self.centre, self.axes, (side, side))
        return np.asarray(cv2.GaussianBlur(logarithm(window), (5, 5), 1), np.float32)

    def spots(self, side: int) -> Floats:
        """High in the middle of each dark spot, but not along the edge of ink or cloth."""
        return np.maximum(roundness(self.logs(side), SPOT_SIDE / 6), 0)

    def laid_on(self, other: "Window") -> "Window":
        """Moved, by no more than the spot's radius, to where it looks most like the other."""
        side = 3 * SPOT_SIDE // 2
        likeness = cv2.matchTemplate(self.spots(side + SPOT_SIDE), other.spots(side), cv2.TM_CCOEFF_NORMED)
        shift = np.array(cv2.minMaxLoc(likeness)[3]) - SPOT_SIDE / 2
        return self._replace(centre=self.centre + self.axes @ shift)


class Pigment(NamedTuple):
    """For each pixel of a window."""

    darkness: Floats
    shares: Floats  # 0 up to a quarter of the spot's depth, and on cloth; 1 from half its depth
    patch: Mask  # what has a share, and hangs together with the spot in the middle

    def spread_and_amount(self, patch: Mask) -> tuple[float, float]:
        own = patch & (self.shares > 0)
        return max(float(self.shares[own].sum()), 1), max(float(self.darkness[own].sum()), 0.01)


def size_ratios(before: SkinMap, after: SkinMap, pairs: Indices, axes: Floats) -> SizeRatios:
    """For pairs of lesions. Each of `axes` takes a step in the earlier working picture to the same one in the later."""
    ours, theirs = before.landmark_of[pairs[:, 0]], after.landmark_of[pairs[:, 1]]
    sources, targets = as_points(before.landmarks.places[ours]), as_points(after.landmarks.places[theirs])
    zooms = np.sqrt(np.abs(np.linalg.det(axes)))
    steps = np.maximum(before.landmarks.diameters[ours], after.landmarks.diameters[theirs] / zooms) / SPOT_SIDE
    old_widths, new_widths = before.widths[pairs[:, 0]], after.widths[pairs[:, 1]]
    outline = (new_widths / old_widths / zooms) ** 2
    old, new = [], []
    for source, target, own_axes, step, ratio in zip(sources, targets, axes, steps, outline, strict=True):
        earlier, later = Window(before.green, source, np.eye(2) * step), Window(after.green, target, own_axes * step)
        # The larger outline may have taken in the spot next to it. Its middle is then another place of the skin.
        if ratio > LIKE_OUTLINES:
            later = later.laid_on(earlier)
        elif ratio < 1 / LIKE_OUTLINES:
            earlier = earlier.laid_on(later)
        both = pigment_in(earlier.logs()), pigment_in(later.logs())
        # A freckle that touches the spot in one photo only must count in both.
        patch = both[0].patch | both[1].patch
        old.append(both[0].spread_and_amount(patch))
        new.append(both[1].spread_and_amount(patch))
    (old_spreads, old_amounts), (new_spreads, new_amounts) = np.transpose(old) * steps**2, np.transpose(new) * steps**2

    # Most lesions do not change, so what they have in common is due to the focus and the light.
    blur = usual_blur(old_spreads, new_spreads)
    spread = (new_spreads + max(-blur, 0)) / (old_spreads + max(blur, 0))
    amount = new_amounts / old_amounts / usual_gains(sources, new_amounts / old_amounts)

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


def darkness_in(logs: Floats) -> Floats:
    """Against the skin of the ring, which may be lit from one side, and partly covered."""
    ring, plane = logs[RING], PLANE[RING]
    is_skin = np.abs(ring - quartiles(logs[NEAR_RING])[1]) < NOT_SKIN
    light = np.linalg.lstsq(plane[is_skin], ring[is_skin])[0]
    # Hair, freckles and the blurred edge of ink pull that plane down, so it is fitted again without them.
    lighter = ring - plane @ light
    is_skin &= lighter >= quartiles(lighter[is_skin])[0]
    light = np.linalg.lstsq(plane[is_skin], ring[is_skin])[0]
    return np.asarray(PLANE @ light - logs)


def pigment_in(logs: Floats) -> Pigment:
    darkness = darkness_in(logs)
    darkest = CORE[darkness.ravel()[CORE].argmax()]
    depth = max(darkness.flat[darkest], 0.01)
    shares = np.clip(4 * darkness / depth - 1, 0, 1) * (BODY & ~reaching_in(darkness > depth + NOT_SKIN))
    labels = cv2.connectedComponents((shares > 0).view(np.uint8))[1]
    return Pigment(darkness, shares, (labels == labels.flat[darkest]) & (shares > 0))


def reaching_in(is_dark: Mask) -> Mask:
    """The dark patches that come from beyond the spot, such as a strap, with their blurred edges."""
    labels = cv2.connectedComponents(is_dark.view(np.uint8))[1]
    patches = np.isin(labels, labels[is_dark & ~BODY])
    return np.asarray(cv2.dilate(patches.view(np.uint8), np.ones((7, 7), np.uint8)) > 0)
