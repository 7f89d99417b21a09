"""Finds what several readers made of the same photos."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..datasets.columns import Headings
from ..datasets.find_dataset import find_masks
from ..datasets.photo_names import first_few, some
from ..datasets.row_matching import match_masks
from ..datasets.rows import Dataset, DatasetRow
from ..errors import DermsegError, UsageError
from ..imaging.arrays import Mask, Size
from ..wording import counted
from .mask_folders import states_its_size
from .metrics import size_of
from .score_tables import reading_order


class ReadPhoto(NamedTuple):
    row: DatasetRow  # the photo's name, file, patient and table cells
    readings: dict[str, DatasetRow | None]  # by reader: a row with that reader's mask alone, or None for "unusable"

    def masks(self, photo_shape: Size | None) -> dict[str, Mask]:
        """By reader. A mask must have the photo's shape only if it came with that photo, and not with --photos."""
        rows = {reader: row for reader, row in self.readings.items() if row}
        masks = {}
        for reader, row in rows.items():
            if states_its_size(row):
                masks[reader] = row.read_mask(photo_shape if row.image else None)
        shapes = {reader: size_of(mask) for reader, mask in masks.items()}
        if len(set(shapes.values())) > 1:
            sizes = ", ".join(f"{reader} has {width} x {height}" for reader, (height, width) in shapes.items())
            raise DermsegError(f"{self.row.name}: the readers' masks differ in size ({sizes})")
        shape = next(iter(shapes.values()), photo_shape)
        return {reader: masks[reader] if reader in masks else row.read_mask(shape) for reader, row in rows.items()}


class ReaderStudy(NamedTuple):
    readers: list[str]
    photos: list[ReadPhoto]  # Each has one reading or more.
    notes: list[str]


def source_names(sources: Sequence[Path]) -> list[str]:
    """The name of each folder or file. For A/masks and B/masks, that is A and B."""
    paths = [source.resolve() for source in sources]
    for path, count in Counter(paths).items():
        if count > 1:
            raise UsageError(f"{path} is given twice; give each reader's masks once")
    parts = []  # of each path, from its own name upwards
    for path in paths:
        own_name = path.stem if path.is_file() else path.name
        parts.append([own_name, *reversed(path.parts[:-1])])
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
    """The digest of the photo's content, if the row comes from an output folder."""
    origin = row.stored[0].origin if row.stored[0] else None
    return (origin.content, origin.checksum) if origin and origin.content else None


def places_by_content(photos: Sequence[Sequence[DatasetRow | None]]) -> dict[Hashable, int]:
    """Which of the photos has each content. A content that several photos have is left out, so their names decide."""
    places = defaultdict(set)
    for at, rows in enumerate(photos):
        for row in rows:
            if row and content_of(row):
                places[content_of(row)].add(at)
    return {content: own.pop() for content, own in places.items() if len(own) == 1}


def rows_for_photos(
    photos: Sequence[Sequence[DatasetRow | None]], rows: Sequence[DatasetRow]
) -> list[DatasetRow | None]:
    """For each of the photos that earlier sources gave, its row among the next source's. Content counts before name."""
    firsts = [next(filter(None, earlier_rows)) for earlier_rows in photos]
    by_name = match_masks(rows, [row.name for row in firsts], [row.image for row in firsts])
    if by_name.problems:
        raise DermsegError("\n  ".join(by_name.problems))
    known = places_by_content(photos)
    own = places_by_content([[row] for row in rows])
    by_content = {known[content]: rows[at] for content, at in own.items() if content in known}
    taken = {id(row) for row in by_content.values()}
    found = []
    for at, namesake in enumerate(by_name.rows):
        free_namesake = None if id(namesake) in taken else namesake
        found.append(by_content.get(at, free_namesake))
    return found


def side_by_side(sources: Sequence[Sequence[DatasetRow]]) -> list[tuple[DatasetRow | None, ...]]:
    """For each photo that any source has, the row of each source."""
    photos: list[tuple[DatasetRow | None, ...]] = [(row,) for row in sources[0]]
    for earlier_sources, rows in enumerate(sources[1:], 1):
        found = rows_for_photos(photos, rows)
        photos = [(*earlier_rows, row) for earlier_rows, row in zip(photos, found, strict=True)]
        taken = {id(row) for row in found}
        gaps = [None] * earlier_sources
        photos += [(*gaps, row) for row in rows if id(row) not in taken]
    return photos


