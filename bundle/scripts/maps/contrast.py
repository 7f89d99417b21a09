"""How a spot stands out from the skin around it."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Pixels
from .pictures import LOG_LEVELS, Floats, logarithm, window_at

# The spot is looked at in a window where it is always 10 pixels across.
WINDOW, SPOT_SIDE = 48, 10
RADII = np.hypot(*(np.indices((WINDOW, WINDOW)) - (WINDOW - 1) / 2)).ravel()
CORE, BODY = np.flatnonzero(RADII < 3), np.flatnonzero(RADII < SPOT_SIDE / 2)
RIM, RING = np.flatnonzero((RADII > 7) & (RADII < 10)), np.flatnonzero((RADII > 10) & (RADII < 23))
OUTSIDE = (RADII > 6).reshape(WINDOW, WINDOW)
FOREIGN = 0.45  # What differs from the skin by this much is ink, cloth, backdrop or another mole. Hair seldom does.
MOST_HUE_STEP, MOST_SHADE = 0.3, 0.8  # between two patches of one person's skin, as logarithms
CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16)
GREEN_AND_REDNESS = np.array([[0.0, 1, 0], [-1, 1, 0]])


class Contrast(NamedTuple):
    depth: float  # the logarithm of how many times lighter the skin is than the spot
    darker: float  # than the skin, in units of the skin's own unevenness
    redder: float  # in the same units
    skin: Floats  # the logarithms of its red, green and blue
    foreign: float  # the share of the spot's surroundings that is not like that skin

    @property
    def clarity(self) -> float:
        """A hair is no darker than the hairs around it, and it is grey. A mole is darker and redder than its skin."""
        return math.hypot(max(self.darker, 0), self.redder)


def contrast_at(pixels: Pixels, centre: Floats, diameter: float) -> Contrast:
    logs = logarithm(window_at(pixels, centre, np.eye(2) * diameter / SPOT_SIDE, (WINDOW, WINDOW)))
    colours = logs.reshape(-1, 3)
    rim = colours[RIM]
    skin = rim[np.argsort(rim[:, 1])[len(rim) // 2 : -len(rim) // 8]].mean(0)  # from its lighter half, but no glint
    is_foreign = (np.abs(logs[..., 1] - skin[1]) > FOREIGN) & OUTSIDE
    if is_foreign.any():
        logs[(cv2.dilate(is_foreign.view(np.uint8), np.ones((3, 3), np.uint8)) > 0) & OUTSIDE] = skin
    depth = (quartiles(colours[RING])[1] - colours[BODY].mean(0)).mean()
    channels = cv2.transform(logs, GREEN_AND_REDNESS)
    blotches = (cv2.GaussianBlur(channels, (11, 11), 2.5) - cv2.blur(channels, (25, 25))).reshape(-1, 2)
    low, middle, high = quartiles(blotches[RING])
    darker, redder = ((middle - blotches[CORE].mean(0)) / (high - low + 1e-3)).tolist()
    return Contrast(float(depth), darker, redder, skin, float(is_foreign.ravel()[RING].mean()))


class Rims(NamedTuple):
    """A quick look at many spots at once, from a few pixels in each and on a circle around it."""

    depths: Floats  # in green
    skin: Floats  # the logarithms of the circle's usual red, green and blue
    dark_shares: Floats  # of the circle, that is about as dark as the spot; a line or a corner has some
    unevenness: Floats  # how much darker the circle's darkest part is than its usual colour


def rims_of(pixels: Pixels, centres: Floats, diameters: Floats) -> Rims:
    height, width = pixels.shape[:2]
    steps = np.concatenate([0.15 * CIRCLE[::4], 0.9 * CIRCLE])
    places = (centres @ np.array([1, 1j]))[:, None] + diameters[:, None] * steps
    rows, columns = places.imag.round().clip(0, height - 1), places.real.round().clip(0, width - 1)
    colours = LOG_LEVELS[pixels[rows.astype(int), columns.astype(int)]]
    skin = np.sort(colours[:, 4:], axis=1)[:, len(CIRCLE) // 2]
    darkness = skin[:, 1:2] - colours[..., 1]
    depths = darkness[:, :4].mean(1)
    return Rims(depths, skin, (darkness[:, 4:] > 0.45 * depths[:, None]).mean(1), darkness[:, 4:].max(1))


def is_skin(colours: Floats, usual_skin: Floats | None) -> Mask:
    """Whether colours, as logarithms, are like the usual skin of the photo. If that is unknown, like any skin."""
    hues = colours - colours[..., 1:2]
    if usual_skin is None:
        return np.asarray((hues[..., 0] > 0.08) & (hues[..., 0] < 0.7) & (hues[..., 2] < 0.1))
    has_the_hue = np.abs(hues - (usual_skin - usual_skin[1])).max(-1) < MOST_HUE_STEP
    return np.asarray(has_the_hue & (colours[..., 1] > usual_skin[1] - MOST_SHADE))


def quartiles(values: NDArray[Any]) -> NDArray[Any]:
    """Along the first axis. For so few values, np.quantile takes ten times as long."""
    count = len(values)
    return np.sort(values, axis=0)[[count // 4, count // 2, 3 * count // 4]]
