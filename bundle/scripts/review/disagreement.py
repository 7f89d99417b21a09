"""How far given masks are from the model's outline, or from each other. It decides the order of the queue."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import cv2
import numpy as np

from ..datasets.rows import majority
from ..imaging.lesion_list import LesionList
from ..imaging.mask_windows import cut, spanning
from ..imaging.outline import Region
from ..imaging.scales import Scale
from ..inference.photo_outline import Outline
from ..scoring.agreement import SCALES_DIFFER
from ..scoring.metrics import overlap_scores
from .given_masks import UNUSABLE, Reading, letter_of

MATCHES_MODEL = 0.8  # the least match that is not flagged
READERS_AGREE = 0.8  # the least Jaccard of any two readers that is not flagged
GRID = 256  # pixels along the longer side of the copy on which a mask is matched with the model's


def jaccard(first: Region, second: Region) -> float:
    window = spanning([first, second], [], 0, first.shape)
    return overlap_scores(cut(first, window) > 0, cut(second, window) > 0)["jaccard"]


def majority_of(readers: Sequence[LesionList]) -> LesionList | None:
    """None if the readers outlined different spots. It is empty only if most of them saw no lesion."""
    if len(readers) == 1:
        return readers[0]
    shape = readers[0].shape
    regions = [reader.region for reader in readers]
    window = spanning(regions, [], 0, shape)
    patch = majority([cut(region, window) > 0 for region in regions]) * np.uint8(255)
    saw_no_lesion = sum(region.patch.size == 0 for region in regions)
    if not patch.any() and 2 * saw_no_lesion <= len(regions):
        return None
    lesions = LesionList.from_mask(Region.around(patch, window[0].start, window[1].start, shape), "given")
    for reader in readers:  # What is left of a reader's lesion is a lesion, however small.
        lesions = lesions.numbered_like(reader)
    largest_first = sorted(lesions, key=lambda lesion: lesion.region.area, reverse=True)
    numbered = tuple(replace(lesion, number=number) for number, lesion in enumerate(largest_first, 1))
    return LesionList(numbered, lesions.specks, len(numbered))


def shared_scale(readings: Sequence[Reading]) -> tuple[Scale | None, list[str]]:
    """The middle one of the readers' scales. If they differ, there is none, and a doubt says so."""
    scales = sorted((one.scale for one in readings if one.scale), key=lambda scale: scale.mm_per_pixel)
    if not scales:
        return None, []
    least, most = scales[0].mm_per_pixel, scales[-1].mm_per_pixel
    if most / least > 1 + SCALES_DIFFER:
        return None, [f"the readers' scales range from {least:.3g} to {most:.3g} mm per pixel; set the scale"]
    return scales[(len(scales) - 1) // 2], []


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
    (reading,) = readings
    if not reading.region:
        return (None if reading.fault == UNUSABLE else 0.0), [f"the source {reading.fault}"]
    score = match_with_model(reading.region, predicted)
    return score, (["the mask differs from the model's outline"] if score < MATCHES_MODEL else [])


def among_readers(readings: Sequence[Reading]) -> tuple[float | None, list[str]]:
    """The mean Jaccard of the pairs of readers, and what they disagree on."""
    if not readings:
        return None, ["no reader has decided on this photo"]
    faults = [f"reader {letter_of(one.reader)} {one.fault}" for one in readings if one.fault]
    if not any(one.region for one in readings):
        return None, faults
    if len(readings) == 1:
        return None, [f"only reader {letter_of(readings[0].reader)} has read this photo"]

    pairs = {}
    for first, second in combinations(readings, 2):
        letters = f"{letter_of(first.reader)} and {letter_of(second.reader)}"
        pairs[letters] = jaccard(first.region, second.region) if first.region and second.region else 0.0
    mean = fmean(pairs.values())
    worst = min(pairs, key=pairs.__getitem__)
    if faults or pairs[worst] >= READERS_AGREE:
        return mean, faults
    saw_no_lesion = [one for one in readings if one.region and not one.region.patch.size]
    if saw_no_lesion:
        return mean, [f"reader {letter_of(one.reader)} saw no lesion" for one in saw_no_lesion]
    return mean, [f"readers {worst} differ most (Jaccard {pairs[worst]:.2f})"]
