"""Which photos a job covers, and a name for each one's outputs that no other photo has."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..datasets.listing import fold, list_pictures, photo_key
from ..errors import UsageError
from ..formats.opening import stem_of

LONGEST_STEM = 220  # bytes; with our endings this stays within a file system's 255


class Input(NamedTuple):
    path: str
    name: str  # as the table shows it: relative to the folder that was given


def find_inputs(given: Sequence[Path]) -> tuple[list[Input], int]:
    """The photos, each once, and the number of masks passed over in the folders."""
    found: dict[str, Input] = {}
    skipped = 0
    for path in given:
        if not path.is_dir():
            if not path.exists():
                raise UsageError(f"{path}: no such file or folder")
            found.setdefault(os.path.abspath(path), Input(str(path), path.name))
            continue
        pictures = list_pictures(path)
        photos = {picture.key for picture in pictures if not picture.is_mask}
        for picture in pictures:
            # A name alone is weak evidence, so a "mask" that belongs to no photo is segmented after all.
            if picture.is_mask and (picture.key in photos or photo_key(picture.name).endswith("_segmentation")):
                skipped += 1
            else:
                whole = os.path.join(path, *picture.folders, picture.name)
                found.setdefault(os.path.abspath(whole), Input(whole, picture.relative))
    if not found:
        raise UsageError(f"found no photos in {', '.join(map(str, given))}")
    uses = Counter(photo.name for photo in found.values())
    return [photo if uses[photo.name] == 1 else photo._replace(name=photo.path) for photo in found.values()], skipped


def digest(content: bytes) -> str:
    return hashlib.blake2s(content, digest_size=8).hexdigest()


def place_id(path: str) -> str:
    """A digest, since a path may hold a patient's name and output folders get passed on."""
    return digest(os.fsencode(os.path.abspath(path)))


def content_id(path: str) -> str:
    """Recognises a photo that was moved."""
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
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def spellings(path: str) -> list[str]:
    """A photo's stem, then longer forms that tell it from its namesakes."""
    folder, name = os.path.split(os.path.abspath(path))
    parent, stem = os.path.basename(folder).lstrip("."), stem_of(name)
    with_suffix = stem + name[len(stem) :].replace(".", "_")
    forms = stem, with_suffix, f"{parent}_{stem}", f"{parent}_{with_suffix}"
    return [os.fsdecode(os.fsencode(form)[:LONGEST_STEM]) for form in forms]


def unique_stems(
    paths: Sequence[str], is_taken: Callable[[str, str], bool] = lambda stem, path: False
) -> Iterator[str]:
    """The shortest spelling that no other of these photos could take, and that `is_taken` allows."""
    wanted = Counter(form for path in paths for form in set(map(fold, spellings(path))))
    numbers = count(2)
    for path in paths:
        forms = spellings(path)
        stem = next((form for form in forms if wanted[fold(form)] == 1 and not is_taken(form, path)), None)
        while stem is None:
            numbered = f"{forms[0]}_{next(numbers)}"
            stem = None if fold(numbered) in wanted or is_taken(numbered, path) else numbered
        yield stem
