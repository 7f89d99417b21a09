"""One photo's scores, and what a report needs of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..datasets.rows import DatasetRow
from ..formats.photos import Photo
from ..imaging.arrays import Mask, Pixels
from ..imaging.colour import colour_measures
from ..imaging.outline import Region
from ..imaging.overlays import EXTRA, FOUND, MISSED
from .gallery import SMALL, Box, Layer, Thumbnail, cut, fitting, thumbnail
from .metrics import Window, border_distance, overlap_scores, size_of, window_of
from .statistics import level_counts

Row = dict[str, Any]
AGREEMENT = ("jaccard", "dice")  # the metrics that do not ask which of two masks is the true one


@dataclass
class Assessment:
    scores: Row  # against the truth, which with several annotators is their majority
    annotators: list[Row] = field(default_factory=list)  # against each one
    agreements: list[Row] = field(default_factory=list)  # between each two of them
    baseline: Row | None = None  # another prediction's scores against the same truth
    counts: NDArray[Any] | None = None  # for the ROC curve; see `level_counts`
    picture: Thumbnail | None = None


def scores_of(predicted: Mask, truth: Mask, fully: bool, window: Window | None = None) -> Row:
    """Only the box around both masks is looked at. Give it as `window` if it is known already."""
    window = window or window_of([predicted, truth])
    pixels = truth.size
    predicted, truth = predicted[window], truth[window]
    scores: Row = overlap_scores(predicted, truth, pixels)
    # As shares of the photo, so that a large photo has no more weight in the pooled Jaccard than a small one.
    scores["shared_area"] = np.count_nonzero(predicted & truth) / pixels
    scores["joint_area"] = np.count_nonzero(predicted | truth) / pixels
    scores["truth_is_empty"] = not truth.any()
    if fully:
        scores |= {"hd95": border_distance(predicted, truth), "lesion_share": int(np.count_nonzero(truth)) / pixels}
    return scores


def by_annotator(truth: DatasetRow, masks: list[Mask]) -> dict[str, Mask]:
    return {name: mask for name, mask in zip(truth.annotators, masks, strict=True) if name}


def agreements_of(drawn: Mapping[str, Mask]) -> list[Row]:
    rows = []
    for first, second in combinations(sorted(drawn), 2):
        scores = overlap_scores(drawn[first], drawn[second])
        rows.append({"first": first, "second": second, **{metric: scores[metric] for metric in AGREEMENT}})
    return rows


def assess(
    predicted: Mask, truth: Mask, drawn: Mapping[str, Mask], fully: bool = False, window: Window | None = None
) -> Assessment:
    """`drawn` holds each annotator's mask by name, and is empty where the truth names no annotators."""
    scores = scores_of(predicted, truth, fully, window)
    annotators = [
        {"annotator": name, **(scores if len(drawn) == 1 else scores_of(predicted, mask, fully))}
        for name, mask in drawn.items()
    ]
    agreements = agreements_of(drawn)
    if agreements:
        scores["annotators"] = len(drawn)
        scores["annotator_agreement"] = fmean(row["jaccard"] for row in agreements)
    return Assessment(scores, annotators, agreements)


def contrast_of(photo: Photo, truth: Mask) -> float | None:
    whole = Box(0, 0, truth.shape[1], truth.shape[0])
    pixels = cut(photo, whole, whole, SMALL)
    small = cv2.resize(truth.view(np.uint8), pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return colour_measures(pixels, small > 0).get("contrast")


def assess_fully(
    predicted: Mask, truth: Mask, drawn: Mapping[str, Mask], photo: Photo | str | None, levels: Pixels | None
) -> Assessment:
    """Adds what a report needs.

    `photo` is what `small_photo` gave. `levels` are the probabilities, at the photo's size or its `counting_grid`.
    """
    window = window_of([predicted, truth])
    assessment = assess(predicted, truth, drawn, True, window)
    photo = fitting(photo, truth.shape)
    if isinstance(photo, Photo):
        assessment.scores["contrast"] = contrast_of(photo, truth)
    assessment.counts = None if levels is None else level_counts(levels, truth)
    ours, true = predicted[window], truth[window]
    layers = []
    for colour, where in {FOUND: ours & true, MISSED: true & ~ours, EXTRA: ours & ~true}.items():
        region = Region(where.view(np.uint8), window[0].start, window[1].start, size_of(truth))
        layers.append(Layer(region, f"rgb{colour}", "tinted"))
    assessment.picture = thumbnail(photo, layers)
    return assessment
