"""Recognises a photo by its content, and finds it again without storing its path.

A path may hold a patient's name, and output folders get passed on. So the way to a photo is kept as a digest of each
folder's name, and followed by listing those folders.
"""

import hashlib
import os
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..storage.checksums import checksum

HAS_CHANGE_TIME = os.name == "posix"  # On Windows, st_ctime is the time of creation.


def digest(content: bytes, size: int = 8) -> str:
    return hashlib.blake2s(content, digest_size=size).hexdigest()


def place_id(path: str) -> str:
    return digest(os.fsencode(os.path.abspath(path)))


def content_id(path: str) -> str:
    """Quick to take, and enough to tell which of several photos a moved one is."""
    try:
        with open(path, "rb") as file:
            # From the middle: the top rows of two bitmaps may both be a lens's black rim.
            middle = file.seek(os.fstat(file.fileno()).st_size // 2)
            return digest(file.read(1 << 15) + str(middle).encode())
    except OSError:
        return ""


def stamp(path: str) -> str:
    """Changes with the file. The change time is part of it because copies and archives keep the other two."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns if HAS_CHANGE_TIME else content_id(path)}"


class Origin(NamedTuple):
    """A photo, as it was when its mask was made or last looked over."""

    name: str  # as the table shows it
    place: str = ""
    content: str = ""
    stamp: str = ""
    checksum: int | None = None  # of the whole file
    batch: str | None = None  # the place of the folder that it was given in
    trail: str | None = None

    def as_now(self, path: str, whole: int | None = None) -> "Origin":
        """With what the file at `path` is now; nothing, if it cannot be read. `whole` is its checksum, if known."""
        content = content_id(path)
        whole = checksum(path) if content and whole is None else whole
        return self._replace(place=place_id(path), content=content, stamp=stamp(path), checksum=whole)

    def is_unchanged(self, path: str) -> bool:
        if stamp(path) == self.stamp:
            return True
        if not self.content or content_id(path) != self.content:
            return False
        return self.checksum is None or checksum(path) == self.checksum


def picture_id(origin: Origin) -> str:
    return digest(f"{origin.content} {origin.checksum}".encode())


def name_digest(name: str) -> str:
    return digest(os.fsencode(name), 4)


class Trails:
    """Finds the photos of an output folder again, without storing their paths."""

    def __init__(self, folder: Path) -> None:
        self._start = folder.resolve()
        self.to = lru_cache(maxsize=64)(self._to)
        self._ends_of = lru_cache(maxsize=64)(self._folders)
        self._names_in = lru_cache(maxsize=64)(self._list)

    def _to(self, folder: str) -> str:
        """How many steps lead up to the shared parent, how many down from it, and each step from the root."""
        target = Path(folder).resolve()
        shared = next((parent for parent in (target, *target.parents) if self._start.is_relative_to(parent)), None)
        up, down = (len(path.parts) - len(shared.parts if shared else ()) for path in (self._start, target))
        return " ".join([str(up), str(down), *map(name_digest, target.parts[1:]), target.anchor.replace(" ", "|")])

    def _list(self, folder: Path) -> dict[str, str]:
        try:
            names = os.listdir(folder)
        except OSError:
            return {}
        # A Mac stores "ä" as two characters, and a copy from it keeps them.
        respelt = {
            name_digest(unicodedata.normalize(form, name)): name
            for name in names
            for form in ("NFC", "NFD")
            if not name.isascii()
        }
        return respelt | {name_digest(name): name for name in names}

    def _folders(self, trail: str) -> list[Path]:
        up, down, *steps, anchor = trail.split(" ")
        beside = Path(os.path.normpath(self._start.joinpath(*[".."] * int(up))))
        found = []
        for folder, way in ((beside, steps[len(steps) - int(down) :]), (Path(anchor.replace("|", " ")), steps)):
            for name in way:
                folder /= self._names_in(folder).get(name, name)
            found.append(folder)
        return found

    def end_of(self, trail: str) -> Path | None:
        """The folder or file that a trail leads to, if it is still there."""
        return next(filter(os.path.exists, self._ends_of(trail)), None)

    def is_gone(self, origin: Origin) -> bool:
        """Whether the photo has left its folder. If the whole project was copied, the copy's folder counts."""
        folder = self.end_of(origin.trail) if origin.trail else None
        return not any(path.parent == folder and origin.is_unchanged(str(path)) for path in self.follow(origin))

    def follow(self, origin: Origin) -> list[Path]:
        """Where the photo is if it moved with the output folder, and where it is if it stayed."""
        name, folders = origin.name.rpartition("/")[2], self._ends_of(origin.trail) if origin.trail else []
        paths = (
            one / (name if name.isascii() else self._names_in(one).get(name_digest(name), name)) for one in folders
        )
        return [path for path in paths if os.path.isfile(path)]
