"""Runs a job's photos through a segmenter, on threads or, with many cores, in processes."""

import math
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial

import cv2

from ..errors import DermsegError, attempting
from ..inference.segmenter import Segmenter
from ..parallel import in_order, through, usable_cores, with_progress
from ..storage.ledger import Record
from ..storage.origins import size_in
from .job import Job, Task
from .records import Prediction, prediction_of

# Part of a photo's time holds the interpreter lock, much of a PNG's, so more threads than this gain little.
MOST_THREADS = 4
MOST_PROCESSES = 32  # Each takes 150 MB.
PHOTOS_A_PROCESS = 100  # small ones, at least, to pay for its start
SMALL_PHOTO = 500_000  # bytes of a file, which take as long to decode as a small photo takes in all
CHUNK = 4

Order = tuple[str, Record]
_segmenter: Segmenter  # of a worker process


def predict(segmenter: Segmenter, order: Order) -> Prediction:
    photo, blank = order
    return prediction_of(blank, segmenter(photo), photo)


def start_worker(segmenter: Segmenter) -> None:
    import multiprocessing

    def leave_with_the_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    global _segmenter
    _segmenter = segmenter
    cv2.setNumThreads(0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=leave_with_the_parent, daemon=True).start()


def attempt_in_worker(orders: Sequence[Order]) -> list[Prediction | DermsegError]:
    return list(map(attempting(partial(predict, _segmenter)), orders))


def order_for(job: Job, task: Task) -> Order:
    return task.path, job.blank(task, job.folder.state(task.stem))


def settle(job: Job, task: Task, result: Prediction | DermsegError) -> None:
    try:
        if isinstance(result, DermsegError):
            raise result
        job.store(task, result)
    except DermsegError as error:
        job.fail(task, error)


def on_a_thread(job: Job, segmenter: Segmenter, task: Task) -> None:
    settle(job, task, attempting(partial(predict, segmenter))(order_for(job, task)))


def in_processes(job: Job, segmenter: Segmenter, count: int) -> Iterator[None]:
    """Only this process writes to the folder."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(count, get_context("spawn"), start_worker, (segmenter,))
    chunks = [job.todo[start : start + CHUNK] for start in range(0, len(job.todo), CHUNK)]
    orders = ([order_for(job, task) for task in chunk] for chunk in chunks)
    try:
        with closing(through(pool, attempt_in_worker, orders, count)) as answers:
            for chunk, results in zip(chunks, answers, strict=True):
                for task, result in zip(chunk, results, strict=True):
                    settle(job, task, result)
                    yield
    except BrokenExecutor:
        raise DermsegError("a worker process died, perhaps for lack of memory; go on with fewer --threads") from None


def segment_all(job: Job, segmenter: Segmenter, cores: int | None = None) -> None:
    cores = cores or usable_cores()
    work = sum(1 + size_in(task.stamp) // SMALL_PHOTO for task in job.todo)
    processes = min(cores, MOST_PROCESSES, work // PHOTOS_A_PROCESS, math.ceil(len(job.todo) / CHUNK))
    is_light = segmenter.device == "cpu" and all(path.suffix == ".onnx" for path in segmenter.paths)
    if is_light and processes > MOST_THREADS:
        done = in_processes(job, segmenter, processes)
    else:
        done = in_order(partial(on_a_thread, job, segmenter), job.todo, cores)
    for _ in with_progress(done, len(job.todo), "segmenting"):
        pass
