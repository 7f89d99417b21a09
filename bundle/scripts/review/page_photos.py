"""Photos as the page gets them. Each is encoded afresh from upright pixels, so no metadata leaves the file."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..formats.encoding import picture_file
from ..formats.photos import Photo, read_photo, read_preview
from ..imaging.arrays import Size, from_landscape
from ..study.photo_identity import stamp

# The longer side, at most. Just over half a 12-megapixel photo's, which a JPEG decodes to in a third of the time.
SIDES = {"small": 160, "large": 800, "preview": 2300}


class ShownPhoto(NamedTuple):
    jpeg: bytes
    shape: Size  # of the photo
    spacing: tuple[float, float] | None


def shrink(path: str, size: str, file_stamp: str) -> ShownPhoto:
    """The stamp is part of the caches' key, so that they forget a photo that changed."""
    photo = read_preview(Path(path), SIDES[size])
    jpeg = picture_file(from_landscape(photo.pixels, photo.shape), ".jpg", 95 if size == "preview" else 85)
    return ShownPhoto(jpeg, photo.shape, photo.spacing)


class PagePhotos:
    """Keeps only the last few of each kind, so that memory does not grow with the photos seen."""

    def __init__(self) -> None:
        self._shrunk = {size: lru_cache(kept)(shrink) for size, kept in (("small", 64), ("large", 4), ("preview", 6))}
        self._decoded: dict[tuple[str, str], Photo] = {}  # the open photo alone
        self._decoding = threading.Lock()

    def shrunk(self, path: str, size: str) -> ShownPhoto:
        return self._shrunk[size](path, size, stamp(path))

    def whole(self, path: str) -> Photo:
        with self._decoding:  # A click waits for the decoding under way, and does not start another.
            key = path, stamp(path)
            if key not in self._decoded:
                self._decoded.clear()
                self._decoded[key] = read_photo(path)
            return self._decoded[key]

    def full(self, path: str) -> bytes:
        return picture_file(self.whole(path).pixels, ".jpg", 95)
