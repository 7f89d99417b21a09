"""A mask's estimate of its own Jaccard, from the shape of its probabilities and how well the lesion stands out."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Pixels
from ..imaging.outline import to_logits
from ..storage.model_spec import ModelSpec

SURE, POSSIBLE = 0.9, 0.1  # probabilities
NOISE = 3  # grey levels
AROUND = np.ones((5, 5), np.uint8)  # widens the lesion by the ring of skin that it is compared with
PRIOR = (-0.5, 0.5, 0.15, 1.0, 0.1, 0.3)  # for a model that was never calibrated: lower than ISIC-2017 gives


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


def evidence(small_photo: Pixels, probabilities: NDArray[Any], mask: Mask) -> list[float]:
    """What the confidence weighs: a constant, the sure share of the possible lesion, size, contrast and mean logit."""
    inside = probabilities[mask]
    possible = int(np.count_nonzero(mask | (probabilities > POSSIBLE)))
    sure = logit(int(np.count_nonzero(inside > SURE)) / possible)
    # Size enters twice, since its effect is curved: a mask that fills the frame has little room to be wrong.
    share = (inside.size + 1) / mask.size
    mean_logit = float(to_logits(inside).mean())
    return [1.0, sure, math.log(share), share, distinctness(small_photo, mask), mean_logit / 3]


def weights_of(spec: ModelSpec) -> list[float]:
    """A model file of format 1 has fewer weights. The evidence that it does not know gets a weight of 0."""
    weights = list(spec.confidence or PRIOR)
    return weights + [0.0] * (len(PRIOR) - len(weights))


def estimate(features: Sequence[float], weights: Sequence[float]) -> float:
    return float(1 / (1 + np.exp(-np.dot(features, weights))))
