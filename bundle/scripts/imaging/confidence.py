"""A mask's estimate of its own Jaccard, from the shape of its probabilities."""

from collections.abc import Sequence
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from ..spec import ModelSpec
from .outline import clean, cut_level
from .photos import Pixels

Status = Literal["ok", "review", "no lesion"]
REVIEW_BELOW = 0.75
SURE, POSSIBLE = 229, 25  # probabilities of 0.9 and 0.1
STEEP = 12  # grey levels from one pixel to the next, at 64 x 48
PRIOR = (1.0, 0.65, 0.1)  # about what ISIC-2017 gives


def logit(share: float) -> float:
    return float(np.log((share + 0.01) / (1.01 - share)))


def evidence(levels: Pixels, spec: ModelSpec) -> list[float]:
    """How much of all that might be lesion is surely lesion and inside the mask; and the mask's size."""
    mask = clean((levels > cut_level(levels, spec)).astype(np.uint8), spec.cleanup) > 0
    sure, possible, area = (int(np.count_nonzero(where)) for where in (mask & (levels > SURE), levels > POSSIBLE, mask))
    return [1.0, logit(sure / max(possible, 1)), float(np.log((area + 1) / levels.size))]


def estimate(features: Sequence[float], weights: Sequence[float] | None) -> float:
    return float(1 / (1 + np.exp(-np.dot(features, weights or PRIOR))))


def has_busy_surroundings(pixels: Pixels, levels: Pixels) -> bool:
    """Skin is smooth at a coarse scale, and most other pictures are not. True of 2% of ISIC-2017's training photos."""
    small, lesion = (cv2.resize(picture, (64, 48), interpolation=cv2.INTER_AREA) for picture in (pixels, levels))
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    slope = cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)) / 8
    around = slope[cv2.dilate(lesion, np.ones((5, 5), np.uint8)) < 128]
    return around.size > slope.size / 10 and int(np.count_nonzero(around > STEEP)) > around.size / 4


def calibrate(features: NDArray[Any], jaccards: NDArray[Any]) -> list[float]:
    """Logistic regression on the true Jaccards, held near the prior where there are few photos to go by."""
    weights, stiffness = np.array(PRIOR), 0.5 * np.eye(len(PRIOR))
    for _ in range(200):
        # A quarter bounds the logistic curve's slope, so these steps cannot overshoot.
        error = 1 / (1 + np.exp(-features @ weights)) - jaccards
        gradient = features.T @ error + stiffness @ (weights - PRIOR)
        weights -= np.linalg.solve(features.T @ features / 4 + stiffness, gradient)
    return [round(float(weight), 4) for weight in weights]
