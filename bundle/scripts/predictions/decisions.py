"""A person's decisions on the masks of an output folder. Each is on disk when its call returns."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import DermsegError
from ..formats.encoding import mask_file
from ..formats.masks import read_region
from ..imaging.arrays import Size
from ..imaging.outline import Region
from ..inference.lesion import Lesion
from ..storage.journal import checksum_of
from ..storage.ledger import Decision, Record, State
from .folder import ConflictError
from .job import Job, Task
from .records import described, stored_lesion, time_text


class Version(NamedTuple):
    """One of the masks that a photo has had."""

    number: int
    predicted: bool
    decision: Decision
    reviewer: str
    decided_at: str
    aside: bool  # It lost to an edit that was saved first.
    current: bool


def revision_of(state: State | None) -> str:
    """Changes with the mask, the decision or a ruler's scale, and outlasts a restart."""
    if state is None:
        return ""
    record = state.record
    facts = state.on_disk, record.decision, record.reviewer, record.decided_at, record.by_ruler and record.mm_per_pixel
    return f"{checksum_of(ascii(facts).encode()):08x}"


class Decisions:
    """Safe to share between threads, and to use while the job's `todo` is still being saved.

    `seen` is the `revision` that the person was looking at. If the photo has moved on since, the call raises
    `ConflictError`, and an edit is kept among the photo's versions. With `table=False`, call `job.folder.write_table()`
    before confirming: that makes one write of many decisions.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._folder = job, job.folder

    def state(self, task: Task) -> State | None:
        """As it is on disk now, with an edit from another program taken in. None until the photo has a mask."""
        state = self._folder.state(task.stem)
        if state and state.edited:
            self._job.refresh(task)
            return self._folder.state(task.stem)
        return state

    def revision(self, task: Task) -> str:
        return revision_of(self._folder.state(task.stem))

    def versions(self, task: Task) -> list[Version]:
        """Oldest first, each mask once, with the latest decision on it."""
        state = self._folder.state(task.stem)
        return [
            Version(
                *(record.serial, record.predicted, record.decision, record.reviewer, record.decided_at, record.aside),
                current=state is not None and state.on_disk == record.checksum,
            )
            for record in self._kept(task)
        ]

    def region(self, task: Task, version: int | None = None, shape: Size | None = None) -> Region:
        """The mask of that version, or the current one, without decoding the photo."""
        return read_region(self._file(self._record(task, version)), shape)

    def keep(
        self,
        task: Task,
        seen: str,
        reviewer: str,
        mask: Lesion | int | None = None,
        mm_per_pixel: float | None = None,
        table: bool = True,
    ) -> None:
        """Makes a lesion, a version or the current mask the truth: `accepted` if the model drew just that."""
        with self._folder.lock_of(task.stem):
            stale = seen != self.revision(task)
            state = self._folder.state(task.stem) if stale or mask is not None else self.state(task)
            record, lesion, content = self._chosen(task, state, mask)
            record = self._signed(record, "accepted" if record.predicted else "corrected", reviewer)
            if mm_per_pixel is not None:
                record = record._replace(mm_per_pixel=mm_per_pixel, by_ruler=True)
            # An accepted mask keeps its rows and pictures, unless the photo or its scale is another.
            earlier = state.record if state else None
            redraw = not earlier or content is not None or not earlier.origin.is_unchanged(task.path)
            pictures: dict[str, bytes] = {}
            if not earlier or redraw or record.mm_per_pixel != earlier.mm_per_pixel:
                lesion = lesion or stored_lesion(task.path, self._file(record), record)
                record, pictures = described(record, lesion, task.path, redraw and not stale)
            if stale:
                if content:
                    self._folder.set_aside(record, content)
                raise self._conflict(task, content is not None)
            self._folder.commit(state, record, content, pictures)
        if table:
            self._folder.write_table()

    def reject(self, task: Task, seen: str, reviewer: str, table: bool = True) -> None:
        """Marks the photo unusable. Its mask, if it has one, stays."""
        with self._folder.lock_of(task.stem):
            state = self._unchanged(task, seen)
            record = state.record if state else self._job.new_record(task, None)._replace(mask=None)
            self._folder.commit(state, self._signed(record, "unusable", reviewer), None, {})
        if table:
            self._folder.write_table()

    def reopen(self, task: Task, seen: str, table: bool = True) -> None:
        """Takes back `accepted` or `unusable`. A person's mask goes back to `corrected`: it is never a prediction."""
        with self._folder.lock_of(task.stem):
            state = self._unchanged(task, seen)
            if state is None or state.record.mask is None:
                raise DermsegError(f"{task.name} has no mask to go back to")
            undecided = state.record._replace(decision="", reviewer="", decided_at="")
            record = undecided if state.record.predicted else state.record._replace(decision="corrected")
            self._folder.commit(state, record, None, {})
        if table:
            self._folder.write_table()

    def _unchanged(self, task: Task, seen: str) -> State | None:
        if seen != self.revision(task):
            raise self._conflict(task, False)
        return self.state(task)

    def _conflict(self, task: Task, edit_kept: bool) -> ConflictError:
        kept = "; your edit is kept among its versions" if edit_kept else ""
        return ConflictError(f"{task.name} was saved from elsewhere since you opened it{kept}")

    def _signed(self, record: Record, decision: Decision, reviewer: str) -> Record:
        return record._replace(decision=decision, reviewer=reviewer, decided_at=time_text(time.time()), aside=False)

    def _chosen(
        self, task: Task, state: State | None, mask: Lesion | int | None
    ) -> tuple[Record, Lesion | None, bytes | None]:
        """The record to be, its lesion if that is at hand, and the mask's file unless it is on disk already."""
        fresh = self._job.new_record(task, state)
        if state:
            fresh = fresh._replace(extras=state.record.extras, pictures=state.record.pictures)
        if isinstance(mask, Lesion):
            content = mask_file(mask.region, Path(task.path))
            same = (one for one in self._kept(task) if one.predicted and self._shows(task, one, mask.region))
            if (source := next(same, None)) is None:
                method = state.record.method if state else fresh.method
                drawn = mask.with_region(mask.region)
                return fresh._replace(checksum=checksum_of(content), predicted=False, method=method), drawn, content
        else:
            source = self._record(task, mask)
        record = fresh._replace(
            checksum=source.checksum, predicted=source.predicted, method=source.method, rows=source.rows
        )
        on_disk = state is not None and state.on_disk == source.checksum
        return record, None, None if on_disk else self._file(source).read_bytes()

    def _shows(self, task: Task, record: Record, region: Region) -> bool:
        area = sum(row["area"] for row in json.loads(record.rows))
        return area == np.count_nonzero(region.patch) and self.region(task, record.serial).same_as(region)

    def _file(self, record: Record) -> Path:
        assert record.mask and record.checksum is not None
        copy = self._folder.version_path(record.mask, record.checksum)
        return copy if copy.exists() else self._folder.path / record.mask

    def _kept(self, task: Task) -> list[Record]:
        """The latest record of each mask that is still here."""
        state, latest = self._folder.state(task.stem), {}
        for record in self._folder.histories.get(task.stem, ()):
            if record.mask and record.checksum is not None:
                on_disk = state is not None and state.on_disk == record.checksum
                if on_disk or self._folder.version_path(record.mask, record.checksum).exists():
                    latest[record.checksum] = record
        return list(latest.values())

    def _record(self, task: Task, version: int | None) -> Record:
        if version is None:
            state = self.state(task)
            if state is None or state.record.mask is None:
                raise DermsegError(f"{task.name} has no mask yet")
            return state.record
        checksums = [
            record.checksum for record in self._folder.histories.get(task.stem, ()) if record.serial == version
        ]
        if (found := next((record for record in self._kept(task) if record.checksum in checksums), None)) is None:
            raise DermsegError(f"{task.name} has no version {version}")
        return found
