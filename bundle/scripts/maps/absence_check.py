"""Decides whether a lesion that has no partner is truly absent from the other photo."""

import math

import cv2
import numpy as np

from ..imaging.arrays import Mask, Size
from .body_parts import is_cut_off
from .contrast import rims_of
from .dark_blobs import roundness
from .pictures import Floats, Indices, as_points, logarithm, window_at
from .place_mapping import Bending
from .skin_map import SkinMap

SPOT_SIDE = 8  # The lesion is this many pixels across in the windows.
MOST_ERROR = 0.012  # of the picture's longer side: the standard error up to which a place is mapped closely enough
SEARCHED = 2.5  # standard errors around the place
MOST_SLANT = 2.2  # how many times more the skin is squeezed one way than the other
LEAST_WIDTH = 2  # pixels of the other photo
LEAST_DEPTH = 0.15
TRACE = 0.35  # A spot there with this share of the lesion's contrast may be the lesion.
SAME_LOOK, SAME_DEPTH = 0.8, 0.5  # the correlation of two windows, and the share of the darkness in their middle
NEIGHBOURS = 5
LIGHT_STEP, HUE_STEP = 0.35, 0.15  # What differs more than this from the expected skin, as logarithms, is no skin.
MOST_COVERED = 0.15
GLARE = math.log(250 + 6)

CUT_BY_FRAME = "the edge of a photo cuts the lesion"
# Each names the other photo: "earlier" or "later".
OUTSIDE = "its place is outside the {} photo"
LOOSELY_MAPPED = "its place in the {} photo is not known closely enough"
HIDDEN = "its place is hidden in the {} photo, or is not clearly seen there"
TOO_FAINT = "it is too small or faint to be sure that the {} photo would show it"
SPOT_THERE = "the {} photo has a spot near its place, which may be the same lesion"


