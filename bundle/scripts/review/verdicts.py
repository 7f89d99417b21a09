"""Carries out the reviewer's verdicts, and says for each what became of it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import UNSET

from ..errors import DermsegError
from ..imaging.outline import Region
from ..imaging.scales import Scale
from ..inference.photo_outline import Outline
from ..study.entries import Case
from ..study.study import ConflictError, Study
from .background import BackgroundWork
from .error_messages import explain
from .first_outlines import FirstOutlines
from .messages import Decisions, PageOutline, PageScale, SharedScale, Verdict
from .page_outline import read_lesions_to_save
from .page_photos import PagePhotos
from .queue_state import QueueState

Receipt = dict[str, Any]  # as in static/types.js
Act = Callable[..., object]  # a call to the study, which still needs `seen`


class VerdictSaver:
    def __init__(
        self,
        study: Study,
        first_outlines: FirstOutlines,
        queue: QueueState,
        background: BackgroundWork,
        photos: PagePhotos,
    ) -> None:
        self._study, self._first_outlines, self._queue = study, first_outlines, queue
        self._background, self._photos = background, photos

    def decide(self, decisions: Decisions) -> list[Receipt]:
        """A verdict whose receipt has neither conflict nor error is on disk."""
        reviewer, verdicts = decisions.reviewer, decisions.verdicts
        cases = [self._queue.case(verdict.id) for verdict in verdicts]
        receipts = []
        for case, verdict in zip(cases, verdicts, strict=True):
            with case.lock:
                self._background.look_again(case)
                receipts.append(self._carry_out(case, verdict.revision, self._acts(case, verdict, reviewer)))
        self._background.write_table()
        return receipts

    def give_scale(self, shared: SharedScale) -> list[Receipt]:
        before = {case: self._queue.revision(case) for case in map(self._queue.case, shared.ids)}
        self._study.set_scale(before, rounded(shared.mm_per_pixel))
        self._background.write_table()
        self._background.catch_up()
        return [self._receipt(case, revision, steps=1) for case, revision in before.items()]

    def _receipt(self, case: Case, before: str, steps: int, conflict: bool = False, error: str = "") -> Receipt:
        self._queue.note_change(case)
        entry = self._queue.entry(case)
        return {"entry": entry, "before": before, "steps": steps, "conflict": conflict, "error": error}

    def _carry_out(self, case: Case, seen: str, acts: Iterator[Act]) -> Receipt:
        before = self._queue.revision(case)
        conflict, error, steps = seen != before, "", 0
        try:
            for act in acts:
                revision = case.revision
                act(seen="out of date" if conflict else revision)  # The study refuses it, but keeps an edit.
                steps += case.revision != revision
                error = case.error if case.file != "saved" and case.has_mask else ""  # It could not be written.
        except ConflictError:
            conflict = True
        except (OSError, DermsegError) as fault:
            error = explain(fault, case.path)
        if case.standing != "predicted":
            self._queue.waiting.pop(case, None)
        return self._receipt(case, before, steps, conflict, error)

    def _acts(self, case: Case, verdict: Verdict, reviewer: str) -> Iterator[Act]:
        study = self._study
        signed: dict[str, Any] = {"reviewer": reviewer, "seconds": verdict.seconds, "clicks": verdict.clicks}
        abandoned = None if verdict.abandoned is None else self._region(case, verdict.abandoned)
        match verdict.verdict:
            case "accept" if verdict.outline is None:
                yield partial(study.accept, case, **signed)
            case "accept" if verdict.outline is not None:
                drawn = Outline.from_region(self._photos.whole(case.path), self._region(case, verdict.outline))
                if abandoned:
                    study.set_aside(case, abandoned, reviewer)
                source = self._first_outlines.source_of(case, drawn.region)
                yield partial(study.correct, case, drawn, source=source, **signed)
            case "unusable":
                yield partial(study.mark_unusable, case, mask=abandoned, **signed)
            case "untick":
                yield partial(study.mark_for_correction, case, reviewer=reviewer)
            case "take back":
                yield from [partial(study.take_back, case)] * verdict.steps
            case _:
                yield partial(study.reopen, case)
        if verdict.scale is not UNSET:
            yield partial(study.set_scale, case, stored_scale(verdict.scale) if verdict.scale else None)

    def _region(self, case: Case, outline: PageOutline) -> Region:
        return read_lesions_to_save(outline, self._photos.whole(case.path).shape).region


def rounded(mm_per_pixel: float) -> float:
    return float(f"{mm_per_pixel:.6g}")


def stored_scale(scale: PageScale) -> Scale:
    return Scale(rounded(scale.spacing[0]), scale.source, scale.ends)
