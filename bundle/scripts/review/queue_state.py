"""Where each photo stands, as the page's queue lists it, and what has changed since the page last asked."""

import json
import os
import threading
from typing import Any, TypeAlias

from ..errors import DermsegError
from ..imaging.scales import scale_doubt
from ..predictions.job import Job
from ..study.entries import Case, Entry
from ..study.photo_identity import digest, place_id
from .first_outlines import FirstOutlines

QueueEntry: TypeAlias = dict[str, Any]  # `Entry` in static/types.js


def is_first_outline(entry: Entry) -> bool:
    """Whether its mask is one that a review starts from: a prediction, or one that --from gave."""
    return bool(entry.mask) and entry.source != "drawn" and not (entry.decision or entry.aside)


class UnknownPhotoError(DermsegError):
    pass


class QueueState:
    """Safe to share between threads."""

    def __init__(self, job: Job, first_outlines: FirstOutlines, reviewer: str) -> None:
        self._study, self._first_outlines, cases = job.study, first_outlines, job.cases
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
        self._changed: dict[Case, int] = {}  # the cursor at each one's last change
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
        return case.revision + self.contents.get(case, case.entry.origin.content if case.entry else "")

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
        if usual != earlier and not (usual and earlier and abs(usual / earlier - 1) < 0.01):
            self._usual_scale = usual
            for case in self._ids:
                self.note_change(case)

    def since(self, cursor: int) -> tuple[int, list[QueueEntry]]:
        """The cursor to ask with next, and the entries that changed. From 0, all of them, in the queue's order."""
        with self._lock:
            now, changed = self._cursor, [case for case, then in self._changed.items() if then > cursor]
        return now, [self.entry(case) for case in (changed if cursor else self._ids)]

    def entry(self, case: Case) -> QueueEntry:
        state, standing = case.entry, case.standing
        rows = json.loads(state.rows) if state and case.has_mask else []
        decision = "" if standing in ("predicted", "conflict") else standing
        status, score, reason = self._first_outline(case)
        fault = self.unreadable.get(case)
        if fault or (case.error and not case.has_mask):
            status, score, reason = "error", None, fault or case.error
        elif case.error or standing == "conflict":  # The decision has to be made again.
            status = "changed" if case.error else "conflict"
            score, reason = None, case.error or case.rows()[0]["reason"]
            decision = "unusable" if decision == "unusable" else ""
        elif state and state.needs_correction:
            status, reason = "review", "; ".join(filter(None, ("marked as needing correction", reason)))
        elif rows and (doubt := scale_doubt(rows, self._usual_scale)):
            status, reason = "review", "; ".join(filter(None, (reason, doubt)))
        return {
            "id": self._ids[case],
            "name": case.name,
            "status": status,
            **({} if score is None else {"score": score}),
            "reason": reason,
            "decision": decision,
            "empty": bool(rows) and not rows[0]["area"],
            "unticked": bool(state and state.needs_correction),
            "scaled": bool(state and state.scale),
            "revision": self.revision(case),
        }

    def _first_outline(self, case: Case) -> tuple[str, float | None, str]:
        """Its status, score and reason. They stay after a decision, so that a photo keeps its place in the queue."""
        if self._first_outlines.mode in ("blind", "by hand"):
            return "no mask", None, ""
        if case in self.waiting and case.standing == "predicted":
            return "waiting", None, ""
        if case in self._first_outlines.lacking:
            reason, score = self._first_outlines.lacking[case]
            return "no mask" if score is None else "review", score, reason
        first = next(filter(is_first_outline, reversed(case.history)), None)
        if not first:
            return "no mask", None, ""
        row = json.loads(first.rows)[0]
        if self._first_outlines.given:
            return "review" if row["status"] == "review" else "ok", first.notes.get("agreement"), row["reason"]
        return row["status"], row["confidence"], row.get("reason", "")
