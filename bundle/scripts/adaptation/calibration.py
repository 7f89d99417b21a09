"""Fits a model's confidence to photos whose true masks are known."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Pixels
from ..imaging.outline import outline_levels
from ..inference.confidence import calibrate, estimate, evidence, thumbnail, weights_of
from ..inference.status import small_mask
from ..scoring.metrics import overlap_scores
from ..scoring.statistics import bootstrap
from ..storage.spec import ModelSpec


class Sample(NamedTuple):
    """A photo at the network's size."""

    pixels: Pixels
    probabilities: NDArray[Any]
    truth: Mask


def evidence_and_jaccards(samples: Iterable[Sample], spec: ModelSpec) -> tuple[NDArray[Any], NDArray[Any]]:
    """Of the photos in which the model outlines something."""
    features, jaccards = [], []
    for pixels, probabilities, truth in samples:
        mask = small_mask(*outline_levels(probabilities, spec), spec.cleanup)
        if mask.any():
            features.append(evidence(thumbnail(pixels), probabilities, mask))
            jaccards.append(overlap_scores(mask, truth)["jaccard"])
    return np.array(features), np.array(jaccards)


def fit_confidence(samples: Iterable[Sample], spec: ModelSpec) -> list[float] | None:
    """Starts from the weights that the model has. None if it outlines nothing in these photos."""
    features, jaccards = evidence_and_jaccards(samples, spec)
    return calibrate(features, jaccards, weights_of(spec)) if len(jaccards) else None


def is_overconfident(samples: Iterable[Sample], spec: ModelSpec) -> bool:
    features, jaccards = evidence_and_jaccards(samples, spec)
    excess = [estimate(row, weights_of(spec)) - jaccard for row, jaccard in zip(features, jaccards, strict=True)]
    return bool(excess) and bootstrap([excess])[0].low > 0
