"""Finds what several readers made of the same photos."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..datasets.find_dataset import find_masks
from ..datasets.photo_names import first_few, some
from ..datasets.row_matching import match_masks
from ..datasets.rows import DatasetRow
from ..errors import DermsegError, UsageError
from ..formats.annotations import Drawing
from ..imaging.arrays import Mask, Size
from .score_tables import reading_order


class ReadPhoto(NamedTuple):
    row: DatasetRow  # the photo's name, file, patient and table cells
    readings: dict[str, DatasetRow | None]  # by reader: a row with that reader's mask alone, or None for "unusable"

    def masks(self, photo_shape: Size | None) -> dict[str, Mask]:
        """A mask must have its photo's shape only if its own source leads to that photo."""
        rows = {reader: row for reader, row in self.readings.items() if row}
        unsized = [reader for reader, row in rows.items() if isinstance(row.mask, Drawing) and not row.mask.shape]
        masks = {
            reader: row.read_mask(photo_shape if row.image else None)
            for reader, row in rows.items()
            if reader not in unsized
        }
        shapes = {reader: (len(mask), len(mask.T)) for reader, mask in masks.items()}
        if len(set(shapes.values())) > 1:
            sizes = ", ".join(f"{reader} has {width} x {height}" for reader, (height, width) in shapes.items())
            raise DermsegError(f"{self.row.name}: the readers' masks differ in size ({sizes})")
        shape = next(iter(shapes.values()), photo_shape)  # YOLO's files do not state their size.
        return {reader: row.read_mask(shape) if reader in unsized else masks[reader] for reader, row in rows.items()}


class ReaderStudy(NamedTuple):
    readers: list[str]
    photos: list[ReadPhoto]  # Each has one reading or more.
    notes: list[str]


def source_names(sources: Sequence[Path]) -> list[str]:
    """The name of each folder or file. For A/masks and B/masks, that is A and B."""
    paths = [source.resolve() for source in sources]
    if twice := next((path for path, count in Counter(paths).items() if count > 1), None):
        raise UsageError(f"{twice} is given twice; give each reader's masks once")
    parts = [(*path.parts[:-1], path.stem if path.is_file() else path.name)[::-1] for path in paths]
    for level in zip(*parts, strict=False):
        if len(set(level)) == len(paths):
            return list(level)
    return [f"{own[0]} ({number})" for number, own in enumerate(parts, 1)]


def joined(rows: Sequence[DatasetRow]) -> DatasetRow:
    """One row with all that any source says about the photo."""
    first, *others = sorted(rows, key=lambda row: (row.image is None, row.name_is_guess))
    for other in others:
        if other.columns or other.group or other.split:
            facts = {fact: getattr(first, fact) or getattr(other, fact) for fact in ("group", "split", "diagnosis")}
            first = replace(first, **facts, columns={**other.columns, **first.columns})
    return first


def content_of(row: DatasetRow) -> tuple[str, int | None] | None:
    """What an output folder knows the row's photo by."""
    origin = row.stored[0].entry.origin if row.stored[0] else None
    return (origin.content, origin.checksum) if origin and origin.content else None


def places_by_content(lines: Sequence[Sequence[DatasetRow | None]]) -> dict[Hashable, int]:
    """Copies of one photo are left to their names."""
    places = defaultdict(set)
    for at, line in enumerate(lines):
        for content in filter(None, map(content_of, filter(None, line))):
            places[content].add(at)
    return {content: own.pop() for content, own in places.items() if len(own) == 1}


def side_by_side(sides: Sequence[Sequence[DatasetRow]]) -> list[tuple[DatasetRow | None, ...]]:
    """For each photo that any side has, the row of each side. A photo's content counts before its name."""
    lines: list[tuple[DatasetRow | None, ...]] = [(row,) for row in sides[0]]
    for count, rows in enumerate(sides[1:], 1):
        firsts = [next(filter(None, line)) for line in lines]
        matched = match_masks(rows, [row.name for row in firsts], [row.image for row in firsts])
        if matched.problems:
            raise DermsegError("\n  ".join(matched.problems))
        known, own = places_by_content(lines), places_by_content([[row] for row in rows])
        same = {known[content]: rows[at] for content, at in own.items() if content in known}
        taken = set(map(id, same.values()))
        found = [same.get(at) or (None if id(row) in taken else row) for at, row in enumerate(matched.rows)]
        taken.update(map(id, found))
        lines = [(*line, row) for line, row in zip(lines, found, strict=True)]
        lines += [(*[None] * count, row) for row in rows if id(row) not in taken]
    return lines


