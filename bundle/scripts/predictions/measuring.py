"""The table, overlays and crops of masks that exist already: in a dataset, a file of polygons or an output folder."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..datasets.mask_checks import MaskChecks
from ..datasets.rows import DatasetRow, Pair, file_of
from ..errors import DermsegError
from ..formats.photos import read_photo
from ..imaging.lesion_list import LesionList
from ..imaging.mask_windows import pieces_of
from ..imaging.outline import Region
from ..imaging.scales import Scale
from ..inference.photo_outline import Outline
from ..inference.photo_outputs import Extras, Row, pictures_of, rows_of, ruler_scale
from ..parallel import in_order, with_progress
from ..study.case import Case
from ..study.lesion_table import DECIDED
from ..study.own_files import OwnFiles, pixel_digest
from ..study.photo_identity import content_id
from .given_scales import scale_for
from .output_names import unique_stems

MEASURES_ONLY = Extras(measure=True)
FROM_THE_RECORD = {"status", "confidence", "model", "review_seconds", "review_clicks", *DECIDED} - {"lesion"}


class PictureShelf:
    """Keeps the pictures of an earlier call for as long as they show the same photo and mask."""

    def __init__(self, files: OwnFiles) -> None:
        self.files = files
        self._shown: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by stem, then by file: what it shows
        for line in files.facts():
            if "measured" in line:
                self._shown[line["measured"]] |= dict.fromkeys(line["pictures"], line["shows"])

    def put(self, stem: str, photo: Path, region: Region, scale: Scale | None, pictures: dict[str, bytes]) -> None:
        earlier = self._shown.get(stem, {})
        if not pictures and not earlier:
            return
        shows = f"{content_id(str(photo))} {pixel_digest(region)} {scale and scale.mm_per_pixel}"
        self.files.remove(name for name in earlier if earlier[name] != shows and name not in pictures)
        if pictures:
            self.files.write(pictures)
            self.files.note({"measured": stem, "pictures": list(pictures), "shows": shows})
            self._shown[stem] |= dict.fromkeys(pictures, shows)

    def keep_only(self, stems: Collection[str]) -> None:
        """Removes the pictures of all other photos, and their names. One may be the old name of a renamed photo."""
        for stem in self._shown.keys() - set(stems):
            self.withdraw(stem)
        self.files.forget_missing()

    def withdraw(self, stem: str) -> None:
        self.files.remove(self._shown.get(stem, ()))


class Subject(NamedTuple):
    """One photo, with a row and a stem for each of its annotators."""

    pair: Pair
    stem: str
    given_scale: float | None

    def by_annotator(self) -> list[tuple[Pair, str]]:
        endings = ["_" + re.sub(r"\W+", "_", name) if self.pair.masks[1:] else "" for name in self.pair.annotators]
        return [(self.pair.by(at), self.stem + ending) for at, ending in enumerate(endings)]


@dataclass
class Measurer:
    root: Path
    extras: Extras
    ruler_mm: float | None
    shelf: PictureShelf | None
    checks: MaskChecks = field(default_factory=MaskChecks)

    def __call__(self, subject: Subject) -> list[list[Row]] | str:
        """The rows of each annotator's mask, or why there are none."""
        try:
            photo = read_photo(subject.pair.image, convert=False)
            regions = [Region.of(mask) for mask in self.checks.read(subject.pair, photo)]
            lesion = Outline.on_whole_photo(photo, regions[0])
            ruler = ruler_scale(lesion, self.ruler_mm) if self.ruler_mm else None
            scale = scale_for(subject.pair, subject.given_scale, photo.spacing, ruler)
            return [
                self.measured(row, lesion.with_lesions(lesions_in(row, region)), stem, scale)
                for (row, stem), region in zip(subject.by_annotator(), regions, strict=True)
            ]
        except DermsegError as error:
            return str(error)

    def measured(self, row: Pair, lesion: Outline, stem: str, scale: Scale | None) -> list[Row]:
        rows = rows_of(lesion, self.extras, scale)
        if self.shelf:
            pictures = pictures_of(lesion, row.image, stem, self.extras, scale)
            self.shelf.put(stem, row.image, lesion.region, scale, pictures)
        stored = row.stored[0]
        if stored:
            rows = with_stored_facts(rows, stored.case, scale)
        else:
            rows[0]["specks"] = len(pieces_of(lesion.lesions.specks))
        return [one | self.names_of(row) for one in rows]

    def names_of(self, row: Pair) -> Row:
        mask = file_of(row.mask)
        shown = mask.relative_to(self.root).as_posix() if mask.is_relative_to(self.root) else mask.name
        return {"image": row.name, "mask": shown, "annotator": row.annotators[0]}

    def failed(self, subject: Subject, message: str) -> list[list[Row]]:
        """The table may be passed on, so it names no folder above the photos or the masks."""
        folders = {self.root, *(file.parent for file in (subject.pair.image, *map(file_of, subject.pair.masks)))}
        if self.shelf:
            folders.add(self.shelf.files.path)
            for _, stem in subject.by_annotator():
                self.shelf.withdraw(stem)
        for folder in sorted({str(folder) for folder in folders if folder.parts}, key=len, reverse=True):
            message = message.replace(f"{folder}:", f"{Path(folder).name}:").replace(f"{folder}{os.sep}", "")
        failure = {"status": "error", "error": message, "reason": message, "lesion": 1}
        return [[self.names_of(row) | failure] for row, _ in subject.by_annotator()]


