"""Everything that the page can ask for, apart from how it travels. Safe to share between threads."""

import os
from base64 import b64encode
from pathlib import Path
from typing import Any

from ..errors import DermsegError
from ..imaging.arrays import Size
from ..imaging.outline import Region
from ..imaging.polygons import union
from ..inference.clicks import Corrections
from ..inference.clicks_outline import spanning, widened
from ..inference.lesion import Lesion
from ..inference.segmenter import Segmenter
from ..predictions.decisions import Decisions, Version, revision_of
from ..predictions.folder import ConflictError
from ..predictions.job import Job, Task
from ..storage.ledger import State
from . import edits
from .background import Background
from .board import Board
from .faults import explain
from .messages import Edit, Verdict
from .outlines import describe, from_rings, to_rings
from .pictures import SIDES, Picture, Pictures


class Desk:
    def __init__(self, job: Job, segmenter: Segmenter, click_model: Path | None = None) -> None:
        self.board, self.pictures = Board(job), Pictures()
        self.background = Background(job, segmenter, self.board, click_model)
        self._click_model = click_model
        self._folder, self._decisions = job.folder, Decisions(job)

    def details(self, task: Task) -> dict[str, Any]:
        """`Details` in static/types.js."""
        self.background.segment(task)
        picture = self._picture(task, "preview")
        outline, problem = describe(union([], picture.shape)), ""
        with self._folder.lock_of(task.stem):
            try:
                self._take_in(task)
                if current := next((one for one in self._decisions.versions(task) if one.current), None):
                    outline = self._outline(task, current, picture.shape)
            except DermsegError as error:  # Another program spoilt the mask, or the photo was replaced.
                cause = str(error).replace(f"{self._folder.path}{os.sep}", "")
                problem = f"The saved mask cannot be shown: {cause}. Draw a new one, or bring back a version."
            state, versions = self._folder.state(task.stem), self._decisions.versions(task)
        scale = state and state.record.mm_per_pixel
        return {
            "entry": self.board.entry(task) | {"revision": revision_of(state)},
            "height": picture.shape[0],
            "width": picture.shape[1],
            "outline": outline,
            "problem": problem,
            "spacing": (scale, scale) if scale else picture.spacing,
            "versions": [listed(version) for version in reversed(versions)],
        }

    def version(self, task: Task, number: int) -> dict[str, Any]:
        version = next((version for version in self._decisions.versions(task) if version.number == number), None)
        if version is None:
            raise DermsegError("that version is gone; open the photo again")
        return self._outline(task, version, self._picture(task, "preview").shape)

    def thumbnail(self, task: Task, size: str) -> dict[str, Any]:
        """`Thumbnail` in static/types.js. Its revision says which mask the reviewer saw."""
        picture = self._picture(task, size)
        with self._folder.lock_of(task.stem):
            state = self._take_in(task)
            region = self._decisions.region(task, None, picture.shape) if state and state.record.mask else None
        return {
            "picture": f"data:image/jpeg;base64,{b64encode(picture.jpeg).decode()}",
            "height": picture.shape[0],
            "width": picture.shape[1],
            "rings": to_rings(region, max(picture.shape) / SIDES[size] / 3) if region else [],
            "revision": revision_of(state),
        }

    def edit(self, task: Task, edit: Edit) -> dict[str, Any]:
        lesion = edits.apply(edit, self.pictures.whole(task.path), self._click_model)
        return describe(lesion.region, lesion.clicks)

    def decide(self, reviewer: str, verdicts: list[Verdict]) -> list[dict[str, Any]]:
        """A `Receipt` for each. One with neither conflict nor error is on disk, in the mask and in the table."""
        tasks = [self.board.task(verdict.id) for verdict in verdicts]
        receipts = [self._record(task, verdict, reviewer) for task, verdict in zip(tasks, verdicts, strict=True)]
        try:
            self.background.write_table()
        except (OSError, DermsegError) as error:
            cause = f"its row cannot be written to {self._folder.table.name}: {explain(error)}"
            return [receipt | {"error": receipt["error"] or cause} for receipt in receipts]
        return receipts

    def _record(self, task: Task, verdict: Verdict, reviewer: str) -> dict[str, Any]:
        with self._folder.lock_of(task.stem):
            conflict, error = verdict.revision != self._decisions.revision(task), ""
            try:
                self._carry_out(task, verdict, reviewer)
                self.board.waiting.discard(task.stem)
            except ConflictError:
                conflict = True
            except (OSError, DermsegError) as fault:
                error = explain(fault, task.path)
            entry = self.board.entry(task) | {"revision": self._decisions.revision(task)}
        self.board.note_change(task)
        return {"entry": entry, "conflict": conflict, "error": error}

    def _carry_out(self, task: Task, verdict: Verdict, reviewer: str) -> None:
        decisions, seen = self._decisions, verdict.revision
        if verdict.verdict == "reopen":
            decisions.reopen(task, seen, table=False)
            return
        # An edit is kept even if the photo then turns out to be unusable.
        if verdict.verdict == "accept" or verdict.rings is not None:
            decisions.keep(task, seen, reviewer, self._drawn(task, verdict), verdict.mm_per_pixel, table=False)
            seen = decisions.revision(task)
        if verdict.verdict == "unusable":
            decisions.reject(task, seen, reviewer, table=False)

    def _drawn(self, task: Task, verdict: Verdict) -> Lesion | None:
        if verdict.rings is None:
            return None
        photo = self.pictures.whole(task.path)
        return Lesion.from_region(photo, from_rings(verdict.rings, photo.shape))

    def _take_in(self, task: Task) -> State | None:
        """The photo's state, once any edit from another program is recorded."""
        before = self._folder.listings[task.stem]
        state = self._decisions.state(task)
        if self._folder.listings[task.stem] is not before:
            self.board.note_change(task)
            self.background.table_due.set()
        return state

    def _picture(self, task: Task, size: str) -> Picture:
        try:
            picture = self.pictures.shrunk(task.path, size)
        except DermsegError as error:
            self.board.note_reading(task, explain(error, task.path))
            raise
        self.board.note_reading(task, "")
        return picture

    def _outline(self, task: Task, version: Version, shape: Size) -> dict[str, Any]:
        region = self._decisions.region(task, version.number, shape)
        if version.predicted:
            return describe(region)
        # What a person changed in an earlier sitting is held against clicks elsewhere, as fresh strokes are.
        predicted = [one.number for one in self._decisions.versions(task) if one.predicted]
        prediction = self._decisions.region(task, predicted[-1]) if predicted else union([], shape)
        return describe(region, Corrections(held=difference(region, prediction)))


def difference(first: Region, second: Region) -> Region:
    window = spanning([first, second], [], 0, first.shape)
    changed = widened(first, window).patch ^ widened(second, window).patch
    return Region.around(changed, window[0].start, window[1].start, first.shape)


def listed(version: Version) -> dict[str, Any]:
    """`Version` in static/types.js."""
    kind = "conflict" if version.aside else "predicted" if version.predicted else "corrected"
    return {
        "number": version.number,
        "kind": kind,
        "current": version.current,
        "reviewer": version.reviewer,
        "time": version.decided_at,
    }
