"""Tells whether a place lies on the same part of the body as the paired landmarks that show the way to it.

An arm moves and turns against the trunk. So the pairs on one side of the gap between them say nothing of the other.
"""

import cv2
import numpy as np

from ..imaging.arrays import Mask, Pixels
from .pictures import Places, as_points, logarithm, nearest

STEP = 4  # pixels of the working picture, for one of the map of gaps
WIDEST_GAP = 0.1  # of the picture's longer side
SHORTEST_GAP = 0.25  # A ring or a number in ink is shorter.
GAP_DEPTH = 0.6  # the logarithm of how many times lighter the skin on both sides is
NEIGHBOURS, FEWEST_IN_SIGHT = 24, 3
SAMPLES = np.linspace(0, 1, 96)


def gaps_in(green: Pixels) -> Mask:
    """The long, dark valleys of a working picture. A dark strap is one too."""
    logs = logarithm(np.ascontiguousarray(green[::STEP, ::STEP]))
    side = round(WIDEST_GAP * max(logs.shape)) | 1
    is_valley = cv2.morphologyEx(logs, cv2.MORPH_BLACKHAT, np.ones((side, side), np.uint8)) > GAP_DEPTH
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(is_valley.view(np.uint8))
    is_long = boxes[:, 2:4].max(1) > SHORTEST_GAP * max(logs.shape)
    return np.asarray(is_long[labels] & is_valley)


def crosses(gaps: Mask, starts: Places, ends: Places) -> Mask:
    """Whether each straight line goes over a gap."""
    places = (starts[..., None] + (ends - starts)[..., None] * SAMPLES) / STEP
    rows = places.imag.round().astype(int).clip(0, gaps.shape[0] - 1)
    columns = places.real.round().astype(int).clip(0, gaps.shape[1] - 1)
    return np.asarray(gaps[rows, columns].any(-1))


def is_cut_off(gaps: tuple[Mask, Mask], places: tuple[Places, Places], pairs: tuple[Places, Places]) -> Mask:
    """Whether gaps part each place from nearly all the pairs around it. Each argument is given for both photos."""
    if not gaps[0].any() or not gaps[1].any():
        return np.zeros(len(places[0]), bool)
    distances, neighbours = nearest(as_points(places[0]), as_points(pairs[0]), NEIGHBOURS)
    ours, theirs = (crosses(gaps[side], places[side][:, None], pairs[side][neighbours]) for side in (0, 1))
    is_parted = ours & theirs  # What lies in one photo only is an arrow, or hair.
    in_sight = (~is_parted & (distances > 0)).sum(1)
    return np.asarray((in_sight < FEWEST_IN_SIGHT) & (is_parted.sum(1) > in_sight))
