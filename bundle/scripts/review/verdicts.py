"""Carries out the reviewer's verdicts, and says for each what became of it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from ..errors import DermsegError
from ..imaging.outline import Region
from ..inference.lesion import Lesion
from ..study.entries import Case
from ..study.study import ConflictError, Study
from .background import Background
from .error_messages import explain
from .first_outlines import Starts
from .messages import PageVerdict
from .page_photos import Pictures
from .queue_state import Board
from .rings import Rings, from_rings

Receipt = dict[str, Any]  # as in static/types.js
Act = Callable[..., object]  # a call to the study, which still needs `seen`


class Clerk:
    def __init__(self, study: Study, starts: Starts, board: Board, background: Background, pictures: Pictures) -> None:
        self._study, self._starts, self._board = study, starts, board
        self._background, self._pictures = background, pictures

    def decide(self, reviewer: str, verdicts: Sequence[PageVerdict]) -> list[Receipt]:
        """A verdict whose receipt has neither conflict nor error is on disk."""
        cases = [self._board.case(verdict.id) for verdict in verdicts]
        receipts = []
        for case, verdict in zip(cases, verdicts, strict=True):
            with case.lock:
                self._background.look_again(case)
                receipts.append(self._carry_out(case, verdict.revision, self._acts(case, verdict, reviewer)))
        self._background.write_table()
        return receipts

    def give_scale(self, ids: Sequence[str], mm_per_pixel: float) -> list[Receipt]:
        before = {case: self._board.revision(case) for case in map(self._board.case, ids)}
        self._study.set_scale(before, mm_per_pixel)
        self._background.write_table()
        self._background.catch_up()
        return [self._receipt(case, revision, steps=1) for case, revision in before.items()]

    def _receipt(self, case: Case, before: str, steps: int, conflict: bool = False, error: str = "") -> Receipt:
        self._board.note_change(case)
        entry = self._board.entry(case)
        return {"entry": entry, "before": before, "steps": steps, "conflict": conflict, "error": error}

    def _carry_out(self, case: Case, seen: str, acts: Iterator[Act]) -> Receipt:
        before = self._board.revision(case)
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
            self._board.waiting.pop(case, None)
        return self._receipt(case, before, steps, conflict, error)

    def _acts(self, case: Case, verdict: PageVerdict, reviewer: str) -> Iterator[Act]:
        study = self._study
        signed: dict[str, Any] = {"reviewer": reviewer, "seconds": verdict.seconds, "clicks": verdict.clicks}
        abandoned = None if verdict.abandoned is None else self._region(case, verdict.abandoned)
        match verdict.verdict:
            case "accept" if verdict.rings is None:
                yield partial(study.accept, case, **signed)
            case "accept" if verdict.rings is not None:
                drawn = Lesion.from_region(self._pictures.whole(case.path), self._region(case, verdict.rings))
                if abandoned:
                    study.set_aside(case, abandoned, reviewer)
                source = self._starts.source_of(case, drawn.region)
                yield partial(study.correct, case, drawn, source=source, **signed)
            case "unusable":
                yield partial(study.mark_unusable, case, mask=abandoned, **signed)
            case "untick":
                yield partial(study.mark_for_correction, case, reviewer=reviewer)
            case "take back":
                yield from [partial(study.take_back, case)] * verdict.steps
            case _:
                yield partial(study.reopen, case)
        if verdict.sets_scale:
            yield partial(study.set_scale, case, verdict.scale)

    def _region(self, case: Case, rings: Rings) -> Region:
        return from_rings(rings, self._pictures.whole(case.path).shape)
