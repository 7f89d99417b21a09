"""Finds the photos and masks of a folder, or of a polygon file. Output folders in it give their own masks."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import DermsegError
from ..formats.annotations import ANNOTATION_SUFFIXES, Drawing, read_annotations, unread_format
from ..storage.csv_files import read_table
from ..study.own_files import has_record
from ..study.stored_masks import evaluated_photos, stored_masks
from . import layouts
from .candidates import FoundFiles, FoundMask, from_drawings, from_picture
from .folder_contents import (
    File,
    FolderContents,
    PictureFile,
    folder_kind,
    is_one_channel,
    is_photograph,
    list_folder,
    without_copies,
)
from .layouts import NOT_ANNOTATORS
from .photo_names import NameIndex, first_few, key_of, parts_of, short_forms, some, words
from .rows import Dataset, Painted, file_of, picture_source, review_state_of
from .tables.listed_masks import PicturesByPath, masks_listed_in

DECIDED = ("accepted", "corrected")


def read_folder(root: Path, dataset: Dataset, needs_photos: bool) -> FoundFiles:
    contents = list_folder(root)
    stored = [mask for folder in contents.outputs for mask in output_masks(root, folder)]
    ours = {mask.source for mask in stored}
    pictures = without_copies([picture for picture in contents.pictures if not ours or picture.path not in ours])
    finds, drawn = FoundFiles(exported=contents.exported, wants_all_photos=True), []
    for file in contents.others:
        try:
            drawings = read_annotations(file.path) if file.name.lower().endswith(ANNOTATION_SUFFIXES) else None
            if drawings is None and (kind := unread_format(file.path)):
                raise DermsegError(f"{file.path}: dermseg cannot read {kind}; export the masks as PNG or COCO")
        except DermsegError as error:
            finds.unread.append(str(error))
            drawings = None
        if drawings is None:
            finds.tables.append(file)
            continue
        drawn += [as_exported(mask, contents) for mask in from_drawings(file, drawings)]

    if not needs_photos and (names := evaluated_photos(root)) and all(p.relative in names for p in pictures):
        present = ((mask, name) for mask, name in names.items() if (root / mask).is_file())
        return FoundFiles([FoundMask(name, root / mask, mask, (), parts_of(name)[-1]) for mask, name in present])
    pictures = with_listed_masks(pictures, finds.tables, dataset)
    if not stored:
        pictures = with_unnamed_masks(root, pictures, drawn, needs_photos, dataset)
    finds.photos = [picture for picture in pictures if not picture.is_mask]
    painted = [as_exported(from_picture(picture), contents) for picture in pictures if picture.is_mask]
    finds.masks = [*painted, *with_photos_named(drawn, finds.photos, dataset), *stored]
    homes = {m.photo.parents[: m.stored.name.count("/") + 1][-1] for m in stored if m.photo and m.stored}
    finds.nearby = {home for home in homes if not home.resolve().is_relative_to(root.resolve())}
    dataset.notes += [f"Left out {len(names)} {kind}" for kind, names in contents.left_out.items()]
    return finds


def with_listed_masks(pictures: list[PictureFile], files: Sequence[File], dataset: Dataset) -> list[PictureFile]:
    by_path = PicturesByPath(pictures)
    listed: dict[PictureFile, PictureFile] = {}
    for table in files:
        own = masks_listed_in(table, by_path) if table.is_users_sheet else {}
        if own:
            listed |= own
            dataset.use_table(table.path, table.relative)
            dataset.readings.append(f"{table.relative}: pairs {len(own)} masks with their photos")
    return [listed.get(picture, picture) for picture in pictures] if listed else pictures


def as_exported(mask: FoundMask, contents: FolderContents) -> FoundMask:
    """A prediction is known by a mark in its file, or by the export's record if a program has dropped that mark."""
    source = picture_source(mask.source) if isinstance(mask.source, Path) else mask.source
    if (exported := contents.exported and contents.exported.get(file_of(source))) and exported.predicted:
        source = Painted((source,), predicted=True) if isinstance(source, Path) else replace(source, predicted=True)
    return mask._replace(source=source, is_export=bool(exported or review_state_of(source, None)))


def output_masks(root: Path, folder: Path) -> Iterator[FoundMask]:
    folders = folder.relative_to(root).parts
    for stored in sorted(stored_masks(folder), key=lambda stored: stored.name):
        mask = stored.mask or folder / stored.name  # An unusable photo may have none.
        is_renamed = not stored.photo and stored.mask and mask.parent == folder and mask.name != stored.entry.mask
        name, origin = "/".join((*folders, mask.name if is_renamed else stored.name)), "/".join((*folders, mask.name))
        photo_file = "" if is_renamed else parts_of(name)[-1]
        yield FoundMask(name, mask, origin, folders, photo_file, stored.photo, stored=stored)


