"""Reads a CSV list or a MONAI datalist of photos and masks, and writes any dataset as such a list."""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ..errors import DermsegError
from ..formats.annotations import Drawing, read_annotations
from ..formats.picture_formats import stem_of
from ..storage.csv_files import read_table, table_bytes
from ..study.own_files import has_record
from ..study.stored_masks import StoredMask, stored_masks
from . import columns, layouts
from .annotators import numbered
from .candidates import FoundFiles, FoundMask, makers_of
from .columns import Cells, Headings, first, with_class_and_split
from .layouts import SPLITS
from .photo_names import NameIndex, first_few, key_of, parts_of
from .rows import Dataset, MaskSource, Painted, file_of, picture_source
from .tables import user_columns


def datalist_rows(path: Path) -> Iterator[Cells]:
    try:
        sections = json.loads(path.read_bytes())
        for section, items in ({"training": sections} if isinstance(sections, list) else sections).items():
            for item in items if section in SPLITS else ():
                # A datalist's test section often holds only photos, which cannot be scored.
                if SPLITS[section] != "test" or (isinstance(item, dict) and {"label", "mask"} & item.keys()):
                    row = {"split": section} | {k.lower(): "" if v is None else str(v) for k, v in item.items()}
                    masks = item.get(key := "mask" if "mask" in item else "label")
                    yield from (row | {key: str(mask)} for mask in masks) if isinstance(masks, list) else [row]
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise DermsegError(f'{path}: not a datalist of {{"image": ..., "label": ...}} items ({error})') from None


def path_in(table: Path, cell: str) -> Path:
    """As written, unless only the other encoding of its accents exists, as after a copy from macOS."""
    forms = [table.parent / cell]
    forms += [table.parent / unicodedata.normalize(form, cell) for form in ("NFC", "NFD") if not cell.isascii()]
    return next(filter(os.path.exists, forms), forms[0]) if forms[1:] else forms[0]


def short_names(images: Sequence[str]) -> dict[str, str]:
    """Names go into tables, so an absolute path keeps only the folders that tell it from photos of the same name."""
    names = {image: image for image in images}
    absolute, depth = list(filter(os.path.isabs, names)), 1
    while absolute and depth < 50:
        names |= {image: "/".join(parts_of(image)[-depth:]) for image in absolute}
        uses = Counter(names.values())
        absolute, depth = [image for image in absolute if uses[names[image]] > 1], depth + 1
    return names


def stored_by_name(folder: Path) -> dict[str | None, StoredMask]:
    masks = stored_masks(folder) if folder.is_dir() and has_record(os.listdir(folder)) else ()
    return {name: stored for stored in masks if stored.mask for name in (stored.entry.mask, stored.mask.name)}


def read_list(table: Path, dataset: Dataset, headings: Headings) -> FoundFiles:
    known = (*columns.NAME_COLUMNS, *columns.declared_columns(headings))
    rows = [*datalist_rows(table)] if table.suffix.lower() == ".json" else read_table(table, known)
    rows = columns.renamed(rows, headings)
    photo_column, mask_columns = columns.path_columns({column for row in rows for column in row})
    if rows and not mask_columns:
        dataset.problems.append(f"{table}: has no column `mask`. If it describes photos, give their folder as DATA")
        return FoundFiles()
    if mask_columns == ["label"]:  # and so not a class
        rows, mask_columns = [{"mask" if c == "label" else c: cell for c, cell in r.items()} for r in rows], ["mask"]
    stored_in = cache(stored_by_name)

    @cache
    def drawings_in(path: Path) -> tuple[list[Drawing], NameIndex]:
        drawings = read_annotations(path) or []
        return drawings, NameIndex(drawing.name for drawing in drawings)

    def sources(path: Path, image: str, annotator: str) -> Sequence[MaskSource]:
        drawings, index = drawings_in(path)
        if len(drawings) > 1:
            drawings = [drawings[number] for number in index.find(image, file_name=parts_of(image)[-1])]
            by_name = dict(zip(numbered([drawing.annotator for drawing in drawings]), drawings, strict=True))
            drawings = [by_name[annotator]] if annotator in by_name else drawings
            if len({drawing.name for drawing in drawings}) != 1:
                raise DermsegError(f"{path}: has {len(drawings)} entries for {image}")
        return drawings or [picture_source(path)]

    images = [row.get(photo_column, "").replace("\\", "/") for row in rows]
    images = [image and os.path.normpath(image).replace(os.sep, "/") for image in images]
    names, masks, problems = short_names(images), [], []
    for image, row in zip(images, with_class_and_split(table, rows), strict=True):
        cells = {column: row[column].replace("\\", "/") for column in mask_columns if row.get(column)}
        if not image or not cells:
            shown = image or first(row, mask_columns) or "a photo"
            problems.append(f"{table}: the entry for {shown} needs both an image and a mask")
        for column, cell in cells.items() if image else ():
            path, (*folders, file) = path_in(table, cell), parts_of(cell)
            stored = stored_in(path.parent).get(path.name)
            path = stored.mask if stored and stored.mask else path
            stated = layouts.mask_name(stem_of(file)) or layouts.MaskName()
            # A feature's mask that a list names counts without --label, and with it.
            makers = (*makers_of(folders, key_of(file)), *filter(None, [stated.feature]))
            annotator = column.removeprefix("mask_") if mask_columns[1:] else first(row, columns.ANNOTATOR_COLUMNS)
            mask = FoundMask(names[image], path, cell, makers, photo=path_in(table, image), stored=stored, cells=row)
            try:
                for source in sources(path, image, annotator or ""):
                    who = annotator or (source.annotator if isinstance(source, Drawing) else stated.annotator)
                    masks.append(mask._replace(source=source, stated=stated._replace(annotator=who, feature="")))
            except DermsegError as error:
                problems.append(str(error))
    dataset.problems += first_few(problems, 50)
    return FoundFiles(masks)


def list_bytes(dataset: Dataset, table: Path) -> bytes:
    """The dataset as a list that lies at `table`. Photos and masks that found no partner have an empty cell."""
    home, real = table.parent.resolve(), cache(Path.resolve)

    def cell(path: Path | None) -> str:
        if path is None:
            return ""
        path = real(path.parent) / path.name
        return Path(os.path.relpath(path, home) if path.drive == home.drive else path).as_posix()

    def files(source: MaskSource | None) -> Sequence[Path | None]:
        return source.files if isinstance(source, Painted) else [file_of(source) if source else None]

    lines = [
        {**row.columns, "image": cell(row.image), "mask": cell(file), "annotator": annotator}
        | {"split": row.split, "group": row.group, "class": row.diagnosis}
        for row in dataset.rows
        for source, annotator in zip(row.masks, row.annotators, strict=True)
        for file in files(source)
    ]
    lines += [{"image": cell(photo), "mask": cell(file)} for photo, source in dataset.loose for file in files(source)]
    heads = ("image", "mask", "annotator", "split", "group", "class", *user_columns(dataset.rows))
    return table_bytes(list(dict.fromkeys(heads)), lines)
