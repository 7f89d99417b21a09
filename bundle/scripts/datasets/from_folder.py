"""Finds the photos and masks of a folder, or of a polygon file. Output folders in it give their own masks."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import DermsegError
from ..formats.annotations import ANNOTATION_SUFFIXES, Drawing, read_annotations, unread_format, yolo
from ..study.stored_masks import evaluated_photos, stored_masks
from . import layouts
from .candidates import FoundFiles, FoundMask, from_drawings, from_picture
from .folder_contents import (
    File,
    FolderContents,
    PictureFile,
    flat_namesakes,
    folder_kind,
    is_one_channel,
    is_photograph,
    list_folder,
    without_copies,
)
from .photo_names import NameIndex, first_few, key_of, parts_of, short_forms, some
from .rows import Dataset, Painted, file_of, picture_source, review_state_of
from .tables.listed_masks import PicturesByPath, masks_listed_in


def read_folder(root: Path, dataset: Dataset, needs_photos: bool) -> FoundFiles:
    contents = list_folder(root)
    stored = [mask for folder in contents.outputs for mask in output_masks(root, folder)]
    stored_files = {mask.source for mask in stored}
    pictures = [picture for picture in contents.pictures if not stored or picture.path not in stored_files]
    pictures = without_copies(pictures)
    files = FoundFiles(exported=contents.exported, wants_all_photos=True)
    drawn = read_annotation_files(contents, files)

    evaluated = {} if needs_photos else evaluated_photos(root)
    if evaluated and all(picture.relative in evaluated for picture in pictures):
        return FoundFiles(list(evaluation_masks(root, evaluated)))

    pictures = with_listed_masks(pictures, files.tables, dataset)
    if not stored:
        pictures = with_unnamed_masks(root, pictures, drawn, needs_photos, dataset)
    files.photos = [picture for picture in pictures if not picture.is_mask]
    painted = [with_export_marks(from_picture(picture), contents) for picture in pictures if picture.is_mask]
    files.masks = [*painted, *with_photos_named(drawn, files.photos, dataset), *stored]
    files.nearby = {folder for folder in photo_roots(stored) if not folder.resolve().is_relative_to(root.resolve())}
    dataset.notes += [f"Left out {len(names)} {kind}" for kind, names in contents.left_out.items()]
    return files


def read_annotation_files(contents: FolderContents, files: FoundFiles) -> list[FoundMask]:
    """The masks in the files that are no pictures. Each other such file joins `files.tables`."""
    drawn = []
    for file in contents.others:
        if file.name.endswith(yolo.UNREVIEWED):  # It is read with its label file.
            continue
        drawings = None
        try:
            drawings = drawings_in(file)
        except DermsegError as error:
            files.unread.append(str(error))
        if drawings is None:
            files.tables.append(file)
        else:
            drawn += [with_export_marks(mask, contents) for mask in from_drawings(file, drawings)]
    return drawn


def drawings_in(file: File) -> list[Drawing] | None:
    drawings = read_annotations(file.path) if file.name.lower().endswith(ANNOTATION_SUFFIXES) else None
    other_format = unread_format(file.path) if drawings is None else None
    if other_format:
        raise DermsegError(f"{file.path}: dermseg cannot read {other_format}; export the masks as PNG or COCO")
    return drawings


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


def with_export_marks(mask: FoundMask, contents: FolderContents) -> FoundMask:
    """A prediction is known by a mark in its file, or by the export's record if a program has dropped that mark."""
    source = picture_source(mask.source) if isinstance(mask.source, Path) else mask.source
    written = contents.exported.get(file_of(source)) if contents.exported else None
    if written and written.predicted:
        source = Painted((source,), predicted=True) if isinstance(source, Path) else replace(source, predicted=True)
    return mask._replace(source=source, is_export=bool(written or review_state_of(source, None)))


def output_masks(root: Path, output: Path) -> Iterator[FoundMask]:
    """The masks of one folder that `predict` or `review` wrote."""
    folders = output.relative_to(root).parts
    for stored in sorted(stored_masks(output), key=lambda stored: stored.name):
        file = stored.mask or output / stored.name  # An unusable photo may have no mask.
        # If the user renamed a photo and its mask alike, only the mask's new name leads to the photo.
        is_renamed = not stored.photo and stored.mask and file.parent == output and file.name != stored.mask_name
        name = "/".join((*folders, file.name if is_renamed else stored.name))
        photo_file = "" if is_renamed else parts_of(name)[-1]
        yield FoundMask(name, file, "/".join((*folders, file.name)), folders, photo_file, stored.photo, stored=stored)


def photo_roots(masks: Sequence[FoundMask]) -> set[Path]:
    """The folders that were given to `predict`. A stored mask's name is the path from there to its photo."""
    return {mask.photo.parents[: mask.stored.name.count("/") + 1][-1] for mask in masks if mask.photo and mask.stored}


def evaluation_masks(root: Path, photo_of_mask: dict[str, str]) -> Iterator[FoundMask]:
    for mask, photo in photo_of_mask.items():
        if (root / mask).is_file():
            yield FoundMask(photo, root / mask, mask, (), parts_of(photo)[-1])