def with_unnamed_masks(
    root: Path, pictures: Sequence[PictureFile], drawn: Sequence[FoundMask], needs_photos: bool, dataset: Dataset
) -> list[PictureFile]:
    """Where no name says which pictures are masks, those with flat colours are."""
    unnamed = [picture for picture in pictures if not picture.is_mask]
    if not unnamed or (needs_photos and (drawn or len(unnamed) < len(pictures))):
        return list(pictures)
    named = [key_of(parts_of(mask.name)[-1]) for mask in (*drawn, *(from_picture(p) for p in pictures if p.is_mask))]
    flat: set[PictureFile] = set()
    if not needs_photos:
        # "arm_lesion.png" beside "arm.png" does not make that a photo: both may be masks.
        wanted = {form for key in named if not key.endswith("lesion") for form in short_forms(key)}
        if not wanted or all(wanted.isdisjoint(short_forms(picture.key)) for picture in unnamed):
            flat = {p for p in unnamed if not is_photograph(p.path, if_grey=folder_kind(p.folders) == "photos")}
    elif folder_kind((root.resolve().name,)) == "masks":
        flat = set() if any(is_photograph(picture.path) for picture in pictures[:3]) else set(pictures)
    if needs_photos and not flat:  # images/a.jpg, with anna/a.png and ben/a.png
        namesakes = defaultdict(list)
        for picture in pictures:
            if not any(words(folder) & NOT_ANNOTATORS for folder in picture.folders):
                namesakes[picture.key].append(picture)
        for rivals in (rivals for rivals in namesakes.values() if len(rivals) > 1):
            masks = [picture for picture in rivals if not is_photograph(picture.path)]
            flat.update(masks if len(masks) < len(rivals) else ())
    if flat:
        names = some(picture.relative for picture in pictures if picture in flat)
        dataset.readings.append(f"Took {len(flat)} pictures as masks because they have flat colours: {names}")
    return [replace(picture, is_mask=True) if picture in flat else picture for picture in pictures]


def with_photos_named(drawn: Sequence[FoundMask], photos: Sequence[PictureFile], dataset: Dataset) -> list[FoundMask]:
    """A file that was copied or renamed with its photo still holds the old name, so a file's own name comes first."""
    index, found, stale = NameIndex(photo.relative for photo in photos if drawn), [], []
    names_in = defaultdict(set)
    for mask in drawn:
        names_in[file_of(mask.source)].add(mask.name)
    for mask in drawn:
        assert isinstance(mask.source, Drawing)
        file, inner = mask.source.file, mask.source.name
        by_inner = index.find(mask.name)
        own_name = f"{mask.origin.removesuffix(f' ({mask.photo_file})').rpartition('/')[0]}/{file.stem}"
        # Label Studio, which states annotators, names its files after tasks.
        by_own = index.find(own_name) if len(names_in[file]) == 1 and not mask.stated.annotator else []
        if by_own and set(by_own).isdisjoint(by_inner):
            if by_inner:
                stale.append(
                    f"{file}: names the photo {inner}, but was paired with {index.paths[by_own[0]]} by its own name"
                )
            mask = mask._replace(name=own_name, photo_file=file.stem, makers=mask.makers[:-1])
        elif not by_inner and os.path.isfile(photo := file.parent / inner) and photo != file:
            mask = mask._replace(name=photo.name if os.path.isabs(inner) else "/".join(parts_of(inner)), photo=photo)
        found.append(mask)
    dataset.warnings += first_few(stale)
    return found


def read_polygon_file(path: Path, drawings: Sequence[Drawing], dataset: Dataset, looks_around: bool) -> FoundFiles:
    """Photos lie where the file says, or else below its folder, or beside that if it is annotations/ or the like."""
    folder = path.absolute().parent
    root = next((up.parent for up in (folder, folder.parent) if up.name.lower() in layouts.MASK_WORDS), folder)
    photos = []
    names = (path.stem, *(parts_of(drawing.name)[-1] for drawing in drawings))
    may_be_stale = len(drawings) == 1 and key_of(names[0]) != key_of(names[1])
    if looks_around and (may_be_stale or not all(os.path.isfile(folder / drawing.name) for drawing in drawings)):
        wanted = {form for name in names for form in short_forms(key_of(name))}
        with suppress(PermissionError):  # A file may lie in a folder of many other things.
            photos = [p for p in list_folder(root).pictures if not p.is_mask and wanted & {*short_forms(p.key)}]
        photos = without_copies([p for p in photos if not is_one_channel(p.path) or is_photograph(p.path)])
    drawn = from_drawings(File(root, folder.relative_to(root).parts, path.name), drawings)
    drawn = with_photos_named(drawn, photos, dataset)
    return FoundFiles(drawn, photos, nearby={root, *(mask.photo.parent for mask in drawn if mask.photo)})


def lost_records(tables: Sequence[File]) -> Iterator[str]:
    """An error for each output folder that was copied without its record, and so looks like a person's masks."""
    for table in (table.path for table in tables if table.name == "lesions.csv"):
        with suppress(DermsegError):  # Its faults are told where it is read as a table.
            rows = () if has_record(os.listdir(table.parent)) else read_table(table, ["model"])
            masks = {row.get("mask", "") for row in rows if row["model"] and row.get("decision") not in DECIDED}
            if count := sum((table.parent / mask).is_file() for mask in masks):
                yield (
                    f"{table}: lists {count} unreviewed or unusable predictions, but the folder's record is gone "
                    "(dermseg-record/, or hidden .dermseg files). Copy that too, or take the masks as they are with "
                    "--include-predicted"
                )
