"""Where each photo's first outline comes from: the model, other people's masks, or nowhere."""

from dataclasses import replace
from functools import lru_cache
from typing import Literal

from ..errors import UsageError
from ..formats.photos import read_photo
from ..imaging.arrays import Size
from ..imaging.outline import Region
from ..inference.photo_outline import SMALL_COPY, Outline
from ..inference.segmenter import Segmenter, predict_outline
from ..predictions.job import Job
from ..study.entries import Case
from .disagreement import against_model, among_readers, majority_of
from .given_masks import GivenMasks, Reading

Mode = Literal["predict", "check", "settle", "blind", "by hand"]  # as in static/types.js


class FirstOutlines:
    def __init__(self, job: Job, segmenter: Segmenter | None, given: GivenMasks | None) -> None:
        self._job, self._segmenter, self.given = job, segmenter, given
        self.mode: Mode = "predict"
        if given:
            self.mode = "settle" if given.has_several_readers else "check"
        elif job.study.blind:
            self.mode = "by hand" if job.study.by_hand else "blind"
        self.lacking: dict[Case, tuple[str, float | None]] = {}  # why --from gave no mask, and the photo's score
        # For the open photo and the next few, so that a save need not read the masks again.
        self._read = lru_cache(8)(lambda case, shape, _stamp: given.read(case, shape) if given else [])

    def prediction(self, case: Case) -> Outline:
        if not self._segmenter or self.mode not in ("predict", "check"):
            raise UsageError("this review shows no prediction")
        return predict_outline(self._segmenter, case.path)

    def readings(self, case: Case, shape: Size) -> list[Reading]:
        """The outlines to choose from, which there are only when settling."""
        return self._read(case, shape, self.given.stamp(case)) if self.given and self.mode == "settle" else []

    def todo(self) -> list[Case]:
        if self.given:
            return [case for case in self._job.cases if self.lacks_given_mask(case)]
        return self._job.todo

    def lacks_given_mask(self, case: Case) -> bool:
        """Whether an undecided photo has yet to get its masks from --from, as they are now."""
        if not self.given or case.standing != "predicted" or case.error:
            return False
        is_current = case.entry and case.entry.notes.get("stamp") == self.given.stamp(case)
        return not (is_current and case.has_mask) or case.photo_changed()

    def make(self, case: Case) -> None:
        if not self.given:
            self._job.save(case, self.prediction(case) if self.mode == "predict" else None)
            return
        predicted = self.prediction(case) if self.mode == "check" else None
        photo = predicted.photo if predicted else read_photo(case.path, SMALL_COPY)
        stamp, readings = self.given.stamp(case), self.given.read(case, photo.shape)
        regions = [reading.region for reading in readings if reading.region]
        score, doubts = against_model(readings, predicted) if predicted else among_readers(readings)
        self.lacking.pop(case, None)
        if not regions:
            self.lacking[case] = "; ".join(doubts), score
            if not case.has_mask:
                self._job.save(case, None)
            return
        source = self.given.source(readings[0].reader) if predicted else "majority"
        lesion = Outline.from_region(photo, majority_of(regions))
        if doubts:
            lesion = replace(lesion, status="review", reason="; ".join(doubts))
        notes = {"agreement": None if score is None else round(score, 3), "stamp": stamp}
        self._job.save(case, lesion, source=source, notes=notes)

    def source_of(self, case: Case, region: Region) -> str:
        """Whose outline this is, if it was taken unchanged."""
        if not self.given:
            return ""
        readings = self._read(case, region.shape, self.given.stamp(case))
        names = [self.given.source(one.reader) for one in readings if one.region and one.region.same_as(region)]
        is_model = not names and self.mode == "check" and self.prediction(case).region.same_as(region)
        return "model" if is_model else ", ".join(names)
