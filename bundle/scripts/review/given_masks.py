"""The masks that --from names, matched to the photos under review. They are only ever read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..datasets.row_matching import match_masks
from ..datasets.rows import DatasetRow, file_of, region_of
from ..errors import DermsegError, UsageError
from ..imaging.arrays import Size
from ..imaging.lesion_list import LesionList, NumberedLesion
from ..imaging.outline import Region
from ..imaging.scales import Scale
from ..predictions.given_scales import scale_for
from ..predictions.measuring import lesions_in
from ..scoring.readers import find_readers
from ..study.case import Case
from ..study.own_files import pixel_digest
from ..study.photo_identity import digest, stamp
from ..wording import counted
from .error_messages import explain

UNUSABLE = "marked it unusable"
RESERVED_SOURCES = ("model", "drawn", "redrawn", "majority")  # words with a meaning of their own in `outline_from`


class Reading(NamedTuple):
    """What one reader made of one photo."""

    reader: int
    lesions: LesionList | None
    fault: str = ""  # why there are none
    scale: Scale | None = None

    @property
    def region(self) -> Region | None:
        return None if self.lesions is None else self.lesions.region

    @property
    def digest(self) -> str:
        """Changes when the reader's answer does."""
        return pixel_digest(self.region) if self.region else self.note

    @property
    def note(self) -> str:
        """The fault in a word or two, for the list of readers."""
        if self.region:
            return ""
        return "unusable" if self.fault == UNUSABLE else "cannot be read"


def letter_of(reader: int) -> str:
    """A to Z, then AA, AB and so on."""
    start = letter_of(reader // 26 - 1) if reader >= 26 else ""
    return start + chr(ord("A") + reader % 26)


class GivenMasks:
    """Finds each photo's masks once, and reads them when they are needed. Safe to share between threads."""

    def __init__(
        self, sources: Sequence[Path], cases: Sequence[Case], include_predicted: bool, label: str | None
    ) -> None:
        # One source is there to be checked, whoever made it. Of several, only what their readers decided counts.
        include_predicted = include_predicted or len(sources) == 1
        found = find_readers(sources, label, include_predicted=include_predicted, lenient=True)
        readings = {photo.row.name: photo.readings for photo in found.photos}
        names = [case.name for case in cases]
        paths = [Path(case.path) for case in cases]
        matched = match_masks([photo.row for photo in found.photos], names, paths)
        # For each photo, each reader's row by the reader's name. None means that she marked the photo unusable.
        self._rows: dict[Case, dict[str, DatasetRow | None]] = {
            case: readings[row.name] if row else {} for case, row in zip(cases, matched.rows, strict=True)
        }
        self.names = found.readers
        self.has_several_readers = len(sources) > 1 or any(len(rows) > 1 for rows in self._rows.values())
        self.notes = [*found.notes, *matched.problems]

        without_mask = [case.name for case in cases if not self._rows[case]]
        if len(without_mask) == len(cases):
            causes = self.notes[:5] or ["A mask needs its photo's name, such as a.png or a_mask.png for a.jpg"]
            places = ", ".join(map(str, sources))
            raise UsageError("\n  ".join([f"found no mask for these photos in {places}", *causes]))
        if without_mask:
            count = counted(len(without_mask), "photo has", "photos have")
            self.notes.append(f"{count} no mask, such as {without_mask[0]}")
        if matched.unmatched:
            count = counted(len(matched.unmatched), "mask is", "masks are")
            self.notes.append(f"{count} for no photo of this review, such as {matched.unmatched[0].name}")

    def source(self, reader: int) -> str:
        """The reader's name as the column `outline_from` gives it."""
        name = self.names[reader]
        return f"{name} (--from)" if name in RESERVED_SOURCES else name

    def stamp(self, case: Case) -> str:
        """Changes when a reader's mask file or scale for this photo does."""
        rows = self._rows[case]
        stamps = [(name, stamp(str(file_of(row.mask))) if row else None) for name, row in rows.items()]
        scales = [row.mm_per_pixel for row in rows.values() if row and row.mm_per_pixel]
        return digest(ascii([*stamps, *scales]).encode())

    def read(self, case: Case, shape: Size) -> list[Reading]:
        rows = self._rows[case]
        return [read_one(reader, rows[name], shape) for reader, name in enumerate(self.names) if name in rows]


def read_one(reader: int, row: DatasetRow | None, shape: Size) -> Reading:
    if row is None:
        return Reading(reader, None, UNUSABLE)
    try:
        lesions = lesions_in(row, region_of(row.mask, shape))
        # They keep their numbers. How they were made, and how sure a model was, belongs to the reader's folder.
        given = tuple(NumberedLesion(lesion.number, lesion.region, "given") for lesion in lesions)
        return Reading(reader, replace(lesions, lesions=given), scale=scale_for(row, None))
    except DermsegError as error:
        # The file's path would give the reader's name away.
        cause = explain(error).rpartition(f"{file_of(row.mask).name}: ")[2]
        return Reading(reader, None, f"has a mask that cannot be used: {cause}")
