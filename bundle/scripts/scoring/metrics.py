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
    rows = np.flatnonzero(mask.any(1))  # NumPy finds the box several times as fast as OpenCV.
    if rows.size == 0:
        return np.empty((0, 2), np.float32)
    band = mask[rows[0] : rows[-1] + 1]
    columns = np.flatnonzero(band.any(0))
    patch, corner = band[:, columns[0] : columns[-1] + 1].view(np.uint8), (int(columns[0]), int(rows[0]))
    points = np.concatenate(cv2.findContours(patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=corner)[0])
    # A trace passes twice over what is one pixel wide.
    return np.unique(points.reshape(-1, 2).view(np.int64)).view(np.int32).reshape(-1, 2).astype(np.float32)


def distances(points: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
    """From each point to the nearest of the others. A distance map would cost time for every pixel between them."""
    tree = cv2.flann.Index(others, {"algorithm": EXACT_KD_TREE})
    return np.asarray(np.sqrt(tree.knnSearch(points, 1)[1]), np.float32)


def border_distance(predicted: Mask, truth: Mask) -> float | None:
    """HD95: the larger of each border's 95th percentile of distance to the other. None if just one is empty."""
    ours, theirs = border_points(predicted), border_points(truth)
    if not ours.size or not theirs.size:
        return None if ours.size or theirs.size else 0.0
    return max(float(np.percentile(found, 95)) for found in (distances(ours, theirs), distances(theirs, ours)))
