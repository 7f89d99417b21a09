"""The ISIC challenge's metrics, for one photo."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Size

Window = tuple[slice, slice]

METRICS = ("jaccard", "thresholded_jaccard", "dice", "sensitivity", "specificity", "accuracy")
FAILED_BELOW = 0.65
CELL = 8  # pixels; `reach` first measures from the centres of squares of this side
MOST_DISTANCES = 2_000_000  # Longer borders use a k-d tree, and not a matrix of all their distances.
EXACT_IN_FLOAT32 = 1400  # Up to this side, in pixels, no sum of squared coordinates is rounded.
# For two points p and q as `lifted` gives them, p @ SQUARED_DISTANCE @ q is their squared distance.
SQUARED_DISTANCE = np.array([[-2, 0, 0, 0], [0, -2, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]], np.float32)
EXACT_KD_TREE = 4  # FLANN_INDEX_KDTREE_SINGLE, which OpenCV's Python does not name


def size_of(mask: Mask) -> Size:
    return mask.shape[0], mask.shape[1]


def ratio(part: int, total: int) -> float:
    """0 of 0 is 1: if there was nothing to find, nothing was missed."""
    return part / total if total else 1.0


def overlap_scores(predicted: Mask, truth: Mask, pixels: int | None = None) -> dict[str, float]:
    """Give the whole photo's number of `pixels` if the masks are cut to their `window_of`."""
    pixels = pixels or truth.size
    both = int(np.count_nonzero(predicted & truth))
    in_predicted = int(np.count_nonzero(predicted))
    in_truth = int(np.count_nonzero(truth))
    either = in_predicted + in_truth - both
    neither = pixels - either
    jaccard = ratio(both, either)
    return {
        "jaccard": jaccard,
        "thresholded_jaccard": jaccard if jaccard >= FAILED_BELOW else 0.0,
        "dice": ratio(2 * both, in_predicted + in_truth),
        "sensitivity": ratio(both, in_truth),
        "specificity": ratio(neither, pixels - in_truth),
        "accuracy": (both + neither) / pixels,
    }


def window_of(masks: Sequence[Mask]) -> Window:
    """The box that holds every lesion pixel of the masks. NumPy finds it several times as fast as OpenCV."""

    def span(marked: list[Any]) -> slice:
        found = np.flatnonzero(np.any(marked, axis=0))
        return slice(found[0], found[-1] + 1) if found.size else slice(0, 1)

    rows = span([mask.any(1) for mask in masks])
    return rows, span([mask[rows].any(0) for mask in masks])


def border_points(mask: Mask) -> NDArray[np.float32]:
    """(N, 2): each lesion pixel that shares a side with skin or with the frame, once."""
    traces = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    if not traces:
        return np.empty((0, 2), np.float32)
    # Each x and y is viewed as one 64-bit number, because sorting those is faster than sorting rows.
    points = np.sort(np.concatenate(traces).reshape(-1, 2).view(np.int64).ravel())
    is_new = np.append(True, points[1:] != points[:-1])  # A trace passes twice over what is one pixel wide.
    return np.asarray(points[is_new].view(np.int32).reshape(-1, 2), np.float32)


def percentile_95(values: NDArray[Any]) -> float:
    """NumPy's own takes longer than the distances of a small lesion do."""
    rank, share = divmod(0.95 * (len(values) - 1), 1)
    nearest = np.sort(values)[int(rank) : int(rank) + 2].tolist()
    return float(nearest[0] + share * (nearest[-1] - nearest[0]))


def reach(points: NDArray[np.float32], others: NDArray[np.float32]) -> float:
    """The 95th percentile of distance to the nearest of the others. A distance map would cost time for every pixel."""
    tree = cv2.flann.Index(others.copy(), {"algorithm": EXACT_KD_TREE})

    def distances(some: NDArray[Any]) -> NDArray[np.float32]:
        return np.asarray(np.sqrt(tree.knnSearch(some.astype(np.float32), 1)[1].ravel()), np.float32)

    # A point is about as far as the centre of its cell, so only those that may decide the percentile are looked up.
    cells, cell_of = np.unique((points.astype(np.int32) // CELL).view(np.int64).ravel(), return_inverse=True)
    found = distances(cells.view(np.int32).reshape(-1, 2) * CELL + CELL // 2)[cell_of]
    rank = int(0.95 * (len(found) - 1))
    deciding = np.sort(found)[rank : rank + 2]
    near = (found > deciding[0] - 1.5 * CELL) & (found < deciding[-1] + 1.5 * CELL)
    found[near] = distances(points[near])
    return percentile_95(found)


def reach_between(ours: NDArray[np.float32], theirs: NDArray[np.float32]) -> float:
    """The larger `reach` of the two directions, from all squared distances at once. Fastest for short borders."""
    squares = (ours @ (SQUARED_DISTANCE @ theirs.T)).view(np.int32)  # Positive floats sort as their bits do.
    return max(percentile_95(np.sqrt(squares.min(axis).view(np.float32))) for axis in (0, 1))


def lifted(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each point as (x, y, x² + y², 1)."""
    rows = np.ones((len(points), 4), np.float32)
    rows[:, :2], rows[:, 2] = points, points[:, 0] ** 2 + points[:, 1] ** 2
    return rows


def border_distances(masks: Sequence[Mask]) -> Iterator[float | None]:
    """HD95 of each two masks: the larger of each border's `reach` to the other. None if only one of them is empty."""
    for ours, theirs in combinations([lifted(border_points(mask)) for mask in masks], 2):
        if not ours.size or not theirs.size:
            yield None if ours.size or theirs.size else 0.0
        elif len(ours) * len(theirs) <= MOST_DISTANCES and max(masks[0].shape) <= EXACT_IN_FLOAT32:
            yield reach_between(ours, theirs)
        else:
            yield max(reach(ours[:, :2], theirs[:, :2]), reach(theirs[:, :2], ours[:, :2]))


def border_distance(predicted: Mask, truth: Mask) -> float | None:
    return next(border_distances([predicted, truth]))
