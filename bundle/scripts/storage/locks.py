"""Keeps two jobs out of one folder. The system frees a lock when its process ends, however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import DermsegError
from .files import MARK


def lock_file(folder: Path, suffix: str = "") -> Path:
    return folder / f"{MARK}{suffix}.lock"


@contextmanager
def locked(folder: Path, suffix: str = "") -> Iterator[None]:
    """Makes the folder and holds it, or refuses at once. Jobs with different suffixes do not exclude each other."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file(folder, suffix), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise DermsegError(f"another dermseg job is using {folder}; let it finish, or choose another folder") from None
    try:
        yield
    finally:
        lock.release()
