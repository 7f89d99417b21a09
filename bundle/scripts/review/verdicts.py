"""Saves the reviewer's verdicts, and says for each what became of it."""

from typing import Any

from msgspec import UNSET

from ..errors import DermsegError
from ..imaging.lesion_list import LesionList
from ..imaging.scales import Scale
from ..study.case import Case
from ..study.decisions import Decisions
from ..study.folder_writer import ConflictError
from .background import BackgroundWork
from .blind_reader import check_blind_reader
from .error_messages import explain
from .first_outlines import FirstOutlines
from .messages import PageOutline, PageScale, PageVerdict, SharedScale, Verdicts
from .page_outline import read_lesions_to_save
from .page_photos import PagePhotos
from .queue_state import QueueState

Receipt = dict[str, Any]  # as in static/types.js
OUT_OF_DATE = "out of date"  # No photo has this revision, so the study refuses the verdict. It still keeps the edit.


class VerdictSaver:
    def __init__(
        self,
        study: Decisions,
        first_outlines: FirstOutlines,
        queue: QueueState,
        background: BackgroundWork,
        photos: PagePhotos,
    ) -> None:
        self._study = study
        self._first_outlines = first_outlines
        self._queue = queue
        self._background = background
        self._photos = photos

    def decide(self, message: Verdicts) -> list[Receipt]:
        """A verdict whose receipt has neither conflict nor error is on disk."""
        check_blind_reader(self._study, message.reviewer)
        cases = [self._queue.case(verdict.id) for verdict in message.verdicts]
        receipts = [
            self._decide_one(case, verdict, message.reviewer)
            for case, verdict in zip(cases, message.verdicts, strict=True)
        ]
        self._background.write_table()
        return receipts

    def give_scale(self, message: SharedScale) -> list[Receipt]:
        check_blind_reader(self._study, message.reviewer)
        before = {case: (self._queue.revision(case), case.serial) for case in map(self._queue.case, message.ids)}
        self._study.set_scale(before, rounded(message.mm_per_pixel), reviewer=message.reviewer)
        self._background.write_table()
        self._background.catch_up()
        return [self._receipt(case, revision, serial) for case, (revision, serial) in before.items()]

    def _receipt(self, case: Case, before: str, serial: int, conflict: bool = False, error: str = "") -> Receipt:
        self._queue.note_change(case)
        entry = self._queue.entry(case)
        serials = [serial, case.serial] if not conflict and entry["revision"] != before else None
        return {"entry": entry, "before": before, "serials": serials, "conflict": conflict, "error": error}

    def _decide_one(self, case: Case, verdict: PageVerdict, reviewer: str) -> Receipt:
        with case.lock:
            self._background.look_again(case)
            before, serial = self._queue.revision(case), case.serial
            conflict, error = verdict.revision != before, ""
            try:
                # The scale comes first, since accepting a photo also accepts the scale that it has.
                if verdict.scale is not UNSET and not conflict:
                    self._study.set_scale(case, stored_scale(verdict.scale), reviewer=reviewer, seen=case.revision)
                self._save(case, verdict, reviewer, OUT_OF_DATE if conflict else case.revision)
                if case.mask_state != "saved" and case.has_mask:  # The mask's file could not be written.
                    error = case.error
            except ConflictError:
                conflict = True
            except (OSError, DermsegError) as fault:
                error = explain(fault, case.path)
            if case.standing != "predicted":
                self._queue.waiting.pop(case, None)
            return self._receipt(case, before, serial, conflict, error)

    def _save(self, case: Case, verdict: PageVerdict, reviewer: str, seen: str) -> None:
        study = self._study
        abandoned = self._lesions(case, verdict.abandoned)
        if verdict.verdict == "untick":
            study.mark_for_correction(case, reviewer=reviewer, seen=seen)
            return
        if verdict.verdict in ("reopen", "restore"):
            if verdict.verdict == "reopen":
                study.reopen(case, seen=seen)
            else:
                study.restore(case, verdict.serial, seen=seen)
            if case.has_mask and self._first_outlines.lacks_given_mask(case):  # The readers' masks changed since.
                self._queue.waiting[case] = None
            return

        signature: dict[str, Any] = {"reviewer": reviewer, "seconds": verdict.seconds, "clicks": verdict.clicks}
        signature |= {"seen": seen, "notes": self._first_outlines.notes_for_verdict(case)}
        lesions = self._lesions(case, verdict.outline)
        if verdict.verdict == "unusable":
            study.mark_unusable(case, mask=abandoned, **signature)
        elif lesions is None:
            study.accept(case, **signature)
        else:
            if abandoned is not None:
                study.set_aside(case, abandoned, reviewer)
            source, name = self._first_outlines.source_of(case, lesions.region)
            study.correct(case, lesions, source=source, name=name, **signature)

    def _lesions(self, case: Case, outline: PageOutline | None) -> LesionList | None:
        if outline is None:
            return None
        return read_lesions_to_save(outline, self._photos.shrunk(case.path, "preview").shape)


def rounded(mm_per_pixel: float) -> float:
    return float(f"{mm_per_pixel:.6g}")


def stored_scale(scale: PageScale | None) -> Scale | None:
    return Scale(rounded(scale.spacing[0]), scale.source, scale.ends) if scale else None
