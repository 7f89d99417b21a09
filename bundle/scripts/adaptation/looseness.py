"""Finds how much more loosely or tightly than a model some masks are drawn.

One number, the looseness, moves both the threshold and the border. A few masks are too few to fit the two separately.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..imaging.outline import outline_levels
from ..inference.status import small_mask
from ..parallel import in_order
from ..scoring.metrics import overlap_scores
from ..scoring.statistics import Estimate, bootstrap
from ..storage.model_spec import ModelSpec
from .calibration import Sample

STEPS = (1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 24, 32)
CANDIDATES = np.array([0, *STEPS, *(-step for step in STEPS)]) / 16
# At a looseness of 1:
LOGITS = 3  # the threshold's fall
BORDER = 0.02  # the border's move outwards, as a share of the photo's longer side
COST = 0.3  # the Jaccard, summed over all photos, that it must gain to be chosen; half the move needs a quarter


class LoosenessFit(NamedTuple):
    looseness: float  # 0 where the masks give no evidence
    before: float  # the mean Jaccard as the model is
    gain: Estimate  # on photos that the fit did not see


def loosened(spec: ModelSpec, looseness: float) -> ModelSpec:
    threshold = spec.threshold
    if threshold != "isodata" and looseness:
        threshold = 1 / (1 + (1 / threshold - 1) * math.exp(LOGITS * looseness))
    return replace(spec, threshold=threshold, border=round(spec.border + BORDER * looseness, 6))


def jaccards(samples: Sequence[Sample], spec: ModelSpec) -> NDArray[Any]:
    """The Jaccard of each photo (rows) at each looseness in `CANDIDATES` (columns)."""
    specs = [loosened(spec, looseness) for looseness in CANDIDATES.tolist()]

    def of_photo(sample: Sample) -> list[float]:
        masks = (small_mask(*outline_levels(sample.probabilities, one), spec.cleanup) for one in specs)
        return [overlap_scores(mask, sample.truth)["jaccard"] for mask in masks]

    return np.array(list(in_order(of_photo, samples)))


def best_candidate(totals: NDArray[Any]) -> int:
    """Its index, from the Jaccards summed over the photos. A larger move must gain more."""
    return int((totals - COST * CANDIDATES**2).argmax())


def fit_looseness(scores: NDArray[Any], groups: Sequence[int]) -> LoosenessFit:
    """The best looseness, if it gains in a cross-validation that leaves out one group of photos at a time."""
    totals = scores.sum(0)
    numbers = np.array(groups)
    gains = np.zeros(len(scores))
    for group in set(groups):
        own = scores[numbers == group]
        gains[numbers == group] = own[:, best_candidate(totals - own.sum(0))] - own[:, 0]
    (gain,) = bootstrap([gains], [str(group) for group in groups])
    looseness = float(CANDIDATES[best_candidate(totals)]) if gain.mean > 0 else 0.0
    return LoosenessFit(looseness, float(scores[:, 0].mean()), gain)
