"""A CSV or a MONAI datalist as a dataset."""

import json
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..errors import DermsegError
from ..formats.annotations import read_annotations
from ..storage.ledger import StoredMask, stored_masks
from ..storage.tables import read_table
from . import classes, layouts
from .attaching import makers_of
from .classes import Row, first, interpreted
from .metadata import described, merged
from .names import NameIndex, first_few, key_of, parts_of
from .outputs import is_truth, report_left_out
from .truth import Dataset, MaskSource, Pair, standing_of


def datalist_rows(path: Path) -> list[Row]:
    try:
        sections = json.loads(path.read_bytes())
        if isinstance(sections, list):
            sections = {"training": sections}
        # A datalist's test section often holds bare photos, which cannot be scored.
        return [
            {"split": section} | row
            for section, items in sections.items()
            if section in layouts.SPLITS
            for item in items
            if layouts.SPLITS[section] != "test" or (isinstance(item, dict) and {"label", "mask"} & item.keys())
            for row in item_rows(item)
        ]
    except (ValueError, AttributeError, TypeError) as error:
        raise DermsegError(f'{path}: not a datalist of {{"image": ..., "label": ...}} items ({error})') from None


def item_rows(item: dict[str, object]) -> Iterator[Row]:
    """One row, or one for each annotator if the item has a list of masks."""
    row = {key.lower(): "" if value is None else str(value) for key, value in item.items()}
    key = "mask" if "mask" in item else "label"
    masks = item.get(key)
    yield from (row | {key: str(mask)} for mask in masks) if isinstance(masks, list) else [row]


class ListReader:
    def __init__(self, table: Path, include_predicted: bool) -> None:
        self.table, self.include_predicted = table, include_predicted
        self.left_out: defaultdict[Path, list[StoredMask]] = defaultdict(list)
        self._stored_in = cache(lambda folder: {stored.mask.name: stored for stored in stored_masks(folder)})
        self._drawings_in = cache(self._read_drawings)

    def path(self, cell: str) -> Path:
        """As written, unless only the other encoding of its accents exists: macOS takes them apart."""
        path = self.table.parent / cell.replace("\\", "/")
        if cell.isascii() or os.path.exists(path):
            return path
        forms = (self.table.parent / unicodedata.normalize(form, cell.replace("\\", "/")) for form in ("NFC", "NFD"))
        return next(filter(os.path.exists, forms), path)

    def stored(self, cell: str) -> StoredMask | None:
        found: StoredMask | None = self._stored_in(self.path(cell).parent).get(self.path(cell).name)
        return found

    def counts(self, cell: str) -> bool:
        stored = self.stored(cell)
        if stored and not is_truth(stored, self.include_predicted):
            self.left_out[stored.mask.parent].append(stored)
            return False
        return True

    def _read_drawings(self, path: Path) -> tuple[Sequence[MaskSource], NameIndex]:
        drawings = read_annotations(path) or []
        return drawings, NameIndex(drawing.name for drawing in drawings)

    def source(self, cell: str, image: str) -> MaskSource:
        drawings, index = self._drawings_in(self.path(cell))
        if len(drawings) < 2:
            return drawings[0] if drawings else self.path(cell)
        if len(found := index.find(image, file_name=parts_of(image)[-1])) != 1:
            raise DermsegError(f"{self.path(cell)}: has {len(found)} entries for {image}")
        return drawings[found[0]]

    def pair(self, name: str, image: str, rows: Sequence[Row], mask_columns: Sequence[str]) -> Pair | None:
        """From all the rows of one photo. None if its masks are not truth."""
        entries = [
            (row[column], column if len(mask_columns) > 1 else first(row, classes.ANNOTATOR_COLUMNS) or "")
            for row in rows
            for column in mask_columns
            if row.get(column)
        ]
        if not entries:
            raise DermsegError(f"{self.table}: the entry for {image} needs both an image and a mask")
        if len({self.path(cell) for cell, _ in entries}) < len(entries):
            raise DermsegError(f"{self.table}: lists {image} twice")
        entries = [entry for entry in entries if self.counts(entry[0])]
        if not entries:
            return None
        annotators = tuple(annotator.removeprefix("mask_") for _, annotator in entries)
        if len(entries) > 1 and len(set(filter(None, annotators))) < len(entries):
            annotators = annotators_by_path([cell for cell, _ in entries])
        row: Row = {}
        for other in rows:
            row = merged(row, other, f"{self.table}: gives {image}", "class")
        masks = tuple(self.source(cell, image) for cell, _ in entries)
        stored = self.stored(entries[0][0])
        pair = Pair(
            name, self.path(image), masks[0], masks=masks, annotators=annotators, standing=standing_of(masks[0])
        )
        if stored:
            pair = replace(pair, standing=stored.standing, mm_per_pixel=stored.mm_per_pixel)
        return described(pair, row)


def annotators_by_path(cells: Sequence[str]) -> tuple[str, ...]:
    """By the folders or endings in which one photo's masks differ, or else by their order."""
    makers = [makers_of(parts[:-1], key_of(parts[-1])) for parts in map(parts_of, cells)]
    names = tuple("/".join(maker for maker in own if not all(maker in other for other in makers)) for own in makers)
    is_telling = all(names) and len(set(names)) == len(names)
    return names if is_telling else tuple(f"rater{number}" for number in range(1, len(cells) + 1))


def short_names(images: Sequence[str]) -> list[str]:
    """Names go into tables, so an absolute path keeps only what tells it from its namesakes."""
    names = list(images)
    absolute = [number for number, image in enumerate(images) if os.path.isabs(image)]
    depth = 1
    while absolute and depth < 50:
        for number in absolute:
            names[number] = "/".join(parts_of(images[number])[-depth:])
        uses = Counter(names)
        absolute, depth = [number for number in absolute if uses[names[number]] > 1], depth + 1
    return names


def pair_list(table: Path, include_predicted: bool) -> Dataset:
    rows = datalist_rows(table) if table.suffix.lower() == ".json" else read_table(table, classes.NAME_COLUMNS)
    columns = dict.fromkeys(column for row in rows for column in row)
    name_column = next((column for column in classes.NAME_COLUMNS if column in columns), "image")
    mask_columns = [column for column in columns if classes.ANNOTATORS_MASK_COLUMN.fullmatch(column)]
    mask_columns = mask_columns or [column for column in classes.MASK_COLUMNS if column in columns][:1]
    if rows and not mask_columns:
        return Dataset(problems=[f"{table}: has no column `mask`. If it describes photos, give their folder as DATA"])
    if mask_columns == ["label"]:  # and so not a class
        rows, mask_columns = [{"mask" if c == "label" else c: cell for c, cell in r.items()} for r in rows], ["mask"]

    by_image = defaultdict(list)
    for row in interpreted(table, rows):
        image = row.get(name_column, "").replace("\\", "/")
        by_image[image and os.path.normpath(image).replace(os.sep, "/")].append(row)
    dataset, reader = Dataset(), ListReader(table, include_predicted)
    nameless = by_image.pop("", [])
    problems = [
        f"{table}: the entry for {first(row, mask_columns) or 'a photo'} needs both an image and a mask"
        for row in nameless
    ]
    for name, (image, own) in zip(short_names(list(by_image)), by_image.items(), strict=True):
        try:
            if pair := reader.pair(name, image, own, mask_columns):
                dataset.pairs.append(pair)
        except DermsegError as error:
            problems.append(str(error))
    notes = [note for folder, masks in reader.left_out.items() for note in report_left_out(folder, masks)]
    return Dataset(dataset.pairs, first_few(problems, 50), notes)
