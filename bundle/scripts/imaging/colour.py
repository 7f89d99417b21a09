"""The colour of a lesion and of the skin around it, in CIELAB."""

import math

import cv2
import numpy as np

from .arrays import Mask, Pixels

MOST_PIXELS = 500_000
RING_WIDTH = 0.25  # of the square root of the lesion's area
RIM_LIGHTNESS = 10  # Darker than this is a lens's rim, not skin.
COLOUR_MEASURES = ("l_mean", "a_mean", "b_mean", "l_std", "a_std", "b_std", "contrast", "skin_ita")


def colour_measures(pixels: Pixels, mask: Mask) -> dict[str, float]:
    """Gives only those that exist: a lesion that fills the frame has no skin to compare with."""
    # Sampling, unlike averaging, keeps the spread of the colours.
    step = math.ceil(math.sqrt(mask.size / MOST_PIXELS))
    pixels, mask = pixels[::step, ::step], mask[::step, ::step]
    if not mask.any():
        return {}
    lab = cv2.cvtColor(pixels / np.float32(255), cv2.COLOR_RGB2Lab)
    lesion = lab[mask].astype(np.float64)
    values = [*lesion.mean(0), *lesion.std(0)]
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)
    ring = ~mask & (distance <= max(2, RING_WIDTH * math.sqrt(len(lesion)))) & (lab[..., 0] > RIM_LIGHTNESS)
    if ring.any():
        skin = np.median(lab[ring], axis=0)  # A median ignores hair and rulers.
        values += [np.linalg.norm(lesion.mean(0) - skin), math.degrees(math.atan2(skin[0] - 50, abs(skin[2])))]
    return {name: float(value) for name, value in zip(COLOUR_MEASURES, values, strict=False)}
