"""Runs a job's photos on the workers of a Dask cluster. They read the photos; only this process writes."""

import logging
import pickle
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import cv2

from ..errors import DermsegError, UsageError, require_extra
from ..inference.segmenter import Segmenter
from ..parallel import chunks_of
from ..storage.model_files import version
from ..study.case import Case
from ..study.updates import Update
from .job import Job, Task
from .workers import predict, settle

CONNECT_WITHIN = 10  # seconds
LARGEST_CHUNK = 16  # photos in one task, so that Dask's own cost for a task hardly counts
CHUNKS_A_THREAD = 3  # in flight
RECOUNT_EVERY = 2  # seconds; workers join and leave while the job runs


class Parcel:
    """Hides the tasks from Dask, which would search each of their fields for tasks."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks


@lru_cache(maxsize=1)
def segmenter_of(pickled: bytes) -> Segmenter:
    cv2.setNumThreads(0)
    segmenter: Segmenter = pickle.loads(pickled)
    return segmenter


def attempt_on_cluster(pickled: bytes, wanted: tuple[str, str], parcel: Parcel) -> list[Update | DermsegError]:
    segmenter = segmenter_of(pickled)
    if (found := (version(), segmenter.label)) != wanted:
        raise DermsegError(
            f"it has dermseg and model {' and '.join(found)}, but this command has {' and '.join(wanted)}"
        )
    return predict(segmenter, parcel.tasks)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    require_extra("cluster", "--scheduler", "distributed")
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Its tracebacks would bury our message.
    try:
        client = Client(address, timeout=CONNECT_WITHIN, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"found no Dask scheduler at {address} ({error}); `dask scheduler` prints its address"
        ) from None
    with client:
        yield client


def on_cluster(job: Job, segmenter: Segmenter, client: Any) -> Iterator[None]:
    """Dask gives the photos of a worker that dies to another."""
    from distributed import KilledWorker, as_completed

    model = pickle.dumps(segmenter), (version(), segmenter.label)
    waiting = chunks_of(job.todo, lambda: max(1, threads), LARGEST_CHUNK)
    chunks: dict[Any, Sequence[Case]] = {}  # by future
    finished, threads, counted = as_completed(loop=client.loop), 0, -float("inf")
    while True:
        with plain_errors():
            if time.monotonic() > counted + RECOUNT_EVERY:
                threads, counted = sum(client.nthreads().values()), time.monotonic()
                if not threads and not chunks:
                    print("Waiting for the cluster's first worker", flush=True)
            most = CHUNKS_A_THREAD * max(1, threads)
            while len(chunks) < most and (chunk := next(waiting, ())):
                # A worker starts in a folder of its own.
                tasks = [job.task(case).with_absolute_path() for case in chunk]
                future = client.submit(attempt_on_cluster, *model, Parcel(tasks), pure=False)
                chunks[future] = chunk
                finished.add(future)
            if not chunks:
                return
            chunk = chunks.pop(future := next(finished))
            try:
                results = future.result()
            except KilledWorker:
                cause = "several workers died on this photo or one near it, perhaps for lack of memory"
                results = [DermsegError(cause)] * len(chunk)
        for case, result in zip(chunk, results, strict=True):
            settle(job, case, result)
            yield


@contextmanager
def plain_errors() -> Iterator[None]:
    from distributed.client import ClosedClientError

    go_on = "The masks so far are saved, and the same command goes on from there"
    try:
        yield
    except (CancelledError, ClosedClientError, OSError):
        raise DermsegError(f"lost the connection to the Dask scheduler. {go_on}") from None
    except (DermsegError, ImportError, RuntimeError) as error:
        raise DermsegError(
            f"the cluster cannot run this job: {str(error).splitlines()[0]}. The scheduler and each worker need this "
            f"release of dermseg, and the workers need the model and the photos at the same paths. {go_on}"
        ) from None
