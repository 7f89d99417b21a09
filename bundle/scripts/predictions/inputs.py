"""Which photos a job covers."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..datasets.listing import list_pictures, photo_key
from ..errors import UsageError
from ..storage.origins import place_id


class Input(NamedTuple):
    path: str
    name: str  # relative to the folder that was given
    batch: str | None = None  # the place of that folder
    fault: str = ""  # why it cannot be segmented, where its neighbours show that


def find_inputs(given: Sequence[Path]) -> tuple[list[Input], list[str]]:
    """The photos, each once, and lines that name the pictures passed over in the folders."""
    found: dict[str, Input] = {}
    skipped = 0
    for path in given:
        if not path.is_dir():
            if not path.exists():
                raise UsageError(f"{path}: no such file or folder")
            found.setdefault(os.path.abspath(path), Input(str(path), path.name))
            continue
        pictures, batch = list_pictures(path), place_id(str(path))
        photos = {picture.key for picture in pictures if not picture.is_mask}
        for picture in pictures:
            if picture.is_mask and (picture.key in photos or photo_key(picture.name).endswith("_segmentation")):
                skipped += 1
            else:
                whole = os.path.join(path, *picture.folders, picture.name)
                found.setdefault(os.path.abspath(whole), Input(whole, picture.relative, batch))
    if not found:
        raise UsageError(f"found no photos in {', '.join(map(str, given))}")
    return list(found.values()), [f"{skipped} masks among the photos were passed over"] if skipped else []
