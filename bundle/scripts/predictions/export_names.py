"""The names that an export gives to photos and to their files."""

import os
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath

from ..datasets import layouts
from ..datasets.photo_names import caseless, split_named
from ..datasets.rows import DatasetRow
from ..formats.picture_formats import stem_of

LONGEST_NAME = 255  # bytes


def photo_name(row: DatasetRow) -> str:
    """A list may name a photo by its whole path, which an export must neither repeat nor write to."""
    path = PureWindowsPath(row.name)
    name = path.name if path.anchor else "/".join(part for part in row.name.split("/") if part not in ("", ".", ".."))
    return f"{stem_of(name)}.jpg" if row.name_is_guess else name


def stems_for(rows: Sequence[DatasetRow], room: int, split_folders: Mapping[str, str]) -> list[str]:
    """For each photo, the path of its own file without the ending, which may take `room` bytes.

    The path is the photo's, without any folder that only says "images". `split_folders` gives each split a folder.
    """
    by_split = bool(split_folders) and any(row.split for row in rows)

    def stem_choices(number: int, row: DatasetRow) -> list[str]:
        *folders, file = row.name.split("/")
        kept = [
            one for one in folders if caseless(one) not in layouts.PHOTO_WORDS and not (by_split and split_named(one))
        ]
        stem, top = stem_of(row.name), f"{split_folders[row.split or 'train']}/" if by_split else ""
        forms = "/".join((*kept, stem_of(file))), stem, row.name, f"{stem}_{number}"
        return [top + shortened(form, LONGEST_NAME - room) for form in forms]

    forms = [stem_choices(number, row) for number, row in enumerate(rows, 1)]
    wanted = Counter(form for own in forms for form in set(map(caseless, own)))
    return [next((form for form in own if wanted[caseless(form)] == 1), own[-1]) for own in forms]


def shortened(path: str, most: int) -> str:
    """A file name of over `most` bytes is cut, and ends in its checksum so that it differs from its like."""
    folders, slash, name = path.rpartition("/")
    whole = os.fsencode(name)
    if len(whole) <= most:
        return path
    return f"{folders}{slash}{whole[: most - 9].decode(errors='ignore')}-{zlib.crc32(whole):08x}"
