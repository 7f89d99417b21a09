"""Moves a whole outline outwards or inwards, for Looser and Tighter."""

import math

import cv2
import numpy as np

from .mask_windows import padded
from .outline import Region

DISTANCE_GRID = 900  # Distances are measured on a copy of about this side, so that a slider stays fluid.


def moved_outline(region: Region, amount: float) -> Region:
    """Moves it out by `amount` times its radius, or in if that is negative. It stays where the frame cuts it."""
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
