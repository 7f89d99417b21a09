"""Whether the skin around paired landmarks looks the same in both photos. It adds to the evidence of the pattern."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .bending import Bending
from .pictures import Floats, Indices, as_points, window_at
from .skin_map import THUMBNAIL_STEP, SkinMap

MOST_WINDOWS, WINDOW = 12, 40
WINDOW_STEP = 2.6  # pixels of the coarser picture, for one of a window
RADII = np.hypot(*(np.indices((WINDOW, WINDOW)) - (WINDOW - 1) / 2))
# Between different people, 99 in 100 of the best patterns score under 0.3 for grain, and under 0.5 for contours.
CHANCE_SCORE = 0.25


def evidence_of_surroundings(ours: SkinMap, theirs: SkinMap, pairs: Indices) -> float:
    """On the scale of a log likelihood ratio."""
    bending = ours.bending_to(theirs, pairs)
    grain = np.clip(20 * (grain_score(ours, theirs, pairs, bending) - CHANCE_SCORE), -4, 20)
    # All backs have much the same contours. So those can make a pattern likelier, but never sure.
    contours = np.clip(15 * (contour_score(ours, theirs, bending) - CHANCE_SCORE), 0, 5)
    return float(grain + contours)


def grain_score(ours: SkinMap, theirs: SkinMap, pairs: Indices, bending: Bending) -> float:
    """The correlations of the fine pattern around each pair, summed, over the root of their number."""
    pairs = pairs[np.argsort(pairs[:, 0])[:MOST_WINDOWS]]
    sources, targets = ours.landmarks.places[pairs[:, 0]], theirs.landmarks.places[pairs[:, 1]]
    step = WINDOW_STEP * max(1, 1 / abs(bending.factor))
    radii = 2 + 0.8 * ours.landmarks.diameters[pairs[:, 0]] / step
    total = 0.0
    for source, target, axes, radius in zip(sources, targets, bending.axes_at(sources), radii, strict=True):
        around = (radius < RADII) & (RADII < WINDOW / 2)  # Any two spots are alike, so the spot itself is left out.
        if around.sum() > 100:
            first = grain_of(window_at(ours.half_green, as_points(source) / 2, np.eye(2) * step / 2, RADII.shape))
            second = grain_of(window_at(theirs.half_green, as_points(target) / 2, axes * step / 2, RADII.shape))
            total += correlation(first[around] - first[around].mean(), second[around] - second[around].mean())
    return total / math.sqrt(len(pairs))


def grain_of(window: Floats) -> Floats:
    """Its fine pattern, cut off so that one line of ink does not outweigh the rest."""
    fine = cv2.GaussianBlur(window, (0, 0), 0.8) - cv2.GaussianBlur(window, (0, 0), 2.5)
    return np.asarray(np.clip(fine / (2.5 * np.median(np.abs(fine)) + 1e-4), -1.5, 1.5))


def contour_score(ours: SkinMap, theirs: SkinMap, bending: Bending) -> float:
    """The correlation of the directions of coarse edges, such as the outline of a foot, whatever the backdrop."""
    rows, columns = (np.indices(ours.thumbnail.shape[:2]) + 0.5) * THUMBNAIL_STEP
    places, errors = bending.with_errors((columns + 1j * rows).ravel())
    x, y = (as_points(places / THUMBNAIL_STEP).astype(np.float32) - 0.5).T.reshape(2, *rows.shape)
    height, width = theirs.thumbnail.shape[:2]
    is_known = errors.reshape(rows.shape) < 40 * abs(bending.factor)
    is_shared = is_known & (x > 0) & (y > 0) & (x < width - 1) & (y < height - 1)
    moved = cv2.remap(theirs.thumbnail, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return correlation(edge_directions(ours.thumbnail)[is_shared], edge_directions(moved)[is_shared])


def edge_directions(thumbnail: NDArray[Any]) -> NDArray[Any]:
    """Complex numbers at twice the edge's angle, so that dark on light and light on dark are the same."""
    smooth = cv2.GaussianBlur(thumbnail, (0, 0), 1.3)
    slopes = cv2.Sobel(smooth, cv2.CV_32F, 1, 0) + 1j * cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    doubled = (slopes * slopes).sum(2)
    return np.asarray(doubled / (np.abs(doubled) + 0.15))


def correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    return float(np.vdot(first, second).real / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