def with_unnamed_masks(
    root: Path, pictures: Sequence[PictureFile], drawn: Sequence[FoundMask], needs_photos: bool, dataset: Dataset
) -> list[PictureFile]:
    """Where no name says which pictures are masks, those with flat colours are."""
    has_named_masks = bool(drawn) or any(picture.is_mask for picture in pictures)
    if not needs_photos:
        flat = flat_among_masks(pictures, drawn)
    elif has_named_masks:
        flat = set()
    elif folder_kind((root.resolve().name,)) == "masks" and not any(is_photograph(one.path) for one in pictures[:3]):
        flat = set(pictures)
    else:
        flat = flat_namesakes(pictures)
    if not flat:
        return list(pictures)
    names = some(picture.relative for picture in pictures if picture in flat)
    dataset.readings.append(f"Took {len(flat)} pictures as masks because they have flat colours: {names}")
    return [replace(picture, is_mask=True) if picture in flat else picture for picture in pictures]


def flat_among_masks(pictures: Sequence[PictureFile], drawn: Sequence[FoundMask]) -> set[PictureFile]:
    """In a folder that needs no photos, any flat picture is a mask, unless the named masks have their photos here."""
    unnamed = [picture for picture in pictures if not picture.is_mask]
    if not unnamed:
        return set()
    masks = [*drawn, *(from_picture(picture) for picture in pictures if picture.is_mask)]
    keys = (key_of(parts_of(mask.name)[-1]) for mask in masks)
    # "arm_lesion.png" beside "arm.png" does not make that a photo: both may be masks.
    photo_keys = {form for key in keys if not key.endswith("lesion") for form in short_forms(key)}
    if any(photo_keys.intersection(short_forms(picture.key)) for picture in unnamed):
        return set()
    return {one for one in unnamed if not is_photograph(one.path, may_be_grey=folder_kind(one.folders) == "photos")}


def with_photos_named(drawn: Sequence[FoundMask], photos: Sequence[PictureFile], dataset: Dataset) -> list[FoundMask]:
    """A file that was copied or renamed with its photo still holds the old name, so a file's own name comes first."""
    if not drawn:
        return []
    index = NameIndex(photo.relative for photo in photos)
    photos_in_file = defaultdict(set)
    for mask in drawn:
        photos_in_file[file_of(mask.source)].add(mask.name)
    found = []
    stale = []
    for mask in drawn:
        assert isinstance(mask.source, Drawing)
        file = mask.source.file
        inner_name = mask.source.name
        folder = mask.shown_as.removesuffix(f" ({mask.photo_file})").rpartition("/")[0]
        own_name = f"{folder}/{file.stem}"
        # Label Studio, which states annotators, names its files after tasks.
        may_have_photos_name = len(photos_in_file[file]) == 1 and not mask.stated.annotator
        by_own_name = index.find(own_name) if may_have_photos_name else []
        by_inner_name = index.find(mask.name)
        if by_own_name and set(by_own_name).isdisjoint(by_inner_name):
            if by_inner_name:
                taken = index.paths[by_own_name[0]]
                stale.append(f"{file}: names the photo {inner_name}, but was paired with {taken} by its own name")
            mask = mask._replace(name=own_name, photo_file=file.stem, annotator_hints=mask.annotator_hints[:-1])
        elif not by_inner_name:
            photo = file.parent / inner_name
            if os.path.isfile(photo) and photo != file:
                name = photo.name if os.path.isabs(inner_name) else "/".join(parts_of(inner_name))
                mask = mask._replace(name=name, photo=photo)
        found.append(mask)
    dataset.warnings += first_few(stale)
    return found


def read_polygon_file(path: Path, drawings: Sequence[Drawing], dataset: Dataset, looks_around: bool) -> FoundFiles:
    """Photos lie where the file says, or else below its folder, or beside that if it is annotations/ or the like."""
    folder = path.absolute().parent
    mask_folders = [one for one in (folder, folder.parent) if one.name.lower() in layouts.MASK_WORDS]
    root = mask_folders[0].parent if mask_folders else folder
    names = [parts_of(drawing.name)[-1] for drawing in drawings]
    may_be_renamed = len(names) == 1 and key_of(path.stem) != key_of(names[0])
    photos = []
    if looks_around and (may_be_renamed or not all(os.path.isfile(folder / drawing.name) for drawing in drawings)):
        photos = photos_called([path.stem, *names], root)
    drawn = from_drawings(File(root, folder.relative_to(root).parts, path.name), drawings)
    drawn = with_photos_named(drawn, photos, dataset)
    return FoundFiles(drawn, photos, nearby={root, *(mask.photo.parent for mask in drawn if mask.photo)})


def photos_called(names: Sequence[str], root: Path) -> list[PictureFile]:
    keys = {form for name in names for form in short_forms(key_of(name))}
    try:
        pictures = list_folder(root).pictures
    except PermissionError:  # A polygon file may lie in a folder of many other things.
        return []
    named = [picture for picture in pictures if not picture.is_mask and keys.intersection(short_forms(picture.key))]
    return without_copies([one for one in named if not is_one_channel(one.path) or is_photograph(one.path)])
