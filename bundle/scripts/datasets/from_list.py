"""Reads a CSV list or a MONAI datalist of photos and masks, and writes any dataset as such a list."""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import DermsegError
from ..formats.annotations import Drawing, read_annotations
from ..formats.picture_formats import stem_of
from ..storage.csv_files import read_table, table_bytes
from ..study.own_files import has_record
from ..study.photo_identity import Origin, Trails
from ..study.stored_masks import StoredMask, stored_masks
from . import columns, layouts
from .annotators import numbered
from .candidates import FoundFiles, FoundMask, annotator_hints_in
from .columns import Cells, Headings, first, with_class_and_split
from .layouts import SPLITS
from .photo_names import NameIndex, first_few, key_of, parts_of
from .rows import Dataset, MaskSource, Painted, file_of, picture_source
from .tables import user_columns


def datalist_rows(path: Path) -> list[Cells]:
    try:
        sections = json.loads(path.read_bytes())
        if isinstance(sections, list):
            sections = {"training": sections}
        splits = {section: items for section, items in sections.items() if section in SPLITS}
        return [row for section, items in splits.items() for item in items for row in rows_of_item(section, item)]
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise DermsegError(f'{path}: not a datalist of {{"image": ..., "label": ...}} items ({error})') from None


def rows_of_item(section: str, item: Any) -> list[Cells]:
    """A row for each mask of one item of a datalist."""
    has_mask = isinstance(item, dict) and ("label" in item or "mask" in item)
    if SPLITS[section] == "test" and not has_mask:  # A test section often holds only photos, which cannot be scored.
        return []
    row = {"split": section} | {key.lower(): "" if value is None else str(value) for key, value in item.items()}
    mask_key = "mask" if "mask" in item else "label"
    masks = item.get(mask_key)
    return [row | {mask_key: str(mask)} for mask in masks] if isinstance(masks, list) else [row]


def path_in(table: Path, cell: str) -> Path:
    """As written, unless only the other encoding of its accents exists, as after a copy from macOS."""
    as_written = table.parent / cell
    if cell.isascii():
        return as_written
    forms = [as_written, *(table.parent / unicodedata.normalize(form, cell) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, forms), as_written)


def tidy_path(cell: str) -> str:
    """With "/" between its folders, and without "./"."""
    return os.path.normpath(cell.replace("\\", "/")).replace(os.sep, "/") if cell else ""


def short_names(images: Sequence[str]) -> dict[str, str]:
    """Names go into tables, so an absolute path keeps only the folders that tell it from photos of the same name."""
    names = {image: image for image in images}
    unsettled = list(filter(os.path.isabs, names))
    for depth in range(1, 50):
        if not unsettled:
            break
        names |= {image: "/".join(parts_of(image)[-depth:]) for image in unsettled}
        uses = Counter(names.values())
        unsettled = [image for image in unsettled if uses[names[image]] > 1]
    return names


def stored_by_name(folder: Path) -> dict[str | None, StoredMask]:
    """If this is an output folder, its masks by the names of their files."""
    masks = stored_masks(folder) if folder.is_dir() and has_record(os.listdir(folder)) else ()
    return {name: stored for stored in masks if stored.mask for name in (stored.mask_name, stored.mask.name)}


def indexed_drawings(path: Path) -> tuple[list[Drawing], NameIndex]:
    drawings = read_annotations(path) or []
    return drawings, NameIndex(drawing.name for drawing in drawings)


