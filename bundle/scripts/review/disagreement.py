"""How far given masks are from the model's outline, or from each other. It decides the order of the queue."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

import cv2
import numpy as np

from ..datasets.rows import majority
from ..imaging.mask_windows import cut, spanning
from ..imaging.outline import Region
from ..inference.photo_outline import Outline
from ..scoring.metrics import overlap_scores
from .given_masks import UNUSABLE, Reading, letter_of

MATCHES_MODEL, READERS_AGREE = 0.8, 0.8  # the least match, and the least Jaccard of any two readers
GRID = 256  # pixels along the longer side of the copy on which a mask is matched with the model's


def jaccard(first: Region, second: Region) -> float:
    window = spanning([first, second], [], 0, first.shape)
    return overlap_scores(cut(first, window) > 0, cut(second, window) > 0)["jaccard"]


def majority_of(regions: Sequence[Region]) -> Region:
    window = spanning(regions, [], 0, regions[0].shape)
    patch = majority([cut(region, window) > 0 for region in regions]) * np.uint8(255)
    return Region.around(patch, window[0].start, window[1].start, regions[0].shape)


def match_with_model(given: Region, predicted: Outline) -> float:
    """From 0 to 1. It is low for a mask in the wrong place, and less so for one that is only loose or tight.

    It adds the Jaccard with the model's outline to the Jaccard with that outline grown or shrunk to the mask's area.
    Dividing by one plus the model's confidence forgives a difference where the model itself is unsure.
    """
    step = max(1, max(given.shape) // GRID)
    mask, outline = (region.pixels()[::step, ::step] > 0 for region in (given, predicted.region))
    if not (mask.any() and outline.any()):
        return jaccard(given, predicted.region)
    inward, outward = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (outline, ~outline))
    depth, area = inward - outward, np.count_nonzero(mask)
    resized = depth >= np.partition(depth, -area, axis=None)[-area]
    overlaps = (overlap_scores(mask, other)["jaccard"] for other in (outline, resized))
    return min(1.0, sum(overlaps) / (1 + (predicted.confidence or 0)))


def against_model(readings: Sequence[Reading], predicted: Outline) -> tuple[float | None, list[str]]:
    """How well the given mask matches the model's outline, and any reason to doubt it."""
    if not readings:
        return None, ["the given masks have none for this photo"]
    ((_, region, fault),) = readings
    if not region:
        return None if fault == UNUSABLE else 0.0, [f"the source {fault}"]
    score = match_with_model(region, predicted)
    return score, ["the mask differs from the model's outline"] if score < MATCHES_MODEL else []


def among_readers(readings: Sequence[Reading]) -> tuple[float | None, list[str]]:
    """The mean Jaccard of the pairs of readers, and what they disagree on."""
    doubts = [f"reader {letter_of(one.reader)} {one.fault}" for one in readings if one.fault]
    if len(readings) < 2 or not any(one.region for one in readings):
        alone = [f"only reader {letter_of(one.reader)} has read this photo" for one in readings]
        return None, doubts or alone or ["no reader has decided on this photo"]
    pairs = {
        (letter_of(a.reader), letter_of(b.reader)): jaccard(a.region, b.region) if a.region and b.region else 0.0
        for a, b in combinations(readings, 2)
    }
    worst = min(pairs, key=pairs.__getitem__)
    if pairs[worst] < READERS_AGREE and not doubts:
        empty = [letter_of(one.reader) for one in readings if one.region and not one.region.patch.size]
        differ = f"readers {' and '.join(worst)} differ most (Jaccard {pairs[worst]:.2f})"
        doubts = [f"reader {letter} saw no lesion" for letter in empty] or [differ]
    return fmean(pairs.values()), doubts
