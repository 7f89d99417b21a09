"""Where each photo stands, as the page's queue lists it, and what has changed since the page last asked."""

import os
import threading
from typing import Any, NamedTuple, TypeAlias

from ..errors import DermsegError
from ..predictions.job import Job
from ..study.case import Case
from ..study.photo_identity import digest, place_id
from .first_outlines import FirstOutlines

QueueEntry: TypeAlias = dict[str, Any]  # `Entry` in static/types.js


class Assessment(NamedTuple):
    """What decides a photo's place in the queue."""

    status: str
    score: float | None = None
    reason: str = ""

    def doubted(self, doubt: str) -> "Assessment":
        return Assessment("review", self.score, "; ".join(filter(None, (doubt, self.reason))))


class UnknownPhotoError(DermsegError):
    pass


class QueueState:
    """Safe to share between threads."""

    def __init__(self, job: Job, first_outlines: FirstOutlines, reviewer: str) -> None:
        self._study = job.study
        self._first_outlines = first_outlines
        cases = job.cases
        if job.study.blind:  # Each reader has an order of her own, so that tiredness falls on different photos.
            cases = sorted(cases, key=lambda case: digest(ascii((reviewer, case.name)).encode()))
        # An id outlasts a restart, so that the browser finds its unsaved edits again, but tells nothing of a path.
        # A blind reader gets ids of her own: an earlier folder of this name may have left edits in the browser.
        own = digest(ascii((first_outlines.mode, reviewer)).encode()) if job.study.blind else ""
        self._ids = {case: place_id(os.path.join(job.study.path, case.stem) + own) for case in cases}
        self._cases = {photo_id: case for case, photo_id in self._ids.items()}
        self.waiting = dict.fromkeys(first_outlines.todo())  # for their first outline
        self.unreadable: dict[Case, str] = {}  # why a photo could not be shown when that was last tried
        self.contents: dict[Case, str] = {}  # of the photos' files, when they were last looked at
        self._usual_scale: float | None = None
        self._changed: dict[Case, int] = {}  # for each photo, the cursor at its last change
        self._cursor = 1
        self._lock = threading.Lock()
        self.note_scales()

    def case(self, photo_id: str) -> Case:
        if photo_id not in self._cases:
            raise UnknownPhotoError("no such photo in this review")
        return self._cases[photo_id]

    def id_of(self, case: Case) -> str:
        return self._ids[case]

    def revision(self, case: Case) -> str:
        """Also changes with the photo's file, before the record knows of that."""
        return case.revision + self.contents.get(case, case.origin.content)

    def note_change(self, case: Case) -> None:
        with self._lock:
            self._cursor += 1
            self._changed[case] = self._cursor

    def note_reading(self, case: Case, fault: str) -> None:
        if self.unreadable.get(case, "") != fault:
            self.unreadable[case] = fault
            self.note_change(case)

    def note_scales(self) -> None:
        """A photo's scale is doubted if it is far from the folder's usual one, which new scales can move."""
        usual, earlier = self._study.usual_scale(), self._usual_scale
        has_moved = abs(usual / earlier - 1) >= 0.01 if usual and earlier else usual != earlier
        if has_moved:
            self._usual_scale = usual
            for case in self._ids:
                self.note_change(case)

    def since(self, cursor: int) -> tuple[int, list[QueueEntry]]:
        """The cursor to ask with next, and the entries that changed. From 0, all of them, in the queue's order."""
        with self._lock:
            now, changed = self._cursor, [case for case, then in self._changed.items() if then > cursor]
        return now, [self.entry(case) for case in (changed if cursor else self._ids)]

    def entry(self, case: Case) -> QueueEntry:
        standing = case.standing
        scale_doubt = case.scale_doubt(self._usual_scale)
        status, score, reason = self._assess(case, scale_doubt)
        # After a change, the decision has to be made again. A photo that cannot be read may stay unusable.
        is_outdated = bool(case.flag) or (status == "changed" and standing != "unusable")
        is_decided = standing not in ("predicted", "conflict") and not is_outdated
        return {
            "id": self._ids[case],
            "name": case.name,
            "status": status,
            **({} if score is None else {"score": score}),
            "reason": reason,
            "decision": standing if is_decided else "",
            "empty": case.has_mask and case.outline is not None and not case.outline.lesions,
            "unticked": case.needs_correction,
            "scaled": case.scale is not None,
            "scaleIsDoubted": bool(scale_doubt),
            "revision": self.revision(case),
        }

    def _assess(self, case: Case, scale_doubt: str) -> Assessment:
        fault = self.unreadable.get(case)
        if fault or (case.error and not case.has_mask):
            return Assessment("error", reason=fault or case.error)
        if case.error or case.flag:
            return Assessment("changed", reason=case.error or case.flag)
        if case.standing == "conflict":
            told = [f"{rival.value.word} by {rival.by or 'someone'}" for rival in case.rivals or case.unseen]
            return Assessment("conflict", reason=f"{', and '.join(told)}. Choose under Versions, and decide again")
        if case.scale_rivals:
            return Assessment("conflict", reason=scale_doubt)
        first = self._assess_first_outline(case)
        if case.needs_correction:
            return first.doubted("marked as needing correction")
        return first.doubted(scale_doubt) if scale_doubt else first

    def _assess_first_outline(self, case: Case) -> Assessment:
        """It stays the same after a decision, so that a photo keeps its place in the queue."""
        if self._first_outlines.mode in ("blind", "by hand"):
            return Assessment("no mask")
        if case in self.waiting and case.standing == "predicted":
            return Assessment("waiting")
        lacking = self._first_outlines.lacking.get(case)
        if lacking:
            return Assessment("no mask" if lacking.score is None else "review", lacking.score, lacking.reason)
        start = case.start
        if not start:
            return Assessment("no mask")
        if self._first_outlines.given:
            status = "review" if start.status == "review" else "ok"
            return Assessment(status, start.notes.get("agreement"), start.reason)
        return Assessment(start.status, start.confidence, start.reason)
