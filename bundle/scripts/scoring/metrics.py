"""The ISIC challenge's metrics, for one photo."""

import cv2
import numpy as np

from ..imaging.arrays import Mask

METRICS = ("jaccard", "thresholded_jaccard", "dice", "sensitivity", "specificity", "accuracy")
FAILED_BELOW = 0.65


def ratio(part: int, total: int) -> float:
    """With nothing to find, nothing was missed."""
    return part / total if total else 1.0


def overlap_scores(predicted: Mask, truth: Mask) -> dict[str, float]:
    both, in_predicted, in_truth = (int(np.count_nonzero(mask)) for mask in (predicted & truth, predicted, truth))
    either = in_predicted + in_truth - both
    neither = truth.size - either
    jaccard = ratio(both, either)
    return {
        "jaccard": jaccard,
        "thresholded_jaccard": jaccard if jaccard >= FAILED_BELOW else 0.0,
        "dice": ratio(2 * both, in_predicted + in_truth),
        "sensitivity": ratio(both, in_truth),
        "specificity": ratio(neither, truth.size - in_truth),
        "accuracy": (both + neither) / truth.size,
    }


def border_distance(predicted: Mask, truth: Mask) -> float | None:
    """HD95: the larger of each border's 95th percentile of distance to the other. None if just one is empty."""
    if not predicted.any() or not truth.any():
        return None if predicted.any() or truth.any() else 0.0
    x, y, width, height = cv2.boundingRect((predicted | truth).view(np.uint8))
    borders = []
    for mask in (predicted, truth):
        patch = mask[y : y + height, x : x + width].astype(np.uint8)
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        borders.append(patch > cv2.erode(patch, cross, borderType=cv2.BORDER_CONSTANT, borderValue=[0]))
    to_border = (cv2.distanceTransform((~b).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for b in borders)
    return max(
        float(np.percentile(distance[other], 95)) for distance, other in zip(to_border, borders[::-1], strict=True)
    )
