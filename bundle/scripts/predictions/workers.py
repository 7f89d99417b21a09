"""Runs a job's photos through a segmenter, on threads or, with many cores, in processes."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial
from itertools import chain, product
from typing import Any

import cv2

from ..errors import DermsegError, attempting
from ..formats.photos import read_photo
from ..inference.photo_outline import Outline
from ..inference.segmenter import Segmenter, predict_outline
from ..parallel import chunks_of, in_order, through, usable_cores, with_progress
from ..study.case import Case
from ..study.updates import Update
from .job import Job
from .tasks import Task

# Part of a photo's time holds the interpreter lock, much of a PNG's, so more threads than this gain little.
MOST_THREADS = 4
MOST_PROCESSES = 32  # Each takes 150 MB.
PHOTOS_A_PROCESS = 100  # small ones, at least, to pay for its start
SMALL_PHOTO = 500_000  # bytes of a file, which take as long to decode as a small photo takes in all
CHUNK = 8

_segmenter: Segmenter  # of a worker process


def outline_for(segmenter: Segmenter, task: Task) -> Outline:
    if task.template.method.wide:
        return task.find_lesions()
    return predict_outline(segmenter, task.path)


def predict(segmenter: Segmenter, tasks: Sequence[Task]) -> list[Update | DermsegError]:
    """Each step is done for all the photos in turn. That is faster, as its code stays in the processor's cache."""
    steps: list[Callable[[Task, Any], Any]] = [
        lambda task, _: read_photo(task.path, segmenter.spec.size, checksum=True),
        lambda _, photo: (segmenter.probabilities(photo.pixels), photo),
        lambda _, answer: Outline.from_probabilities(answer[0], answer[1], segmenter.spec, segmenter.all_lesions),
        Task.carry_out,
    ]
    if any(task.template.method.wide for task in tasks):  # One at a time, since such a mask spans its whole photo.
        steps = [lambda task, _: task.carry_out(outline_for(segmenter, task))]
    results: list[Any] = [None] * len(tasks)
    for step, (at, task) in product(steps, enumerate(tasks)):
        if not isinstance(results[at], DermsegError):
            results[at] = attempt(partial(step, task), results[at])
    return results


def attempt(step: Callable[[Any], Any], value: Any) -> Any:
    """A photo that is too large for the memory fails alone."""
    try:
        return attempting(step)(value)
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
        return DermsegError("there is not enough memory for this photo; try it with fewer --threads")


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


def attempt_in_worker(tasks: Sequence[Task]) -> list[Update | DermsegError]:
    return predict(_segmenter, tasks)


def settle(job: Job, case: Case, result: Update | DermsegError) -> None:
    try:
        if isinstance(result, DermsegError):
            raise result
        job.store(case, result)
    except DermsegError as error:
        job.fail(case, error)


def on_a_thread(job: Job, segmenter: Segmenter, chunk: Sequence[Case]) -> Sequence[Case]:
    for case, result in zip(chunk, predict(segmenter, [job.task(case) for case in chunk]), strict=True):
        settle(job, case, result)
    return chunk


def in_processes(job: Job, segmenter: Segmenter, count: int) -> Iterator[None]:
    """Only this process writes to the folder."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(count, get_context("spawn"), start_worker, (segmenter,))
    chunks = list(chunks_of(job.todo, lambda: count, CHUNK))
    tasks = ([job.task(case) for case in chunk] for chunk in chunks)
    try:
        with closing(through(pool, attempt_in_worker, tasks, count)) as answers:
            for chunk, results in zip(chunks, answers, strict=True):
                for case, result in zip(chunk, results, strict=True):
                    settle(job, case, result)
                    yield
    except BrokenExecutor:
        raise DermsegError("a worker process died, perhaps for lack of memory; go on with fewer --threads") from None


def file_size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def segment_all(job: Job, segmenter: Segmenter, cores: int | None = None) -> None:
    cores = cores or usable_cores()
    work = sum(1 + file_size(case.path) // SMALL_PHOTO for case in job.todo[: MOST_PROCESSES * PHOTOS_A_PROCESS])
    processes = min(cores, MOST_PROCESSES, work // PHOTOS_A_PROCESS, len(job.todo))
    is_light = segmenter.device == "cpu" and all(path.suffix == ".onnx" for path in segmenter.paths)
    done: Iterator[object]
    if is_light and processes > MOST_THREADS:
        done = in_processes(job, segmenter, processes)
    else:
        chunks = chunks_of(job.todo, lambda: cores, CHUNK)
        done = chain.from_iterable(in_order(partial(on_a_thread, job, segmenter), chunks, cores))
    follow(job, done)


def follow(job: Job, done: Iterator[object]) -> None:
    for _ in with_progress(done, len(job.todo), "segmenting"):
        pass
