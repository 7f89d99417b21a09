"""Finds each photo's masks in the folders and files that --from names."""

import csv
import gc
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..datasets.row_matching import match_masks
from ..datasets.rows import MaskSource
from ..errors import DermsegError, UsageError, attempting
from ..formats.picture_formats import stem_of
from ..scoring.readers import find_readers
from ..study.stored_masks import is_output_folder

PhotoMasks: TypeAlias = dict[str, MaskSource | None]  # by reader; None: marked unusable


class GivenMasks(NamedTuple):
    readers: list[str]
    masks: list[PhotoMasks]  # for each photo
    notes: list[str]


class Search(NamedTuple):
    sources: Sequence[Path]
    include_predicted: bool
    label: str | None
    names: Sequence[str]  # of the photos
    paths: Sequence[str]


def find_given(search: Search) -> GivenMasks:
    sources, names = search.sources, search.names
    # One source is there to be checked, whoever made it. Of several, only what their readers decided counts.
    predicted = search.include_predicted or len(sources) == 1
    found = find_readers(sources, search.label, include_predicted=predicted, lenient=True)
    readings = {photo.row.name: photo.readings for photo in found.photos}
    matched = match_masks([photo.row for photo in found.photos], names, [Path(path) for path in search.paths])
    masks = [
        {name: one.mask if one else None for name, one in readings[row.name].items()} if row else {}
        for row in matched.rows
    ]
    notes = [*found.notes, *matched.problems]
    if not any(masks):
        causes = notes[:5] or ["A mask needs its photo's name, such as a.png or a_mask.png for a.jpg"]
        raise UsageError("\n  ".join([f"found no mask for these photos in {', '.join(map(str, sources))}", *causes]))
    if lacking := [name for name, own in zip(names, masks, strict=True) if not own]:
        notes.append(f"{len(lacking)} of {len(names)} photos have no mask, such as {lacking[0]}")
    if matched.unmatched:
        notes.append(f"{len(matched.unmatched)} masks are of other photos, such as {matched.unmatched[0].name}")
    return GivenMasks(found.readers, masks, notes)


def send_given(search: Search, line: Connection) -> None:
    """`find_given`, for a process of its own."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server answers Ctrl+C.
    gc.disable()
    with suppress(BrokenPipeError):  # The server was killed.
        line.send(attempting(find_given)(search))


def plain_masks(source: Path) -> Callable[[str], Path | None]:
    """A quick look-up of the mask that is plainly a photo's: its folder's table says so, or it has the photo's name."""
    try:
        if is_output_folder(source):
            with (source / "lesions.csv").open(encoding="utf-8-sig", newline="") as table:
                rows = csv.DictReader(table)
                decided = {row["image"]: row["mask"] for row in rows if row["decision"] in ("accepted", "corrected")}
            return lambda name: source / decided[name] if name in decided else None
        files = set(os.listdir(source))
    except (OSError, ValueError, KeyError, csv.Error, DermsegError):  # The full search deals with it, or explains it.
        return lambda _: None

    def look_up(name: str) -> Path | None:
        found = files.intersection(f"{stem_of(name)}{ending}.png" for ending in ("", "_mask", "_segmentation"))
        return source / found.pop() if len(found) == 1 and "/" not in name else None

    return look_up
