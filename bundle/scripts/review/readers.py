"""The masks that --from names, matched to the photos under review. They are only ever read."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..datasets.matching import match_rows
from ..datasets.truth import Truth, file_of, region_of
from ..errors import DermsegError, UsageError
from ..imaging.arrays import Size
from ..imaging.outline import Region
from ..scoring.readers import find_readers
from ..study.entries import Case
from ..study.origins import digest, stamp
from .faults import explain

UNUSABLE = "marked it unusable"


class Reading(NamedTuple):
    """What one reader made of one photo."""

    reader: int
    region: Region | None
    fault: str = ""  # why there is no region

    @property
    def note(self) -> str:
        return "" if self.region else "unusable" if self.fault == UNUSABLE else "cannot be read"


def letter_of(reader: int) -> str:
    """A to Z, then AA, AB and so on."""
    return (letter_of(reader // 26 - 1) if reader >= 26 else "") + chr(ord("A") + reader % 26)


class Readers:
    def __init__(self, sources: Sequence[Path], include_predicted: bool, label: str | None) -> None:
        # One source is there to be checked, whoever made it. Of several, only what their readers decided counts.
        include_predicted |= len(sources) == 1
        found = find_readers(sources, label, include_predicted=include_predicted, lenient=True)
        self.names, self.notes, self._photos, self._sources = found.readers, found.notes, found.photos, sources
        self.are_several = len(sources) > 1 or any(len(photo.readings) > 1 for photo in found.photos)
        self._readings: dict[Case, dict[str, Truth | None]] = {}  # None: marked unusable

    def source(self, reader: int) -> str:
        """The reader's name for `outline_from`, where some words have a meaning of their own."""
        name = self.names[reader]
        return f"{name} (--from)" if name in ("model", "drawn", "redrawn", "majority") else name

    def match(self, cases: Sequence[Case]) -> None:
        by_name = {photo.row.name: photo for photo in self._photos}
        rows = [photo.row for photo in self._photos]
        matched = match_rows(rows, [case.name for case in cases], [Path(case.path) for case in cases])
        self._readings = {
            case: by_name[row.name].readings for case, row in zip(cases, matched.rows, strict=True) if row
        }
        self.notes += matched.problems
        if not self._readings:
            advice = "A mask needs its photo's name, such as a.png or a_mask.png for a.jpg"
            given = ", ".join(map(str, self._sources))
            raise UsageError("\n  ".join([f"found no mask for these photos in {given}", *(self.notes[:5] or [advice])]))
        if lacking := [case.name for case in cases if case not in self._readings]:
            self.notes.append(f"{len(lacking)} of {len(cases)} photos have no mask, such as {lacking[0]}")
        if matched.unmatched:
            self.notes.append(
                f"{len(matched.unmatched)} masks are of other photos, such as {matched.unmatched[0].name}"
            )

    def stamp(self, case: Case) -> str:
        """Changes when a reader's mask of this photo does."""
        readings = self._readings.get(case, {}).items()
        return digest(ascii([(name, row and stamp(str(file_of(row.mask)))) for name, row in readings]).encode())

    def read(self, case: Case, shape: Size) -> list[Reading]:
        def reading(reader: int, row: Truth | None) -> Reading:
            if row is None:
                return Reading(reader, None, UNUSABLE)
            try:
                return Reading(reader, region_of(row.mask, shape))
            except DermsegError as error:
                # The file's path would give the reader's name away.
                cause = explain(error, str(file_of(row.mask))).rpartition(f"{file_of(row.mask).name}: ")[2]
                return Reading(reader, None, f"has a mask that cannot be used: {cause}")

        given = self._readings.get(case, {})
        return [reading(reader, given[name]) for reader, name in enumerate(self.names) if name in given]
