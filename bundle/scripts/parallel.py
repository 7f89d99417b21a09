"""Work on several photos at once. The decoders, OpenCV and ONNX Runtime release the interpreter lock."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from .errors import Item, Result


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None) -> Iterator[Result]:
    """Like `map`, with only a few items in flight, so that memory does not grow with their number."""
    threads = threads or usable_cores()
    if threads == 1:
        yield from map(work, items)
        return
    yield from through(ThreadPoolExecutor(threads), work, items, threads)


def through(
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Shuts the pool down at the end."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def chunks_of(items: Sequence[Item], workers: Callable[[], int], largest: int) -> Iterator[Sequence[Item]]:
    """Chunks get smaller towards the end, so that all workers finish together.

    `workers` is asked again for each chunk, since a cluster's workers come and go.
    """
    start = 0
    while start < len(items):
        size = min(largest, 1 + (len(items) - start) // (2 * workers()))
        yield items[start : start + size]
        start += size


def with_progress(items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    if total < 2 or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, unit=" photos", leave=False)
