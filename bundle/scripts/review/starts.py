"""Where each photo's first outline comes from: the model, other people's masks, or nowhere."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Literal

import numpy as np

from ..datasets.truth import majority
from ..errors import UsageError
from ..formats.photos import read_photo
from ..imaging.arrays import Size
from ..imaging.outline import Region
from ..imaging.windows import cut, spanning
from ..inference.lesion import SMALL_COPY, Lesion
from ..inference.segmenter import Segmenter
from ..predictions.job import Job
from ..scoring.metrics import overlap_scores
from ..study.entries import Case
from .readers import UNUSABLE, Readers, Reading, letter_of

Mode = Literal["predict", "check", "settle", "blind", "by hand"]  # as in static/types.js
AGREE_WITH_MODEL, READERS_AGREE = 0.7, 0.8  # Jaccard


def jaccard(first: Region, second: Region) -> float:
    window = spanning([first, second], [], 0, first.shape)
    return overlap_scores(cut(first, window) > 0, cut(second, window) > 0)["jaccard"]


def majority_of(regions: Sequence[Region]) -> Region:
    window = spanning(regions, [], 0, regions[0].shape)
    patch = majority([cut(region, window) > 0 for region in regions]) * np.uint8(255)
    return Region.around(patch, window[0].start, window[1].start, regions[0].shape)


class Starts:
    def __init__(self, job: Job, segmenter: Segmenter | None, readers: Readers | None) -> None:
        self._job, self._segmenter, self.readers = job, segmenter, readers
        self.mode: Mode = "by hand" if job.study.by_hand else "blind" if job.study.blind else "predict"
        if readers:
            self.mode = "settle" if readers.are_several else "check"
        self.lacking: dict[Case, tuple[str, float | None]] = {}  # why --from gave no mask, and the photo's score

    def prediction(self, case: Case) -> Lesion:
        if not self._segmenter or self.mode not in ("predict", "check"):
            raise UsageError("this review shows no prediction")
        return self._segmenter(case.path)

    def readings(self, case: Case, shape: Size) -> list[Reading]:
        """The outlines to choose from, which there are only when settling."""
        return self.readers.read(case, shape) if self.readers and self.mode == "settle" else []

    def todo(self) -> list[Case]:
        if not (readers := self.readers):
            return self._job.todo
        undecided = (case for case in self._job.cases if case.standing == "predicted" and not case.error)
        todo = set(self._job.todo)
        return [c for c in undecided if c in todo or not c.entry or c.entry.notes.get("stamp") != readers.stamp(c)]

    def make(self, case: Case) -> None:
        if not self.readers:
            self._job.save(case, self.prediction(case) if self.mode == "predict" else None)
            return
        predicted = self.prediction(case) if self.mode == "check" else None
        photo = predicted.photo if predicted else read_photo(case.path, SMALL_COPY)
        readings = self.readers.read(case, photo.shape)
        regions = [reading.region for reading in readings if reading.region]
        score, doubts = against_model(readings, predicted) if predicted else among_readers(readings)
        self.lacking.pop(case, None)
        if not regions:
            self.lacking[case] = "; ".join(doubts), score
            if not case.has_mask:
                self._job.save(case, None)
            return
        source = self.readers.names[readings[0].reader] if predicted else "majority"
        lesion = Lesion.from_region(photo, majority_of(regions))
        if doubts:
            lesion = replace(lesion, status="review", reason="; ".join(doubts))
        notes = {"agreement": score and round(score, 3), "stamp": self.readers.stamp(case)}
        self._job.save(case, lesion, source=source, notes=notes)

    def source_of(self, case: Case, region: Region) -> str:
        """Whose outline this is, if it was taken unchanged."""
        if not self.readers:
            return ""
        readings = self.readers.read(case, region.shape)
        names = [self.readers.names[one.reader] for one in readings if one.region and one.region.same_as(region)]
        is_model = not names and self.mode == "check" and self.prediction(case).region.same_as(region)
        return "model" if is_model else ", ".join(names)


def against_model(readings: Sequence[Reading], predicted: Lesion) -> tuple[float | None, list[str]]:
    """How well the given mask agrees with the model, and any reason to doubt it."""
    if not readings:
        return None, ["the given masks have none for this photo"]
    ((_, region, fault),) = readings
    if not region:
        return None if fault == UNUSABLE else 0.0, [f"the source {fault}"]
    score = jaccard(region, predicted.region)
    return score, ["the mask differs from the model's outline"] if score < AGREE_WITH_MODEL else []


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
