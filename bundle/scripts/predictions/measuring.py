"""The table, overlays and crops of masks that exist already: a dataset's, a file of polygons', an output folder's."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..datasets.fit import refuse_inverted
from ..datasets.pairs import Pair, find_dataset
from ..datasets.truth import MaskSource, read_source
from ..errors import DermsegError
from ..formats.photos import read_photo
from ..imaging.outline import Region
from ..inference.lesion import Lesion
from ..parallel import in_order, with_progress
from ..storage.journal import checksum_of, read_entries
from ..storage.ledger import State, read_histories, state_of
from ..storage.origins import content_id
from ..storage.results import ResultFolder, result_folder
from ..storage.tables import table_bytes
from .naming import unique_stems
from .outputs import Extras, Row, pictures_of, rows_of
from .scales import millimetres
from .table import Listing, columns

TABLE = "lesions.csv"
# What a mask's own output folder knows of it, and measuring cannot tell.
STANDING = ("status", "reason", "confidence", "model", "decision", "reviewer", "decided_at")


class Task(NamedTuple):
    pair: Pair
    mask: MaskSource
    annotator: str
    stem: str
    mm_per_pixel: float | None
    standing: Row


class Outcome(NamedTuple):
    rows: list[Row]
    errors: list[str]
    notes: list[str]


def states_in(folder: Path) -> dict[Path, State]:
    states = (state_of(folder, history) for history in read_histories(folder).values())
    return {folder / state.record.mask: state for state in states if state and state.record.mask}


def tasks_of(pairs: Sequence[Pair], scales: Sequence[float | None]) -> Iterator[Task]:
    stored = cache(states_in)
    for pair, stem, scale in zip(pairs, unique_stems([str(pair.image) for pair in pairs]), scales, strict=True):
        for mask, annotator in zip(pair.masks, pair.annotators, strict=True):
            state = stored(mask.parent).get(mask) if pair.standing and isinstance(mask, Path) else None
            row = Listing(pair.name, state).rows()[0] if state else {}
            standing = {key: row[key] for key in (["decision"] if state and state.edited else STANDING) if key in row}
            ending = "_" + re.sub(r"\W+", "_", annotator) if len(pair.masks) > 1 else ""
            # As in `predict`, a scale that a person measured on the photo comes before the call's.
            own_scale = pair.mm_per_pixel if scale is None or (state and state.record.by_ruler) else scale
            yield Task(pair, mask, annotator, stem + ending, own_scale, standing)


class PictureShelf:
    """Keeps the pictures of an earlier call for as long as they show the same photo and mask."""

    def __init__(self, folder: ResultFolder) -> None:
        self.folder = folder
        self._earlier: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by stem, then by file: what it shows
        for entry in read_entries(folder.journal.path) if folder.earlier else ():
            if "measured" in entry:
                self._earlier[entry["measured"]] |= dict.fromkeys(entry["pictures"], entry["shows"])

    def put(self, task: Task, region: Region, pictures: dict[str, bytes]) -> None:
        earlier = self._earlier.get(task.stem, {})
        if not pictures and not earlier:
            return
        shows = f"{content_id(str(task.pair.image))} {region.top} {region.left} {checksum_of(region.patch.tobytes())}"
        self.folder.journal.remove(name for name in earlier if earlier[name] != shows and name not in pictures)
        if pictures:
            self.folder.write(pictures)
            self.folder.journal.note({}, {"measured": task.stem, "pictures": list(pictures), "shows": shows})


def without_folders(message: str, folders: Sequence[Path]) -> str:
    """The table may be passed on, so it names no folder above the photos or the masks."""
    for folder in sorted({str(folder) for folder in folders if folder.parts}, key=len, reverse=True):
        message = message.replace(f"{folder}{os.sep}", "")
    return message


def measure(data: Path, output: Path, extras: Extras, scale: float | Path | None, threads: int | None) -> Outcome:
    """A photo that fails gets a row that says why, and stops no other."""
    dataset = find_dataset(data, include_predicted=True)
    if not dataset.pairs:
        raise DermsegError("\n  ".join(dataset.problems))
    notes = list(dataset.notes)
    tasks = list(tasks_of(dataset.pairs, millimetres(scale, [pair.name for pair in dataset.pairs], notes)))
    root = data if data.is_dir() else data.parent

    def shown(mask: MaskSource) -> str | None:
        if isinstance(mask, Path):
            return mask.relative_to(root).as_posix() if mask.is_relative_to(root) else mask.name
        return None if data.is_dir() else data.name

    def work(task: Task) -> tuple[list[Row], str]:
        whose = {"image": task.pair.name, "mask": shown(task.mask), "annotator": task.annotator}
        rows: list[Row] = [{}]
        try:
            photo = read_photo(task.pair.image)
            mask = read_source(task.mask, photo.shape, strict=not task.pair.is_vouched_for)
            refuse_inverted(replace(task.pair, masks=(task.mask,)), [mask])
            lesion = Lesion.from_region(photo, Region.of(mask))
            del mask  # It is as large as the photo.
            rows = [row | task.standing for row in rows_of(lesion, extras, task.mm_per_pixel)]
            shelf.put(task, lesion.region, pictures_of(lesion, task.pair.image, task.stem, extras))
            failure, message = {}, ""
        except DermsegError as error:
            files = [path for path in (task.pair.image, task.mask) if isinstance(path, Path)]
            message, cause = str(error), without_folders(str(error), [root, output, *(file.parent for file in files)])
            failure = {"status": "error", "error": cause, "reason": cause}
        return [row | whose | failure | {"lesion": number} for number, row in enumerate(rows, 1)], message

    with result_folder(output, "-measures", [TABLE]) as folder:
        shelf, rows, errors = PictureShelf(folder), [], list(dataset.problems)
        for found, message in with_progress(in_order(work, tasks, threads), len(tasks), "measuring"):
            rows += found
            errors += [message] if message else []
        annotator = ["annotator"] if any(task.annotator for task in tasks) else []
        folder.write({TABLE: table_bytes([*columns(costly=True), *annotator], rows)})
    return Outcome(rows, errors, notes)