class ListedFiles:
    """Finds the masks that a list's cells name. Many rows may name one polygon file or one output folder."""

    def __init__(self, table: Path) -> None:
        self.table = table
        self._trails = Trails(table.parent)
        self._stored_in = cache(stored_by_name)
        self._drawings_in = cache(indexed_drawings)

    def masks_at(self, cell: str, image: str, name: str, annotator: str, row: Cells) -> Iterator[FoundMask]:
        """`image` is the path of the mask's photo, and `name` what the dataset calls that photo."""
        path = path_in(self.table, cell)
        stored = self._stored_in(path.parent).get(path.name)
        if stored and stored.mask:
            path = stored.mask
        *folders, file = parts_of(cell)
        stated = layouts.mask_name(stem_of(file)) or layouts.MaskName()
        hints = annotator_hints_in(folders, key_of(file))
        if stated.feature:  # A feature's mask that a list names counts without --label, and with it.
            hints = (*hints, stated.feature)
        photo = self._photo_at(image, row.get(columns.PHOTO_TRAIL))
        for source in self._sources_in(path, image, annotator):
            own_annotator = source.annotator if isinstance(source, Drawing) else stated.annotator
            own = stated._replace(annotator=annotator or own_annotator, feature="")
            yield FoundMask(name, source, cell, hints, photo=photo, stated=own, stored=stored, cells=row)

    def _photo_at(self, image: str, trail: str | None) -> Path:
        try:
            found = self._trails.follow(Origin(image, trail=trail)) if trail else []
        except ValueError:
            raise DermsegError(f"{self.table}: the {columns.PHOTO_TRAIL} of {image} is damaged; empty it") from None
        return found[0] if found else path_in(self.table, image)

    def _sources_in(self, path: Path, image: str, annotator: str) -> Sequence[MaskSource]:
        drawings, index = self._drawings_in(path)
        if len(drawings) <= 1:
            return drawings or [picture_source(path)]
        drawings = [drawings[number] for number in index.find(image, file_name=parts_of(image)[-1])]
        by_annotator = dict(zip(numbered([drawing.annotator for drawing in drawings]), drawings, strict=True))
        if annotator in by_annotator:
            return [by_annotator[annotator]]
        if len({drawing.name for drawing in drawings}) != 1:
            raise DermsegError(f"{path}: has {len(drawings)} entries for {image}")
        return drawings


def read_list(table: Path, dataset: Dataset, headings: Headings) -> FoundFiles:
    if table.suffix.lower() == ".json":
        rows = datalist_rows(table)
    else:
        rows = read_table(table, (*columns.NAME_COLUMNS, *columns.declared_columns(headings)))
    rows = columns.renamed(rows, headings)
    photo_column, mask_columns = columns.path_columns({column for row in rows for column in row})
    if rows and not mask_columns:
        dataset.problems.append(f"{table}: has no column `mask`. If it describes photos, give their folder as DATA")
        return FoundFiles()
    if mask_columns == ["label"]:  # It holds masks here, and must not be taken for a class.
        rows = columns.renamed(rows, {"mask": "label"})
        mask_columns = ["mask"]

    labels = {row.pop(columns.MASK_LABEL, "") for row in rows} - {""}
    if len(labels) > 1:
        dataset.problems.append(f"{table}: the column `{columns.MASK_LABEL}` must be the same in all rows")
        return FoundFiles()

    images = [tidy_path(row.get(photo_column, "")) for row in rows]
    names = short_names(images)
    files = ListedFiles(table)
    masks: list[FoundMask] = []
    problems = []
    for image, row in zip(images, with_class_and_split(table, rows), strict=True):
        filled = [column for column in mask_columns if row.get(column)]
        if not image or not filled:
            shown = image or first(row, mask_columns) or "a photo"
            problems.append(f"{table}: the entry for {shown} needs both an image and a mask")
            continue
        for column in filled:
            annotator = columns.annotator_in(row, column, mask_columns) or ""
            try:
                masks += files.masks_at(row[column].replace("\\", "/"), image, names[image], annotator, row)
            except DermsegError as error:
                problems.append(str(error))
    dataset.problems += first_few(problems, 50)
    return FoundFiles(masks, label=next(iter(labels), None))


def list_bytes(dataset: Dataset, table: Path, label: str | None = None) -> bytes:
    """The dataset as a list that lies at `table`. Photos and masks that found no partner have an empty cell."""
    home = table.parent.resolve()
    resolved = cache(Path.resolve)

    def cell(path: Path | None) -> str:
        if path is None:
            return ""
        path = resolved(path.parent) / path.name
        return Path(os.path.relpath(path, home) if path.drive == home.drive else path).as_posix()

    def mask_cells(source: MaskSource | None) -> list[str]:
        if source is None:
            return [""]
        return list(map(cell, source.files if isinstance(source, Painted) else [file_of(source)]))

    lines = []
    for row in dataset.rows:
        facts = {
            **row.columns,
            "image": cell(row.image),
            "split": row.split,
            "group": row.group,
            "class": row.diagnosis,
        }
        for source, annotator in zip(row.masks, row.annotators, strict=True):
            lines += [facts | {"mask": mask, "annotator": annotator} for mask in mask_cells(source)]
    for photo, unpaired in dataset.unpaired:
        lines += [{"image": cell(photo), "mask": mask} for mask in mask_cells(unpaired)]
    headings = ("image", "mask", "annotator", "split", "group", "class", *user_columns(dataset.rows))
    choice = {columns.MASK_LABEL: label} if label else {}
    return table_bytes(list(dict.fromkeys((*headings, *choice))), [line | choice for line in lines])
