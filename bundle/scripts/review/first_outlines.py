"""Where each photo's first outline comes from: the model, other people's masks, or nowhere."""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..errors import UsageError
from ..formats.photos import read_photo
from ..formats.picture_formats import read_header
from ..imaging.arrays import Size
from ..imaging.outline import Region
from ..inference.photo_outline import SMALL_COPY, Outline
from ..inference.segmenter import Segmenter
from ..predictions.job import Job
from ..predictions.workers import outline_for
from ..study.case import Case
from ..study.facts import OutlineSource
from .disagreement import against_model, among_readers, majority_of, shared_scale
from .given_masks import GivenMasks, Reading

Mode = Literal["predict", "check", "settle", "blind", "by hand"]  # as in static/types.js
NO_MAJORITY = "no spot was outlined by most readers; take one reader's outline, or draw one"
LATE_READING = "a reader's mask came or changed after this photo was settled"


class NoOutline(NamedTuple):
    """Why the given masks yield no first outline for a photo."""

    reason: str
    score: float | None


class FirstOutlines:
    """With --from, a first outline and its verdict keep notes on the given masks.

    `agreement` is the score in the queue. `stamp` changes with the masks' files, and `readings` with their pixels.
    """

    def __init__(self, job: Job, segmenter: Segmenter | None, given: GivenMasks | None) -> None:
        self._job = job
        self._segmenter = segmenter
        self.given = given
        self.mode: Mode = "predict"
        if given:
            self.mode = "settle" if given.has_several_readers else "check"
        elif job.study.blind:
            self.mode = "by hand" if job.study.by_hand else "blind"
        self.lacking: dict[Case, NoOutline] = {}
        # For the open photo and the next few, so that a save need not read the masks again.
        self._read_masks = lru_cache(8)(lambda case, shape, _stamp: given.read(case, shape) if given else [])

    def prediction(self, case: Case) -> Outline:
        if not self._segmenter or self.mode not in ("predict", "check"):
            raise UsageError("this review shows no prediction")
        return outline_for(self._segmenter, self._job.task(case))

    def readings(self, case: Case, shape: Size) -> list[Reading]:
        return self._read_masks(case, shape, self.given.stamp(case)) if self.given else []

    def todo(self) -> list[Case]:
        if self.given:
            return [case for case in self._job.cases if self.lacks_given_mask(case)]
        return self._job.todo

    def lacks_given_mask(self, case: Case) -> bool:
        """Whether an undecided photo has yet to get its masks from --from, as they are now."""
        if not self.given or case.standing != "predicted" or case.error:
            return False
        is_current = case.outline is not None and case.outline.notes.get("stamp") == self.given.stamp(case)
        return not (is_current and case.has_mask) or case.photo_changed()

    def make(self, case: Case) -> None:
        if self.given:
            self._make_from_given(case, self.given)
        else:
            self._job.save(case, self.prediction(case) if self.mode == "predict" else None)

    def _make_from_given(self, case: Case, given: GivenMasks) -> None:
        predicted = self.prediction(case) if self.mode == "check" else None
        photo = predicted.photo if predicted else read_photo(case.path, SMALL_COPY)
        stamp = given.stamp(case)
        readings = given.read(case, photo.shape)
        score, doubts = against_model(readings, predicted) if predicted else among_readers(readings)
        scale, scale_doubts = shared_scale(readings)
        doubts += scale_doubts
        notes = notes_on(readings, stamp) | {"agreement": None if score is None else round(score, 3)}

        self.lacking.pop(case, None)
        outlined = [reading for reading in readings if reading.region]
        if not outlined:
            self.lacking[case] = NoOutline("; ".join(doubts), score)
            if not case.has_mask:
                self._job.save(case, None)
            return
        lesions = majority_of([reading.lesions for reading in readings if reading.lesions is not None])
        if lesions is None:
            self.lacking[case] = NoOutline("; ".join([NO_MAJORITY, *scale_doubts]), score)
            self._job.save(case, None, "majority", notes=notes, scale=scale)
            return
        outline = Outline.from_lesions(photo, lesions)
        if doubts:
            outline = replace(outline, status="review", reason="; ".join(doubts))
        if len(outlined) > 1:
            self._job.save(case, outline, "majority", notes=notes, scale=scale)
        else:
            self._job.save(case, outline, self._given_source, given.source(outlined[0].reader), notes, scale)

    @property
    def _given_source(self) -> OutlineSource:
        return "reader" if self.mode == "settle" else "given"

    def source_of(self, case: Case, region: Region) -> tuple[OutlineSource, str]:
        """Whose outline this is, if the reviewer took it unchanged: the kind of source, and the readers' names."""
        if not self.given:
            return "", ""
        same = [one for one in self.readings(case, region.shape) if one.region and one.region.same_as(region)]
        if same:
            return self._given_source, ", ".join(self.given.source(one.reader) for one in same)
        is_the_models = self.mode == "check" and self.prediction(case).region.same_as(region)
        return ("model" if is_the_models else ""), ""

    def notes_for_verdict(self, case: Case) -> dict[str, Any] | None:
        """The readings that the reviewer settles. None if the outline's own notes say that already."""
        if not self.given or self.mode != "settle" or case.error:
            return None
        stamp = self.given.stamp(case)
        if case.outline and case.outline.notes.get("stamp") == stamp:
            return None
        return notes_on(self.readings(case, read_header(Path(case.path))[0]), stamp)

    def may_have_late_reading(self, case: Case) -> bool:
        if not self.given or self.mode != "settle" or not case.is_decided or case.flag or case.error:
            return False
        return case.verdict.notes.get("stamp") != self.given.stamp(case)

    def flag_if_late_reading(self, case: Case) -> None:
        """Copying a reader's folder changes the files' stamps too, so the pixels have the last word."""
        if not self.may_have_late_reading(case):
            return
        readings = self.readings(case, read_header(Path(case.path))[0])
        settled = case.verdict.notes
        if "agreement" in settled and "readings" not in settled:  # dermseg 0.4 noted only the agreement.
            score = among_readers(readings)[0]
            is_late = settled["agreement"] != (None if score is None else round(score, 3))
        else:
            is_late = bool(Counter(reading.digest for reading in readings) - Counter(settled.get("readings", ())))
        if is_late:
            self._job.study.flag(case, LATE_READING)


def notes_on(readings: list[Reading], stamp: str) -> dict[str, Any]:
    return {"stamp": stamp, "readings": [reading.digest for reading in readings]}
