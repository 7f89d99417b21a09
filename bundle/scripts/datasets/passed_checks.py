"""Remembers the masks that fit their photos, so that a later command need not decode those photos again.

The memory is one file in the user's cache folder. It holds a one-way digest for each pair of photo and mask, and no
name, path or pixel. It may be deleted at any time, and if it cannot be read or written, masks are simply checked again.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..imaging.arrays import Pixels
from ..storage.model_files import version

DIGEST_SIZE = 16  # bytes
MOST_REMEMBERED = 500_000  # After that the memory starts afresh.
release = cache(version)  # Another release may check in another way.


def memory_file() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("DERMSEG_CACHE") or Path(user_cache, "dermseg"), "passed-checks")


def digest_of_pair(photo_checksum: int, mask_shape: tuple[int, ...], small_mask: Pixels, is_lesion: bool) -> bytes:
    """Of all that the check of one mask depends on."""
    facts = f"{release()} {photo_checksum} {mask_shape} {is_lesion}"
    return hashlib.blake2b(facts.encode() + small_mask.tobytes(), digest_size=DIGEST_SIZE).digest()


def remembered() -> set[bytes]:
    try:
        content = memory_file().read_bytes()
    except OSError:
        return set()
    return {content[start : start + DIGEST_SIZE] for start in range(0, len(content), DIGEST_SIZE)}


def remember(digests: Iterable[bytes]) -> None:
    new = set(digests)
    if not new:
        return
    known = remembered()
    is_cut_off = any(len(digest) < DIGEST_SIZE for digest in known)  # as by a full disk
    starts_afresh = is_cut_off or len(known) > MOST_REMEMBERED
    with suppress(OSError):
        memory_file().parent.mkdir(parents=True, exist_ok=True)
        with memory_file().open("wb" if starts_afresh else "ab") as file:
            file.write(b"".join(new if starts_afresh else new - known))
