"""Gives a spot its outline in the photo's own pixels, and a confidence."""

import math

import cv2
import numpy as np

from ..imaging.arrays import Size
from ..imaging.outline import Region, clean, to_levels
from .pictures import Floats, Picture, window_at
from .spot_detection import TILE, Network, Spot

CLOSE_SIDE = 80  # `lite` sees a spot enlarged to this many pixels across.
AREA_RATIOS = 0.5, 2.2  # Outside these, `lite` has outlined something other than the spot.
# For a constant, the log of the diameter in the working picture, the log of the clarity, and whether `lite` drew it.
# `benchmarks/wide.py outlines` fits them.
CONFIDENCE_WEIGHTS = (-2.37, 0.4, 0.93, 0.62)


def first_outline(spot: Spot, shape: Size) -> Region:
    """As the network `spots` drew it."""
    return region_of(spot.probabilities, spot.corners, shape)


def closer_outline(lite: Network, picture: Picture, spot: Spot, others: Floats) -> Region | None:
    """As `lite` draws it from close up. None if that takes in one of the other spots' centres, or is another thing."""
    step = spot.diameter / CLOSE_SIDE  # pixels of the photo for one of the close-up
    close_up = window_at(picture.pixels, picture.from_photo(spot.centre), np.diag(step * picture.scales), TILE)
    probabilities = lite(close_up)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((probabilities > 0.5).view(np.uint8))
    label = labels[TILE[0] // 2, TILE[1] // 2]
    x, y, width, height, area = boxes[label].tolist()
    is_whole = x > 0 and y > 0 and x + width < TILE[1] and y + height < TILE[0]
    if not label or not is_whole or not AREA_RATIOS[0] < area / (math.pi * CLOSE_SIDE**2 / 4) < AREA_RATIOS[1]:
        return None
    middle = (np.array(TILE[::-1]) - 1) / 2
    places = ((others - spot.centre) / step + middle).round().astype(int)
    places = places[((places >= 0) & (places < TILE[::-1])).all(1)]
    if (labels[places[:, 1], places[:, 0]] == label).any():
        return None
    window = np.s_[y - 1 : y + height + 1, x - 1 : x + width + 1]
    corners = np.array([(x - 1, y - 1), (x + width, y + height)])
    return region_of(probabilities[window], spot.centre + (corners - middle) * step, picture.photo_shape)


def region_of(probabilities: Floats, corners: Floats, shape: Size) -> Region:
    """`corners` are the places in the photo of the first and the last probability."""
    steps = (corners[1] - corners[0]) / np.maximum(np.array(probabilities.shape[::-1]) - 1, 1)
    first = np.floor(corners[0] - steps).clip(0, np.array(shape[::-1]) - 1).astype(int)
    last = np.ceil(corners[1] + steps).clip(0, np.array(shape[::-1]) - 1).astype(int)
    to_patch = np.column_stack([np.diag(steps), corners[0] - first])
    # Beyond the photo's edge the lesion goes on, so the outermost probabilities are repeated.
    size = (last - first + 1).tolist()
    levels = cv2.warpAffine(to_levels(probabilities), to_patch, size, borderMode=cv2.BORDER_REPLICATE)
    level = min(127, max(0, int(levels.max()) - 1))  # A spot that is smaller than a pixel keeps one.
    patch = (levels > level) * np.uint8(255)
    return Region.around(clean(patch, "solid"), int(first[1]), int(first[0]), shape)


def confidence_evidence(spot: Spot, picture: Picture, is_closer: bool) -> list[float]:
    diameter = min(spot.diameter * min(picture.scale, 1), 40)  # Enlarging adds no detail, and 40 pixels are enough.
    return [1.0, math.log(diameter), math.log(min(max(spot.contrast.clarity, 1), 30)), float(is_closer)]
