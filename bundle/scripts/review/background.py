"""Gives each photo its first outline while the reviewer works, and gives way to the reviewer."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ..errors import DermsegError
from ..inference.clicks import warm_up
from ..parallel import in_order, usable_cores
from ..predictions.job import Job
from ..study.case import Case
from ..study.out_of_date import is_behind
from ..study.own_files import LESION_TABLE
from ..study.photo_identity import content_id
from .error_messages import explain, is_disk_full
from .first_outlines import FirstOutlines
from .queue_state import QueueState

TABLE_EVERY = 5  # seconds
RETRY_AFTER = 2  # seconds
HEAD_START = 2  # seconds for the browser to load the page, unless it gets its first photo sooner
SMALL_STUDY = 200  # photos, as in static/queue.js
MOST_THREADS = 4  # Nobody reviews faster, and each costs memory.


class BackgroundWork:
    def __init__(self, job: Job, first_outlines: FirstOutlines, queue: QueueState, click_model: Path | None) -> None:
        self._job = job
        self._first_outlines = first_outlines
        self._queue = queue
        self._click_model = click_model
        self.problem = self.table_problem = ""
        self.table_due = threading.Event()
        self._stopping = threading.Event()
        self._page_is_up = threading.Event()
        self._requests = 0
        self._steps: list[Callable[[], None]] = [self._prepare_all, self._finish]
        # A photo that could not be outlined is tried again only when its content is another.
        self._failed = {case: content_id(case.path) for case in job.cases if case.error}
        self._quiet = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="segmenting", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """While the page waits for an answer, the background begins no further photo."""
        with self._quiet:
            self._requests += 1
        try:
            yield
        finally:
            with self._quiet:
                self._requests -= 1
                self._quiet.notify_all()
            self._page_is_up.set()

    def look_again(self, case: Case) -> None:
        """Notices what other programs have done to a photo or its mask."""
        queue = self._queue
        with case.lock:
            before = queue.revision(case), case.serial, case.error
            content = queue.contents[case] = content_id(case.path)
            if not self._job.needs_mask(case):
                self._job.refresh(case)
            elif case not in self._first_outlines.lacking and self._failed.get(case) != content:
                queue.waiting[case] = None
            if (queue.revision(case), case.serial, case.error) != before:
                queue.note_change(case)
                self.table_due.set()

    def bring_up_to_date(self, case: Case) -> None:
        """As `look_again`, and makes the photo's first outline now if it needs one."""
        self.look_again(case)
        self._prepare(case)

    def catch_up(self) -> None:
        """Has the rows and pictures that are out of date made again, in the background."""
        self._steps.append(self._finish)

    def write_table(self) -> None:
        """Writes lesions.csv. If that fails, the page is told, and it is tried again until it works."""
        self.table_due.clear()
        self._queue.note_scales()
        try:
            self._job.study.write_table()
            self.table_problem = ""
        except (OSError, DermsegError) as error:
            self.table_due.set()
            cause = explain(error).replace(str(self._job.study.table), LESION_TABLE).rstrip(".")
            self.table_problem = (
                f"Your decisions are saved, but {LESION_TABLE} is behind: {cause}. dermseg keeps trying."
            )

    def _prepare(self, case: Case) -> None:
        with case.lock:
            if case not in self._queue.waiting:
                return
            try:
                self._first_outlines.make(case)
            except Exception as error:
                if is_disk_full(error):  # No fault of this photo's, which waits.
                    raise
                self._failed[case] = content_id(case.path)
                self._job.fail(case, DermsegError(explain(error)))
            del self._queue.waiting[case]
        self._queue.note_change(case)
        self.table_due.set()

    def _run(self) -> None:
        steps = self._steps
        if not self._job.study.by_hand:
            steps.insert(0, partial(warm_up, self._click_model))
        # The page waits for a small study's comparisons, so that it opens the photo that differs most.
        if self._first_outlines.given and len(self._queue.waiting) <= SMALL_STUDY:
            steps[:0] = [self._flag_late_readings, self._prepare_all]
        else:
            steps.append(self._flag_late_readings)
            self._page_is_up.wait(HEAD_START)
        while not self._stopping.is_set():
            try:
                if steps:
                    steps[0]()
                    del steps[0]
                elif not self._stopping.wait(RETRY_AFTER) and self.table_due.is_set():
                    self.write_table()
                self.problem = ""
            except Exception as error:  # Whatever it is, the reviewer is told, and can go on with what is there.
                self.problem = f"New masks are on hold: {explain(error)}. dermseg keeps trying."
                self._stopping.wait(RETRY_AFTER)

    def _go_through(self, work: Callable[[Case], object], cases: list[Case]) -> None:
        def in_turn(case: Case) -> None:
            with self._quiet:
                self._quiet.wait_for(lambda: not self._requests, timeout=1)
            if not self._stopping.is_set():
                work(case)

        written = time.monotonic()
        for _ in in_order(in_turn, cases, max(1, min(MOST_THREADS, usable_cores() - 2))):
            if self._stopping.is_set():
                return
            if time.monotonic() > written + TABLE_EVERY and self.table_due.is_set():
                self.write_table()
                written = time.monotonic()
            self.problem = ""

    def _flag_late_readings(self) -> None:
        def check(case: Case) -> None:
            with case.lock, suppress(DermsegError):  # A photo that cannot be read says so when it is opened.
                self._first_outlines.flag_if_late_reading(case)
            if case.flag:
                self._queue.note_change(case)
                self.table_due.set()

        self._go_through(check, list(filter(self._first_outlines.may_have_late_reading, self._job.cases)))

    def _prepare_all(self) -> None:
        self._go_through(self._prepare, list(self._queue.waiting))

    def _finish(self) -> None:
        self.write_table()
        self._go_through(self.look_again, [case for case in self._job.cases if is_behind(self._job.study, case)])
        self.write_table()
