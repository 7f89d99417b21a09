"""Segments the photos that have no mask yet, while the reviewer works, and gives way to the reviewer."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ..errors import DermsegError
from ..inference.clicks import warm_up
from ..inference.segmenter import Segmenter
from ..parallel import in_order, usable_cores
from ..predictions.job import Job, Task
from .board import Board
from .faults import explain, is_disk_full

TABLE_EVERY = 5  # seconds
RETRY_AFTER = 2
HEAD_START = 2  # for the browser to load the page, unless it gets its first photo sooner
MOST_THREADS = 4  # Nobody reviews faster, and each costs memory.


class Background:
    def __init__(self, job: Job, segmenter: Segmenter, board: Board, click_model: Path | None) -> None:
        self._job, self._segmenter, self._board, self._click_model = job, segmenter, board, click_model
        self.problem = ""
        self.table_due = threading.Event()
        self._stopping = threading.Event()
        self._page_is_up = threading.Event()
        self._requests = 0
        self._quiet = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="segmenting", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """No further photo is begun meanwhile."""
        with self._quiet:
            self._requests += 1
        try:
            yield
        finally:
            with self._quiet:
                self._requests -= 1
                self._quiet.notify_all()
            self._page_is_up.set()

    def segment(self, task: Task) -> None:
        """Now, unless it has been done."""
        with self._job.folder.lock_of(task.stem):
            if task.stem not in self._board.waiting:
                return
            try:
                self._job.save(task, self._segmenter(task.path))
            except Exception as error:
                if is_disk_full(error):  # No fault of this photo's, which waits.
                    raise
                self._job.fail(task, DermsegError(explain(error)))
            self._board.waiting.discard(task.stem)
        self._board.note_change(task)
        self.table_due.set()

    def write_table(self) -> None:
        """If it fails, it is tried again until it works."""
        self.table_due.clear()
        try:
            self._job.folder.write_table()
        except (OSError, DermsegError):
            self.table_due.set()
            raise

    def _run(self) -> None:
        self._page_is_up.wait(HEAD_START)
        steps: list[Callable[[], None]] = [partial(warm_up, self._click_model), self._segment_all, self._finish]
        while not self._stopping.is_set():
            try:
                if steps:
                    steps[0]()
                    del steps[0]
                elif not self._stopping.wait(RETRY_AFTER) and self.table_due.is_set():
                    self.write_table()
                self.problem = ""
            except Exception as error:  # Whatever it is, the reviewer is told, and can go on with what is there.
                self.problem = f"New masks and lesions.csv are on hold: {explain(error)}. dermseg keeps trying."
                self._stopping.wait(RETRY_AFTER)

    def _segment_all(self) -> None:
        def in_turn(task: Task) -> None:
            with self._quiet:
                self._quiet.wait_for(lambda: not self._requests, timeout=1)
            if not self._stopping.is_set():
                self.segment(task)

        todo = [task for task in self._job.todo if task.stem in self._board.waiting]
        written = time.monotonic()
        for _ in in_order(in_turn, todo, max(1, min(MOST_THREADS, usable_cores() - 2))):
            if self._stopping.is_set():
                return
            if time.monotonic() > written + TABLE_EVERY:
                self.write_table()
                written = time.monotonic()
            self.problem = ""

    def _finish(self) -> None:
        listings = self._job.folder.listings
        before = listings.copy()
        self._job.finish(threads=1)
        for task in self._job.tasks:
            if listings[task.stem] is not before[task.stem]:
                self._board.note_change(task)