def find_readers(
    sources: Sequence[Path],
    label: str | None = None,
    photos: Path | None = None,
    include_predicted: bool = False,
    lenient: bool = False,
) -> ReaderStudy:
    """Each source is one reader's masks, or a dataset with several annotators. `lenient` makes its errors notes."""
    notes: list[str] = []
    readers: list[str] = []
    sides: list[dict[str, ReadPhoto]] = []
    for source, name in zip(sources, source_names(sources), strict=True):
        dataset = find_masks(source, include_predicted, label, photos)
        if dataset.problems and not (lenient and dataset.rows):
            raise DermsegError("\n  ".join(first_few(dataset.problems)))
        notes += [note for note in dataset.notes if not note.endswith("marked unusable")]  # That answer is kept.
        notes += [*dataset.warnings, *dataset.problems]
        annotators = {annotator for row in (*dataset.rows, *dataset.unusable) for annotator in row.annotators}
        prefix = f"{name}/" if len(sources) > 1 else ""
        names = {one: prefix + one if one and len(annotators) > 1 else name for one in annotators}
        readers += sorted(names.values(), key=reading_order)
        side: dict[str, ReadPhoto] = {}
        for is_usable, rows in ((True, dataset.rows), (False, dataset.unusable)):
            for row in rows:
                readings = side.setdefault(row.name, ReadPhoto(row, {})).readings
                for at, annotator in enumerate(row.annotators):
                    readings[names[annotator]] = (row.by(at) if len(row.masks) > 1 else row) if is_usable else None
        sides.append(side)

    found, differing = [], []
    for rows_of_photo in side_by_side([[photo.row for photo in side.values()] for side in sides]):
        parts = [side[row.name] for side, row in zip(sides, rows_of_photo, strict=True) if row]
        own = {reader: reading for part in parts for reader, reading in part.readings.items()}
        readings = {reader: own[reader] for reader in readers if reader in own}
        found.append(ReadPhoto(joined([part.row for part in parts]), readings))
        if len({content_of(part.row) for part in parts} - {None}) > 1:
            differing.append(found[-1].row.name)
    if twice := [name for name, count in Counter(photo.row.name for photo in found).items() if count > 1]:
        raise DermsegError(f"the readers have different photos under one name: {some(twice)}. Rename them")
    if differing:
        notes.append(
            f"Check that the readers saw the same photos. {len(differing)} have the same name, "
            f"but are not the same file: {some(differing)}"
        )
    return ReaderStudy(readers, sorted(found, key=lambda photo: photo.row.name), notes)


def shared_photos(study: ReaderStudy) -> list[ReadPhoto]:
    """Those that two or more readers decided. Adds notes on the others, and on masks that may flatter the agreement."""
    if len(study.readers) < 2:
        raise UsageError(
            "found the masks of only one reader. Give each reader's folder, as in `dermseg agree masks/A masks/B`, "
            "or one dataset with its photos and several annotators"
        )
    alone, shared = defaultdict(list), []
    for photo in study.photos:
        if len(photo.readings) > 1:
            shared.append(photo)
        else:
            alone[next(iter(photo.readings))].append(photo.row.name)
    if not any(sum(map(bool, photo.readings.values())) > 1 for photo in shared):
        examples = "".join(f"\n  {reader} has {some(names, 2)}" for reader, names in alone.items())
        cause = "no photo has a mask from two readers. Each reader's masks must be named after the same photos"
        raise DermsegError("\n  ".join([cause + examples, *study.notes]))
    if names := [name for own in alone.values() for name in own]:
        counts = ", ".join(f"{reader}: {len(alone[reader])}" for reader in study.readers if reader in alone)
        study.notes.append(f"Left out {len(names)} photos that only one reader decided ({counts}): {some(names, 3)}")
    standings = (reading.standing for photo in shared for reading in photo.readings.values() if reading)
    if accepted := Counter(standings)["accepted"]:
        study.notes.append(
            f"{accepted} masks are outlines that the reader was shown and accepted unchanged. Readers who start from "
            "the same outline agree more than readers who work with `dermseg review --blind`"
        )
    return shared
