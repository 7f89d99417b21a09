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


def write_bytes(path: Path, content: bytes) -> None:
    with whole(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, f"{json.dumps(content, indent=2)}\n".encode())
