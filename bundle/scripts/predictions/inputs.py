"""Which photos a job covers."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..datasets.photos_to_segment import describe_passed_over, find_photos
from ..errors import UsageError
from ..study.photo_identity import place_id


class Input(NamedTuple):
    path: str
    name: str  # relative to the folder that was given
    batch: str | None = None  # the place of that folder
    fault: str = ""  # why it cannot be segmented, where its neighbours show that


def find_inputs(given: Sequence[Path]) -> tuple[list[Input], list[str]]:
    """The photos, each once, and lines that name the pictures passed over in the folders."""
    found: dict[str, Input] = {}
    notes = []
    for path in given:
        if not path.is_dir():
            if not path.exists():
                raise UsageError(f"{path}: no such file or folder")
            found.setdefault(os.path.abspath(path), Input(str(path), path.name))
            continue
        photos, batch = find_photos(path), place_id(str(path))
        notes += describe_passed_over(photos.passed_over)
        for picture in photos.photos:
            whole = os.path.join(path, *picture.folders, picture.name)
            fault = photos.faults.get(picture, "")
            found.setdefault(os.path.abspath(whole), Input(whole, picture.relative, batch, fault))
    if not found:
        raise UsageError(". ".join([f"found no photos in {', '.join(map(str, given))}", *notes]))
    return list(found.values()), notes
