"""Whether the skin around paired landmarks looks the same in both photos. It adds to the evidence of the pattern."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask
from .pictures import Floats, Indices, as_points, window_at
from .place_mapping import Bending
from .skin_map import THUMBNAIL_STEP, SkinMap

MOST_WINDOWS, WINDOW = 12, 40
WINDOW_STEP = 2.6  # pixels of the coarser picture, for one of a window
STEPS = np.arange(WINDOW) - (WINDOW - 1) / 2
OFFSETS = STEPS + 1j * STEPS[:, None]
RADII = np.abs(OFFSETS)
SAME_GRAIN, GRAIN_SPREAD = 0.2, 0.125  # the correlation of one window years later, and its spread on any skin
CHANCE_CONTOURS = 0.25  # Between different people, nine in ten of the best patterns score about this or less.


def evidence_of_surroundings(ours: SkinMap, theirs: SkinMap, pairs: Indices) -> float:
    """On the scale of a log likelihood ratio."""
    bending = ours.bending_to(theirs, pairs)
    correlations = np.array(grain_correlations(ours, theirs, pairs, bending))
    grain = np.clip((correlations - SAME_GRAIN / 2).sum() * SAME_GRAIN / GRAIN_SPREAD**2, -15, 20)
    # All backs have much the same contours. So those can make a pattern likelier, but never sure.
    contours = np.clip(15 * (contour_score(ours, theirs, bending) - CHANCE_CONTOURS), 0, 5)
    return float(grain + contours)


def grain_correlations(ours: SkinMap, theirs: SkinMap, pairs: Indices, bending: Bending) -> list[float]:
    """Of the skin's fine pattern around each of the most conspicuous pairs."""
    pairs = pairs[np.argsort(pairs[:, 0])]
    sources, targets = ours.landmarks.places[pairs[:, 0]], theirs.landmarks.places[pairs[:, 1]]
    step = WINDOW_STEP * max(1, 1 / abs(bending.factor))
    # Any two spots are alike, and their places have been counted. So the paired spots are left out, with their halos.
    reaches = 4 * step + 0.7 * ours.landmarks.diameters[pairs[:, 0]]
    correlations = []
    for source, target, axes in zip(sources[:MOST_WINDOWS], targets, bending.axes_at(sources), strict=False):
        near = np.abs(sources - source) < step * WINDOW / 2 + reaches
        gaps = np.abs((source + step * OFFSETS)[..., None] - sources[near])
        is_skin = (gaps > reaches[near]).all(2) & (RADII < WINDOW / 2)
        if is_skin.sum() > 200:
            first = window_at(ours.half_green, as_points(source) / 2, np.eye(2) * step / 2, RADII.shape)
            second = window_at(theirs.half_green, as_points(target) / 2, axes * step / 2, RADII.shape)
            correlations.append(correlation(grain_of(first, is_skin), grain_of(second, is_skin)))
    return correlations


def grain_of(window: Floats, is_skin: Mask) -> Floats:
    """The fine pattern of these pixels, less any rings around the middle."""
    fine = (cv2.GaussianBlur(window, (0, 0), 0.8) - cv2.GaussianBlur(window, (0, 0), 2.5))[is_skin]
    fine = np.clip(fine / (2.5 * np.median(np.abs(fine)) + 1e-4), -1.5, 1.5)  # so that a line of ink cannot rule
    rings = RADII[is_skin].astype(int)
    return np.asarray(fine - np.bincount(rings, fine)[rings] / np.bincount(rings)[rings])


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
