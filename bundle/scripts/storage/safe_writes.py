"""Writes that leave a whole file or none."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PARTIAL = ".dermseg-part"
# Every folder that we write to holds a file whose name starts so. Dataset and photo searches go by it.
MARK = ".dermseg"


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, and moves it to `path` if all went well."""
    # The name depends on the target alone, so a rerun replaces what a killed job left behind.
    partial = path.with_name(f".{zlib.crc32(os.fsencode(path.name)):08x}{PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def flush_to_disk(path: Path) -> None:
    """A file, or a folder's list of names. Windows opens no folder, and flushes only a file that is open to write."""
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_bytes(path: Path, content: bytes, durable: bool = False) -> None:
    """A `durable` file also outlasts a power cut, which is too slow for files that can be made again."""
    with whole(path) as partial:
        partial.write_bytes(content)
        if durable:
            flush_to_disk(partial)
    if durable:
        flush_to_disk(path.parent)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, f"{json.dumps(content, indent=2)}\n".encode())
