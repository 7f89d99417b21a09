"""A mask's estimate of its own Jaccard, from the shape of its probabilities."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .photos import Pixels

Status = Literal["ok", "review", "no lesion"]
REVIEW_BELOW = 0.75
PRIOR = (0.8, 0.7, 0.05)  # about what ISIC-2017 gives


def logit(share: float) -> float:
    return float(np.log((share + 0.01) / (1.01 - share)))


def evidence(levels: Pixels) -> list[float]:
    sure, likely, possible = (int(np.count_nonzero(levels > int(255 * level))) for level in (0.9, 0.5, 0.1))
    return [1.0, logit(sure / max(possible, 1)), float(np.log((likely + 1) / levels.size))]


def estimate(features: Sequence[float], weights: Sequence[float] | None) -> float:
    return float(1 / (1 + np.exp(-np.dot(features, weights or PRIOR))))


def calibrate(features: NDArray[Any], jaccards: NDArray[Any]) -> list[float]:
    """Logistic regression on the true Jaccards, held near the prior where there are few photos to go by."""
    weights, stiffness = np.array(PRIOR), 0.5 * np.eye(len(PRIOR))
    for _ in range(200):
        # A quarter bounds the logistic curve's slope, so these steps cannot overshoot.
        error = 1 / (1 + np.exp(-features @ weights)) - jaccards
        gradient = features.T @ error + stiffness @ (weights - PRIOR)
        weights -= np.linalg.solve(features.T @ features / 4 + stiffness, gradient)
    return [round(float(weight), 4) for weight in weights]
