"""Where each photo stands, as the page's queue lists it, and what has changed since the page last asked."""

import json
import os
import threading
from typing import Any, TypeAlias

from ..errors import DermsegError
from ..predictions.decisions import revision_of
from ..predictions.job import Job, Task
from ..storage.origins import place_id

Entry: TypeAlias = dict[str, Any]  # `Entry` in static/types.js


class UnknownPhotoError(DermsegError):
    pass


class Board:
    """Safe to share between threads."""

    def __init__(self, job: Job) -> None:
        self._job = job
        # An id outlasts a restart, so that the browser finds its unsaved edits again, but tells nothing of a path.
        self._ids = {task.stem: place_id(os.path.join(job.folder.path, task.stem)) for task in job.tasks}
        self._tasks = {self._ids[task.stem]: task for task in job.tasks}
        self.waiting = {task.stem for task in job.todo}
        self._unreadable: dict[str, str] = {}
        self._changed: dict[str, int] = {}  # stems, with the cursor at their last change, oldest first
        self._cursor = 1
        self._lock = threading.Lock()

    def task(self, photo_id: str) -> Task:
        if photo_id not in self._tasks:
            raise UnknownPhotoError("no such photo in this review")
        return self._tasks[photo_id]

    def note_change(self, task: Task) -> None:
        with self._lock:
            self._cursor += 1
            self._changed.pop(task.stem, None)
            self._changed[task.stem] = self._cursor

    def note_reading(self, task: Task, fault: str) -> None:
        """Why the photo could not be shown just now, or "" if it could."""
        if self._unreadable.get(task.stem, "") != fault:
            self._unreadable[task.stem] = fault
            self.note_change(task)

    def since(self, cursor: int) -> tuple[int, list[Entry]]:
        """The cursor to ask with next, and the entries that changed. From 0, all of them, in the job's order."""
        with self._lock:
            now, stems = self._cursor, [stem for stem, changed in self._changed.items() if changed > cursor]
        tasks = [self._tasks[self._ids[stem]] for stem in stems] if cursor else self._job.tasks
        return now, [self.entry(task) for task in tasks]

    def entry(self, task: Task) -> Entry:
        folder = self._job.folder
        _, state, error = folder.listings[task.stem]
        decision = "" if state is None or state.standing == "predicted" else state.standing
        fault = self._unreadable.get(task.stem)
        if fault or (error and not (state and state.record.mask)):
            status, confidence, reason = "error", None, fault or error
        elif error:  # The photo changed under its mask, so the decision has to be made again.
            status, confidence, reason = "review", 0.0, error
            decision = "unusable" if decision == "unusable" else ""
        elif task.stem in self.waiting:
            status, confidence, reason = "waiting", None, ""
        else:
            status, confidence, reason = self._prediction(task)
        return {
            "id": self._ids[task.stem],
            "name": task.name,
            "status": status,
            "confidence": confidence,
            "reason": reason,
            "decision": decision,
            "revision": revision_of(state),
        }

    def _prediction(self, task: Task) -> tuple[str, float | None, str]:
        """What the model said, also after a person has decided, so that a photo keeps its place in the queue."""
        for record in reversed(self._job.folder.histories.get(task.stem, ())):
            if record.predicted and record.mask:
                row = json.loads(record.rows)[0]
                return row["status"], row["confidence"], row.get("reason", "")
        return "error", None, "the model gave no outline"
