"""A folder, or a file of polygons, as a dataset."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ..errors import DermsegError
from ..formats.annotations import ANNOTATION_SUFFIXES, Drawing, read_annotations
from ..storage.ledger import StoredMask, stored_masks
from . import layouts
from .attaching import Found, from_drawings, from_picture
from .listing import File, Listing, Picture, folder_kind, is_photograph, list_folder
from .names import NameIndex, caseless, first_few, place_of, some, words
from .outputs import lost_journals
from .pairing import Pairing
from .truth import Dataset


def without_copies(pictures: Sequence[Picture]) -> list[Picture]:
    """Some downloads hold a file twice: Kaggle's HAM10000, and the parts of ISIC-2016."""
    earlier: defaultdict[object, list[Picture]] = defaultdict(list)
    kept = []
    for picture in pictures:
        place = place_of(picture.folders)
        # Two annotators may well agree, so a mask is only a copy in a folder of the same name.
        by_folder = picture.is_mask and not layouts.PUBLISHED.search(picture.relative.lower())
        namesakes = earlier[caseless(picture.name), place.split, place.marks if by_folder else place.owners]
        if not any(is_same_file(picture, other) for other in namesakes[:3]):
            namesakes.append(picture)
            kept.append(picture)
    return kept


def is_same_file(picture: Picture, other: Picture) -> bool:
    try:
        return filecmp.cmp(picture.path, other.path, shallow=False) and picture.path.stat().st_size > 0
    except OSError:
        return False


def marked_by_content(pictures: Sequence[Picture]) -> list[Picture]:
    """Where no name says "mask", the flat namesakes of a photograph are its masks: images/, anna/ and ben/."""
    namesakes = defaultdict(list)
    for picture in pictures:
        if not any(words(folder) & layouts.NOT_ANNOTATORS for folder in picture.folders):
            namesakes[picture.key].append(picture)
    masks = set()
    for rivals in (rivals for rivals in namesakes.values() if len(rivals) > 1):
        flat = [picture for picture in rivals if not is_photograph(picture.path)]
        if len(flat) < len(rivals):
            masks.update(flat)
    return [replace(picture, is_mask=True) if picture in masks else picture for picture in pictures]


def read_drawings(listing: Listing) -> tuple[list[Found], list[File], list[str]]:
    """The drawings, the files that hold none, and the errors of those that could not be read."""
    drawn, rest, errors = [], [], []
    for file in listing.others:
        try:
            drawings = read_annotations(file.path) if file.name.lower().endswith(ANNOTATION_SUFFIXES) else None
        except DermsegError as error:
            errors.append(str(error))
            drawings = None
        if drawings is None:
            rest.append(file)
        elif (exported := listing.exported.get(file.path)) and exported.predicted:
            drawn += from_drawings(file, [replace(drawing, predicted=True) for drawing in drawings])
        else:
            drawn += from_drawings(file, drawings)
    return drawn, rest, errors


def without_repeats(drawn: Sequence[Found], listing: Listing, stored: Iterable[StoredMask]) -> list[Found]:
    """Where a photo has another mask here, an unedited export only repeats it: perhaps unreviewed, or outdated."""
    if not listing.exported and not any(found.standing for found in drawn):
        return list(drawn)
    copies = {path.resolve() for path in listing.exported}
    files = [found.source.file if isinstance(found.source, Drawing) else found.source for found in drawn]
    others = NameIndex(
        [
            *(picture.relative for picture in listing.pictures if picture.is_mask),
            *(f.name for f, file in zip(drawn, files, strict=True) if not (f.standing or file in listing.exported)),
            *(mask.name for mask in stored if mask.photo not in copies),
        ]
    )
    unedited = (found.standing or listing.exported.get(file) for found, file in zip(drawn, files, strict=True))
    return [
        found for found, may_repeat in zip(drawn, unedited, strict=True) if not (may_repeat and others.find(found.name))
    ]


def pair_folder(root: Path, include_predicted: bool) -> Dataset:
    listing = list_folder(root)
    outputs = {folder: sorted(stored_masks(folder), key=lambda stored: stored.mask) for folder in listing.outputs}
    ours = {stored.mask for masks in outputs.values() for stored in masks}
    pictures = without_copies([picture for picture in listing.pictures if not ours or picture.path not in ours])
    drawn, tables, unreadable = read_drawings(listing)
    drawn = without_repeats(drawn, replace(listing, pictures=pictures), chain(*outputs.values()))
    if not (drawn or ours or any(picture.is_mask for picture in pictures)):
        pictures = marked_by_content(pictures)
        if folder_kind((root.resolve().name,)) == "masks" and not any(is_photograph(p.path) for p in pictures[:3]):
            pictures = [replace(picture, is_mask=True) for picture in pictures]

    pairing = Pairing(root, [picture for picture in pictures if not picture.is_mask])
    pairing.add_masks(from_picture(picture) for picture in pictures if picture.is_mask)
    pairing.add_drawings(drawn)
    for folder, masks in outputs.items():
        pairing.add_output(folder, masks, include_predicted)
    for path in {path.parent for path in pairing.paths}:
        if any((path / mark).is_dir() for mark in layouts.PARTLY_LABELLED):
            pairing.in_progress.add(path)
    pairing.report_unpaired()
    if len(pairing.masks) < len(pairing.paths):  # They may have held the missing masks.
        pairing.dataset.problems += first_few(unreadable)
    if not include_predicted:
        pairing.dataset.problems += lost_journals(table.path for table in tables)
    pairing.dataset.notes += [f"Left out {len(names)} {kind}" for kind, names in listing.asides.items()]
    return pairing.finish(tables)


def pair_drawings(path: Path, drawings: Sequence[Drawing]) -> Dataset:
    """Photos lie where the file says, or else below its folder, or beside that if it is annotations/ or the like."""
    folder = path.absolute().parent
    root = next((up.parent for up in (folder, folder.parent) if up.name.lower() in layouts.MASK_WORDS), folder)
    in_place = all(os.path.isfile(folder / drawing.name) for drawing in drawings)
    listing = Listing() if in_place else list_folder(root)
    pairing = Pairing(path, without_copies([picture for picture in listing.pictures if not picture.is_mask]))
    pairing.add_drawings(from_drawings(File(root, folder.relative_to(root).parts, path.name), drawings))
    pairing.explained.update(range(len(pairing.paths)))  # The file says which photos belong.
    pairing.outside.add(root)
    if pairing.masks or not pairing.orphans:
        pairing.report_unpaired()
    else:
        names = some(drawing.name for drawing in drawings)
        pairing.dataset.problems.append(
            f"{path}: found none of its photos ({names}); put it in the folder that holds them"
        )
    return pairing.finish([])