def lesions_in(row: DatasetRow, mask: Region) -> LesionList:
    """An output folder has its lesions stored. Any other mask comes in here, and its specks are sorted out."""
    stored = row.stored[0] if len(row.masks) == 1 else None
    return stored.lesions(mask) if stored else LesionList.from_mask(mask, "given")


def with_stored_facts(rows: list[Row], case: Case, scale: Scale | None) -> list[Row]:
    """Adds what the masks' own output folder knows, and measuring cannot tell."""
    stored = {row["lesion"]: row for row in case.plain_rows()}
    first = next(iter(stored.values()))
    # The record does not know a mask that was edited since dermseg last ran in its folder.
    known = {"decision"} if case.mask_state == "edited" else FROM_THE_RECORD
    scale_facts = case.scale_facts() if scale == case.scale else {}
    if not rows[0]["area"]:
        rows = [rows[0] | {"lesion": first["lesion"]}]
    return [
        row | scale_facts | {name: value for name, value in stored.get(row["lesion"], first).items() if name in known}
        for row in rows
    ]


def measure_pairs(
    pairs: Sequence[Pair],
    given: Sequence[float | None],
    ruler_mm: float | None,
    root: Path,
    threads: int | None,
    extras: Extras = MEASURES_ONLY,
    files: OwnFiles | None = None,
) -> tuple[list[list[list[Row]]], list[str]]:
    """For each photo and each of its annotators, the rows of the lesions; and the errors. `files` takes the pictures.

    A photo that fails gets a row that says why, and stops no other.
    """
    measurer = Measurer(root, extras, ruler_mm, PictureShelf(files) if files else None)
    subjects = list(map(Subject, pairs, unique_stems([str(pair.image) for pair in pairs]), given))
    results = list(with_progress(in_order(measurer, subjects, threads), len(subjects), "measuring"))
    wrong = measurer.checks.wrong()
    results = [wrong.get(pair.name, result) for pair, result in zip(pairs, results, strict=True)]
    rows = [
        measurer.failed(subject, result) if isinstance(result, str) else result
        for subject, result in zip(subjects, results, strict=True)
    ]
    if measurer.shelf:
        measurer.shelf.keep_only([stem for subject in subjects for _, stem in subject.by_annotator()])
    return rows, list(dict.fromkeys(result for result in results if isinstance(result, str)))
