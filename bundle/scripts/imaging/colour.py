"""The colour of a lesion and of the skin around it, in CIELAB."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from .arrays import Mask, Pixels
from .outline import Region

MOST_PIXELS = 100_000
RING_WIDTH = 0.25  # of the square root of the lesion's area
RIM_LIGHTNESS = 10  # Darker than this is a lens's rim, not skin.
COLOUR_MEASURES = ("l_mean", "a_mean", "b_mean", "l_std", "a_std", "b_std", "contrast", "skin_ita")


def region_colours(
    pixels: Pixels, region: Region, to_srgb: Callable[[Pixels], Pixels] = np.asarray
) -> dict[str, float]:
    """The colour measures that exist: a lesion that fills the frame has no skin to compare with."""
    if region.patch.size == 0:
        return {}
    ring_width = max(2, RING_WIDTH * math.sqrt(cv2.countNonZero(region.patch)))
    reach = math.ceil(ring_width)
    top, left = min(reach, region.top), min(reach, region.left)
    rows, columns = region.window
    nearby = pixels[rows.start - top : rows.stop + reach, columns.start - left : columns.stop + reach]
    # Sampling, unlike averaging, keeps the spread of the colours.
    step = math.ceil(math.sqrt(nearby.shape[0] * nearby.shape[1] / MOST_PIXELS))
    nearby, patch = nearby[top % step :: step, left % step :: step], region.patch[::step, ::step]
    mask = np.zeros(nearby.shape[:2], np.uint8)
    mask[top // step :, left // step :][: patch.shape[0], : patch.shape[1]] = patch
    if not mask.any():
        return {}

    lab = cv2.cvtColor(to_srgb(np.ascontiguousarray(nearby)) / np.float32(255), cv2.COLOR_RGB2Lab)
    mean, spread = (np.ravel(found) for found in cv2.meanStdDev(lab, mask=mask))
    values = [*mean, *spread]
    distance = cv2.distanceTransform(~mask, cv2.DIST_L2, 5)
    ring = (mask == 0) & (distance <= max(2, ring_width / step)) & (lab[..., 0] > RIM_LIGHTNESS)
    if ring.any():
        skin = [float(np.median(lab[..., channel][ring])) for channel in range(3)]  # A median ignores hair and rulers.
        values += [math.dist(mean, skin), math.degrees(math.atan2(skin[0] - 50, abs(skin[2])))]
    return {name: float(value) for name, value in zip(COLOUR_MEASURES, values, strict=False)}


def colour_measures(pixels: Pixels, mask: Mask) -> dict[str, float]:
    return region_colours(pixels, Region.of(mask))
