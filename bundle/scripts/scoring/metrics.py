"""The ISIC challenge's metrics, for one photo."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask

METRICS = ("jaccard", "thresholded_jaccard", "dice", "sensitivity", "specificity", "accuracy")
FAILED_BELOW = 0.65
EXACT_KD_TREE = 4  # FLANN_INDEX_KDTREE_SINGLE, which OpenCV's Python does not name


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


def border_points(mask: Mask) -> NDArray[np.float32]:
    """(N, 2): each lesion pixel that shares a side with skin or with the frame, once."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    patch = mask[y : y + height, x : x + width].view(np.uint8)
    points = np.concatenate(cv2.findContours(patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(x, y))[0])
    # A trace passes twice over what is one pixel wide.
    return np.unique(points.reshape(-1, 2).view(np.int64)).view(np.int32).reshape(-1, 2).astype(np.float32)


def distances(points: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    """From each point to the nearest of the others. A distance map would cost time for every pixel between them."""
    tree = cv2.flann.Index(others, {"algorithm": EXACT_KD_TREE})
    return np.asarray(np.sqrt(tree.knnSearch(points, 1)[1]), np.float32)


def border_distance(predicted: Mask, truth: Mask) -> float | None:
    """HD95: the larger of each border's 95th percentile of distance to the other. None if just one is empty."""
    if not predicted.any() or not truth.any():
        return None if predicted.any() or truth.any() else 0.0
    ours, theirs = border_points(predicted), border_points(truth)
    return max(float(np.percentile(found, 95)) for found in (distances(ours, theirs), distances(theirs, ours)))
