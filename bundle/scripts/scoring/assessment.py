"""All that is found out about one photo's prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..datasets.truth import Truth
from ..formats.photos import Photo
from ..imaging.arrays import Mask, Pixels
from ..imaging.colour import colour_measures
from .gallery import Pictures, View, comparison_pictures, small_size
from .metrics import Window, border_distance, overlap_scores, window_of
from .statistics import level_counts

Row = dict[str, Any]
AGREEMENT = ("jaccard", "dice")  # the metrics that do not ask which of two masks is the true one


@dataclass
class Assessment:
    scores: Row  # against the truth, which with several annotators is their majority
    annotators: list[Row] = field(default_factory=list)  # against each one
    agreements: list[Row] = field(default_factory=list)  # between each two of them
    baseline: Row | None = None  # another prediction's scores against the same truth
    counts: NDArray[Any] | None = None
    pictures: Pictures | None = None


def scores_of(predicted: Mask, truth: Mask, fully: bool, window: Window | None = None) -> Row:
    window, pixels = window or window_of([predicted, truth]), truth.size
    predicted, truth = predicted[window], truth[window]
    scores: Row = overlap_scores(predicted, truth, pixels)
    if fully:
        scores |= {"hd95": border_distance(predicted, truth), "lesion_share": int(np.count_nonzero(truth)) / pixels}
    return scores


def by_annotator(truth: Truth, masks: list[Mask]) -> dict[str, Mask]:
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


def assess_fully(
    predicted: Mask, truth: Mask, drawn: Mapping[str, Mask], photo: Photo | None, levels: Pixels | None
) -> Assessment:
    """Adds what a report needs. `levels` are the probabilities, at the photo's size or its `counting_grid`."""
    window = window_of([predicted, truth])
    assessment = assess(predicted, truth, drawn, True, window)
    if photo:
        size = small_size(truth.shape)
        colours = colour_measures(View().of_photo(photo, size), View().of_mask(truth, size))
        assessment.scores["contrast"] = colours.get("contrast")
    assessment.counts = None if levels is None else level_counts(levels, truth)
    assessment.pictures = comparison_pictures(photo, predicted, truth, window)
    return assessment
