"""Runs a job's photos on the workers of a Dask cluster. They read the photos; only this process writes."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import cv2

from ..errors import DermsegError, UsageError, require_extra
from ..inference.segmenter import Segmenter
from ..parallel import chunks_of
from ..storage.model_files import version
from ..study.case import Case
from ..study.updates import Update
from .job import Job
from .tasks import Task
from .workers import predict, settle

CONNECT_WITHIN = 10  # seconds
LARGEST_CHUNK = 16  # photos in one task, so that Dask's own cost for a task hardly counts
CHUNKS_A_THREAD = 3  # in flight
RECOUNT_EVERY = 2  # seconds; workers join and leave while the job runs


class Parcel:
    """Hides our tasks from Dask, which would search each of their fields for tasks of its own."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks


@lru_cache(maxsize=1)
def segmenter_of(pickled: bytes, wanted: tuple[str, str]) -> Segmenter:
    """`wanted` is part of the cache's key, since a model may be trained again at the same path."""
    cv2.setNumThreads(0)
    segmenter: Segmenter = pickle.loads(pickled)
    found = version(), segmenter.label
    if found != wanted:
        raise DermsegError(
            f"it has dermseg and model {' and '.join(found)}, but this command has {' and '.join(wanted)}"
        )
    return segmenter


def attempt_on_cluster(pickled: bytes, wanted: tuple[str, str], parcel: Parcel) -> list[Update | DermsegError]:
    return predict(segmenter_of(pickled, wanted), parcel.tasks)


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
    """Dask gives the photos of a worker that dies to another, and gives up on them after several deaths."""
    from distributed import KilledWorker

    model = pickle.dumps(segmenter), (version(), segmenter.label)

    def submit(chunk: Sequence[Case]) -> Any:
        tasks = [job.task(case).with_absolute_path() for case in chunk]  # A worker starts in a folder of its own.
        return client.submit(attempt_on_cluster, *model, Parcel(tasks), pure=False)

    def results_of(future: Any) -> list[Update | DermsegError] | None:
        """None if its workers died."""
        with plain_errors(), suppress(KilledWorker):
            return list(future.result())
        return None

    suspects: list[Case] = []
    for chunk, future in finished_chunks(client, job.todo, submit):
        results = results_of(future)
        if results is None:
            suspects += chunk
            continue
        for case, result in zip(chunk, results, strict=True):
            settle(job, case, result)
            yield
    # One at a time, so that a photo that kills its worker takes no other with it.
    for case in suspects:
        with plain_errors():
            future = submit([case])
        results = results_of(future) or [DermsegError("several workers died on this photo, perhaps for lack of memory")]
        settle(job, case, results[0])
        yield


def finished_chunks(
    client: Any, cases: Sequence[Case], submit: Callable[[Sequence[Case]], Any]
) -> Iterator[tuple[Sequence[Case], Any]]:
    """Keeps the workers busy, and yields each chunk with its future when that is done."""
    from distributed import as_completed

    threads, counted_at = 0, -float("inf")
    waiting = chunks_of(cases, lambda: max(1, threads), LARGEST_CHUNK)
    running: dict[Any, Sequence[Case]] = {}  # by future
    finished = as_completed(loop=client.loop)
    while True:
        with plain_errors():
            if time.monotonic() > counted_at + RECOUNT_EVERY:
                threads, counted_at = sum(client.nthreads().values()), time.monotonic()
                if not threads and not running:
                    print("Waiting for the cluster's first worker", flush=True)
            while len(running) < CHUNKS_A_THREAD * max(1, threads) and (chunk := next(waiting, ())):
                future = submit(chunk)
                running[future] = chunk
                finished.add(future)
            if not running:
                return
            future = next(finished)
        yield running.pop(future), future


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