def reader_names(dataset: Dataset, source_name: str, is_only_source: bool) -> dict[str, str]:
    """The reader's name for each annotator of a source. A source with one annotator gives that reader its own name."""
    annotators = {annotator for row in (*dataset.rows, *dataset.unusable) for annotator in row.annotators}
    if len(annotators) == 1:
        return dict.fromkeys(annotators, source_name)
    prefix = "" if is_only_source else f"{source_name}/"
    return {annotator: prefix + annotator if annotator else source_name for annotator in annotators}


def photos_in(dataset: Dataset, readers: Mapping[str, str]) -> dict[str, ReadPhoto]:
    """By the photo's name. `readers` are by annotator."""
    photos: dict[str, ReadPhoto] = {}
    for row in dataset.rows:
        photo = photos.setdefault(row.name, ReadPhoto(row, {}))
        for at, annotator in enumerate(row.annotators):
            photo.readings[readers[annotator]] = row.by(at) if len(row.masks) > 1 else row
    for row in dataset.unusable:
        photo = photos.setdefault(row.name, ReadPhoto(row, {}))
        for annotator in row.annotators:
            photo.readings[readers[annotator]] = None
    return photos


def find_readers(
    sources: Sequence[Path],
    label: str | None = None,
    photos: Path | None = None,
    include_predicted: bool = False,
    lenient: bool = False,
    headings: Headings | None = None,
) -> ReaderStudy:
    """Each source is one reader's masks, or a dataset with several annotators. `lenient` makes its errors notes."""
    notes: list[str] = []
    readers: list[str] = []
    by_source: list[dict[str, ReadPhoto]] = []
    for source, name in zip(sources, source_names(sources), strict=True):
        dataset = find_masks(source, include_predicted, label, photos, headings=headings)
        if dataset.problems and not (lenient and dataset.rows):
            raise DermsegError("\n  ".join(first_few(dataset.problems)))
        # "Unusable" is an answer that is counted here, so those photos are not left out.
        notes += [note for note in dataset.notes if not note.endswith("marked unusable")]
        notes += [*dataset.warnings, *dataset.problems]
        names = reader_names(dataset, name, len(sources) == 1)
        readers += sorted(names.values(), key=reading_order)
        by_source.append(photos_in(dataset, names))

    found = []
    differing = []
    for rows in side_by_side([[photo.row for photo in own.values()] for own in by_source]):
        parts = [own[row.name] for own, row in zip(by_source, rows, strict=True) if row]
        unordered = {reader: reading for part in parts for reader, reading in part.readings.items()}
        readings = {reader: unordered[reader] for reader in readers if reader in unordered}
        photo = ReadPhoto(joined([part.row for part in parts]), readings)
        found.append(photo)
        contents = {content_of(part.row) for part in parts} - {None}
        if len(contents) > 1:
            differing.append(photo.row.name)
    twice = [name for name, count in Counter(photo.row.name for photo in found).items() if count > 1]
    if twice:
        raise DermsegError(f"the readers have different photos under one name: {some(twice)}. Rename them")
    if differing:
        notes.append(
            "Check that the readers saw the same photos. These have the same name, "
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
    alone = defaultdict(list)  # by reader, the photos that nobody else decided
    shared = []
    for photo in study.photos:
        if len(photo.readings) > 1:
            shared.append(photo)
        else:
            alone[next(iter(photo.readings))].append(photo.row.name)
    if not any(sum(map(bool, photo.readings.values())) > 1 for photo in shared):
        examples = "".join(f"\n  {reader} has {some(names, 2)}" for reader, names in alone.items())
        cause = "no photo has a mask from two readers. Each reader's masks must be named after the same photos"
        raise DermsegError("\n  ".join([cause + examples, *study.notes]))
    names = [name for own in alone.values() for name in own]
    if names:
        counts = ", ".join(f"{reader}: {len(alone[reader])}" for reader in study.readers if reader in alone)
        left_out = counted(len(names), "photo")
        study.notes.append(f"Left out {left_out} that only one reader decided ({counts}): {some(names, 3)}")
    readings = [reading for photo in shared for reading in photo.readings.values() if reading]
    accepted = sum(reading.standing == "accepted" for reading in readings)
    if accepted:
        study.notes.append(
            f"Readers were shown {counted(accepted, 'outline')} that they accepted unchanged. Readers who start from "
            "the same outline agree more than readers who work with `dermseg review --blind`"
        )
    return shared
