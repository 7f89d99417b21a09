"""A mask's estimate of its own Jaccard, from the shape of its probabilities and how well the lesion stands out."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Pixels
from ..storage.spec import ModelSpec

SURE, POSSIBLE = 229, 25  # probabilities of 0.9 and 0.1
STEEP = 12  # grey levels from one pixel to the next, in a thumbnail
NOISE = 3  # grey levels
AROUND = np.ones((5, 5), np.uint8)
PRIOR = (0.2, 0.6, 0.0, 1.4, 0.35)  # about what ISIC-2017 gives


def logit(share: float) -> float:
    return float(np.log((share + 0.01) / (1.01 - share)))


def thumbnail(picture: Pixels) -> Pixels:
    return np.asarray(cv2.resize(picture, (64, 48), interpolation=cv2.INTER_AREA), np.uint8)


def distinctness(small_photo: Pixels, mask: Mask) -> float:
    """The log of the colour step from lesion to skin, over the spread of that skin. 0 if either is missing."""
    lesion = (thumbnail(mask * np.uint8(255)) > 127).view(np.uint8)
    ring = cv2.dilate(lesion, AROUND) - lesion
    if not ring.any():
        return 0.0
    skin, spread = cv2.meanStdDev(small_photo, mask=ring)
    step = math.dist(cv2.mean(small_photo, lesion)[:3], skin.ravel())
    return math.log((step + NOISE) / (math.hypot(*spread.ravel()) + NOISE))


def evidence(small_photo: Pixels, levels: Pixels, mask: Mask) -> list[float]:
    """How much of all that might be lesion is surely lesion and inside the mask; the mask's size; its distinctness."""
    sure, possible = (int(np.count_nonzero(where)) for where in (mask & (levels > SURE), mask | (levels > POSSIBLE)))
    area = int(np.count_nonzero(mask))
    # Size enters twice, since its effect is curved: a mask that fills the frame has little room to be wrong.
    share = (area + 1) / levels.size
    return [1.0, logit(sure / max(possible, 1)), math.log(share), share, distinctness(small_photo, mask)]


def weights_of(spec: ModelSpec) -> list[float]:
    return list(spec.confidence or PRIOR)


def estimate(features: Sequence[float], weights: Sequence[float]) -> float:
    return float(1 / (1 + np.exp(-np.dot(features, weights))))


def has_busy_surroundings(small_photo: Pixels, levels: Pixels) -> bool:
    """Skin is smooth at a coarse scale, and most other pictures are not. True of 2% of ISIC-2017's training photos."""
    grey = cv2.cvtColor(small_photo, cv2.COLOR_RGB2GRAY)
    slope = cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)) / 8
    around = slope[cv2.dilate(thumbnail(levels), AROUND) < 128]
    return around.size > slope.size / 10 and int(np.count_nonzero(around > STEEP)) > around.size / 4


def calibrate(features: NDArray[Any], jaccards: NDArray[Any], prior: Sequence[float] = PRIOR) -> list[float]:
    """Logistic regression on the true Jaccards, held near the prior where there are few photos to go by."""
    weights, stiffness = np.array(prior), 0.5 * np.eye(len(prior))
    for _ in range(200):
        # A quarter bounds the logistic curve's slope, so these steps cannot overshoot.
        error = 1 / (1 + np.exp(-features @ weights)) - jaccards
        gradient = features.T @ error + stiffness @ (weights - prior)
        weights -= np.linalg.solve(features.T @ features / 4 + stiffness, gradient)
    return [round(float(weight), 4) for weight in weights]
