"""Fits a model's confidence to photos whose true masks are known."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Pixels
from ..imaging.outline import outline_levels
from ..inference.confidence import estimate, evidence, logit, thumbnail, weights_of
from ..inference.status import small_mask
from ..scoring.metrics import overlap_scores
from ..scoring.statistics import bootstrap
from ..storage.model_spec import ModelSpec

ENOUGH = 40  # photos that move the weights half of the way to their own fit
ENOUGH_TO_LOWER = 5  # photos that remove half of an overconfidence that they show


class Sample(NamedTuple):
    """A photo at the network's size."""

    pixels: Pixels
    probabilities: NDArray[Any]
    truth: Mask


def evidence_and_jaccards(samples: Iterable[Sample], spec: ModelSpec) -> tuple[NDArray[Any], NDArray[Any]]:
    """The evidence for the confidence, and the true Jaccard, of each photo in which the model outlines something."""
    features, jaccards = [], []
    for pixels, probabilities, truth in samples:
        mask = small_mask(*outline_levels(probabilities, spec), spec.cleanup)
        if mask.any():
            features.append(evidence(thumbnail(pixels), probabilities, mask))
            jaccards.append(overlap_scores(mask, truth)["jaccard"])
    return np.array(features), np.array(jaccards)


def regression(features: NDArray[Any], jaccards: NDArray[Any], start: NDArray[Any]) -> NDArray[Any]:
    """Logistic regression on the true Jaccards. A weight that the photos say nothing about stays at its start."""
    weights, stiffness = start.copy(), 0.5 * np.eye(len(start))
    for _ in range(200):
        # A quarter bounds the logistic curve's slope, so these steps cannot overshoot.
        error = 1 / (1 + np.exp(-features @ weights)) - jaccards
        gradient = features.T @ error + stiffness @ (weights - start)
        weights -= np.linalg.solve(features.T @ features / 4 + stiffness, gradient)
    return weights


def calibrate(features: NDArray[Any], jaccards: NDArray[Any], start: Sequence[float]) -> list[float]:
    """Moves the weights from `start` as far as these photos justify.

    A few photos may all be easy, and then say nothing about failures. So it takes many photos to raise or reshape the
    confidence, but only a few to lower it.
    """
    weights, count = np.array(start, float), len(jaccards)
    if count:
        own_fit = regression(features, jaccards, weights)
        weights += (own_fit - weights) * count**2 / (count**2 + ENOUGH**2)
        mean_confidence = float(np.mean([estimate(row, weights.tolist()) for row in features]))
        excess = logit(mean_confidence) - logit(jaccards.mean())
        weights[0] -= max(excess, 0) * count / (count + ENOUGH_TO_LOWER)
    return [round(float(weight), 4) for weight in weights]


def fit_confidence(samples: Iterable[Sample], spec: ModelSpec) -> list[float]:
    """Starts from the confidence that `spec` has."""
    return calibrate(*evidence_and_jaccards(samples, spec), weights_of(spec))


def is_overconfident(samples: Iterable[Sample], spec: ModelSpec) -> bool:
    features, jaccards = evidence_and_jaccards(samples, spec)
    excess = [estimate(row, weights_of(spec)) - jaccard for row, jaccard in zip(features, jaccards, strict=True)]
    return bool(excess) and bootstrap([excess])[0].low > 0
