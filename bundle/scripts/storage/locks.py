"""Keeps two jobs out of one folder. The system frees a lock when its process ends, however it ends."""

import errno
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import DermsegError, UsageError
from .safe_writes import MARK


def lock_file(folder: Path, suffix: str = "") -> Path:
    return folder / f"{MARK}{suffix}.lock"


@contextmanager
def locked(folder: Path, suffix: str = "", wait: bool = False) -> Iterator[None]:
    """Makes the folder and holds it. Jobs with different suffixes do not exclude each other."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    # A soft lock is a plain file, which a killed job would leave behind.
    lock = FileLock(lock_file(folder, suffix), thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise DermsegError(f"another dermseg job is using {folder}; let it finish, or choose another folder") from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
        raise DermsegError(
            f"{folder} is on a file system without locks, so dermseg cannot keep a second job out of it. Write to a "
            "folder on a local disk and copy that here afterwards, or ask your administrator to turn on file locks"
        ) from None
    try:
        yield
    finally:
        lock.release()


def entrance(folder: Path) -> AbstractContextManager[None]:
    """Lets jobs that are starting through one at a time."""
    return locked(folder, "-entrance", wait=True)


@contextmanager
def locked_share(folder: Path, share: tuple[int, int] | None) -> Iterator[None]:
    """Holds the whole folder, or its K-th of N shares beside the other shares of N."""
    with ExitStack() as held:
        # Testing a lock holds it for a moment, and another starting job must not take that for a running one.
        with entrance(folder):
            held.enter_context(locked(folder, share_suffix(share)))
            for path in (lock_file(folder), *folder.glob(lock_file(folder, "-*-of-*").name)):
                other = path.stem.removeprefix(MARK)
                if other != share_suffix(share) and not (share and other.endswith(f"-of-{share[1]}")):
                    with locked(folder, other):
                        pass
        yield


def share_suffix(share: tuple[int, int] | None) -> str:
    return f"-{share[0]}-of-{share[1]}" if share else ""