class SecondLook:
    """Looks in the photo `there` for lesions of the photo `here`. `pairs` are landmarks of the two, in that order."""

    def __init__(self, here: SkinMap, there: SkinMap, pairs: Indices, bending: Bending) -> None:
        self._here, self._there, self._pairs, self._bending = here, there, pairs, bending
        ours, theirs = (
            rims_of(one.picture.pixels, as_points(one.landmarks.places[own]), one.landmarks.diameters[own])
            for one, own in zip((here, there), pairs.T, strict=True)
        )
        self._paired_places = here.landmarks.places[pairs[:, 0]], there.landmarks.places[pairs[:, 1]]
        self._single_lesions = np.setdiff1d(there.landmark_of, pairs[:, 1])
        self._skin_steps = theirs.skin - ours.skin
        self._gains = there.landmarks.depths[pairs[:, 1]] / here.landmarks.depths[pairs[:, 0]]

    def doubt(self, landmark: int) -> str:
        """Why the lesion may be there all the same. Empty if its place is visible, well mapped and bare."""
        here, there = self._here, self._there
        if landmark in self._pairs[:, 0]:
            return SPOT_THERE
        source, diameter = here.landmarks.places[[landmark]], float(here.landmarks.diameters[landmark])
        (place,), (error,) = self._bending.with_errors(source)
        axes, zoom = self._bending.axes_at(source)[0], abs(self._bending.factor)
        margin = margin_of(place, there.shape)
        if margin < 0:
            return OUTSIDE
        if error / zoom > MOST_ERROR * max(here.shape):
            return LOOSELY_MAPPED
        if margin < SEARCHED * error + zoom * diameter / 2:
            return OUTSIDE
        if margin_of(source[0], here.shape) < diameter / 2:
            return CUT_BY_FRAME
        if is_cut_off((here.gaps, there.gaps), (source, np.array([place])), self._paired_places)[0]:
            return LOOSELY_MAPPED
        stretched, squeezed = np.linalg.svd(axes, compute_uv=False)
        if stretched > MOST_SLANT * squeezed:
            return HIDDEN
        if self._has_likely_partner(landmark, place, error):
            return SPOT_THERE

        # The nearest pairs tell how the light and the contrast differ around this place.
        neighbours = np.argsort(np.abs(here.landmarks.places[self._pairs[:, 0]] - source))[:NEIGHBOURS]
        gain = min(1.0, float(np.median(self._gains[neighbours])))
        rim = rims_of(here.picture.pixels, as_points(source), np.array([diameter]))
        skin = rim.skin[0] + np.median(self._skin_steps[neighbours], axis=0)

        step = diameter / SPOT_SIDE
        error_in_window = error / zoom / step
        reach = SEARCHED * error_in_window + SPOT_SIDE / 2
        side = 2 * math.ceil(reach + SPOT_SIDE) + 1
        radii = np.hypot(*(np.indices((side, side)) - side // 2))
        ours = logarithm(window_at(here.picture.pixels, as_points(source[0]), np.eye(2) * step, radii.shape))
        theirs = logarithm(window_at(there.picture.pixels, as_points(place), axes * step, radii.shape))
        is_free = ~self._paired_spots(place, axes * step, side)
        is_cover = differs_from(theirs, skin) & is_free
        if is_cover[radii < reach + SPOT_SIDE / 2].mean() > 0.4:
            return HIDDEN
        # A long or soft lesion is not very round, so its depth gives a floor.
        contrast = max(spot_contrast(ours)[radii < SPOT_SIDE / 2].max(), 0.25 * rim.depths[0])
        if (spot_contrast(theirs) * is_free)[radii < reach].max() > TRACE * gain * contrast:
            return SPOT_THERE
        if shows_the_same(ours, theirs, gain):
            return SPOT_THERE
        likely = radii < error_in_window + SPOT_SIDE / 2
        if (is_cover | ~is_free)[likely].mean() > MOST_COVERED:
            return HIDDEN
        width_there = diameter * squeezed / there.picture.scale
        return TOO_FAINT if width_there < LEAST_WIDTH or gain * rim.depths[0] < LEAST_DEPTH else ""

    def _has_likely_partner(self, landmark: int, place: complex, error: float) -> bool:
        """Whether a lesion much like it, also without a partner, lies a little further off than the search reaches.

        A fold of the skin moves a mole further than the pairs around it foretell. It is then neither new nor gone.
        """
        ours, theirs, single = self._here.landmarks, self._there.landmarks, self._single_lesions
        width = ours.diameters[landmark] * abs(self._bending.factor)
        is_near = np.abs(theirs.places[single] - place) < 2 * SEARCHED * error + width
        is_alike = theirs.diameters[single] * theirs.depths[single] > 0.5 * width * ours.depths[landmark]
        return bool((is_near & is_alike).any())

    def _paired_spots(self, place: complex, axes: Floats, side: int) -> Mask:
        """Where a window of the other photo shows spots that have partners, and so cannot be this lesion."""
        landmarks, paired = self._there.landmarks, self._pairs[:, 1]
        centres = as_points(landmarks.places[paired] - place) @ np.linalg.inv(axes).T + side // 2
        radii = 0.5 * landmarks.diameters[paired] / math.sqrt(abs(np.linalg.det(axes)))
        canvas = np.zeros((side, side), np.uint8)
        for index in np.flatnonzero((np.abs(centres - side // 2) < side).all(1)):
            cv2.circle(canvas, centres[index].round().astype(int).tolist(), math.ceil(radii[index]), 1, cv2.FILLED)
        return canvas > 0


def margin_of(place: complex, shape: Size) -> float:
    """The distance to the picture's edge. It is negative outside."""
    return min(place.real, place.imag, shape[1] - 1 - place.real, shape[0] - 1 - place.imag)


def shows_the_same(ours: Floats, theirs: Floats, gain: float) -> bool:
    """Whether their window holds the middle of ours. So it finds what is not round, such as a bend in a hair."""
    start = len(ours) // 2 - SPOT_SIDE
    middle = np.s_[start : start + 2 * SPOT_SIDE + 1]
    pattern = cv2.GaussianBlur(ours[..., 1], (0, 0), 1.5)[middle, middle]
    searched = cv2.GaussianBlur(theirs[..., 1], (0, 0), 1.5)
    _, correlation, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(searched, pattern, cv2.TM_CCOEFF_NORMED))
    found = searched[y : y + len(pattern), x : x + len(pattern)]
    our_depth, their_depth = (np.median(window) - window[SPOT_SIDE, SPOT_SIDE] for window in (pattern, found))
    return bool(correlation > SAME_LOOK and their_depth > SAME_DEPTH * gain * our_depth)


def spot_contrast(window: Floats) -> Floats:
    """How much each pixel is the middle of a dark spot of the lesion's size, or of half that size."""
    green = np.ascontiguousarray(window[..., 1])
    return np.asarray(np.maximum(roundness(green, SPOT_SIDE / 3), roundness(green, SPOT_SIDE / 5)))


def differs_from(window: Floats, skin: Floats) -> Mask:
    smooth = cv2.blur(window, (5, 5))
    steps = smooth - skin
    has_other_hue = np.abs(steps - steps[..., 1:2]).max(2) > HUE_STEP
    return np.asarray((np.abs(steps[..., 1]) > LIGHT_STEP) | has_other_hue | (smooth[..., 1] > GLARE))
