"""Keeps two jobs out of one folder. The system frees a lock when its process ends, however it ends."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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


@contextmanager
def locked_share(folder: Path, share: tuple[int, int] | None) -> Iterator[None]:
    """Holds the whole folder, or its K-th of N shares beside the other shares of N."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # One job looks at a time, or it would take another's look for a running job.
        with FileLock(lock_file(folder, "-entrance")):
            held.enter_context(locked(folder, share_suffix(share)))
            for path in (lock_file(folder), *folder.glob(lock_file(folder, "-*-of-*").name)):
                other = path.stem.removeprefix(MARK)
                if other != share_suffix(share) and not (share and other.endswith(f"-of-{share[1]}")):
                    with locked(folder, other):
                        pass
        yield


def share_suffix(share: tuple[int, int] | None) -> str:
    return f"-{share[0]}-of-{share[1]}" if share else ""
