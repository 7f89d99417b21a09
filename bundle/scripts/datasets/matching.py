"""Pairs predicted masks with true ones, for scoring."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import DermsegError, UsageError
from ..formats.annotations import Drawing, read_annotations
from ..formats.photos import read_photo
from ..imaging.arrays import Mask, Size
from ..storage.journal import SUBFOLDERS
from ..storage.ledger import stored_masks
from ..storage.results import evaluated_photos
from . import layouts
from .attaching import Found, attach, from_drawings, from_picture, name_annotators, report_outranked, several_masks
from .folders import read_drawings, without_copies, without_repeats
from .found_tables import find_rows
from .groups import with_groups_joined
from .listing import File, Picture, folder_kind, is_photograph, list_folder
from .lists import pair_list
from .metadata import described
from .names import NameIndex, first_few, key_of, parts_of, place_of, real_place
from .outputs import folder_given, report_left_out, without_exported_predictions
from .pairing import files_beside
from .truth import Dataset, MaskSource, Truth, read_source


class Match(NamedTuple):
    truth: Truth
    predicted: MaskSource | None

    def read(self) -> tuple[Mask, list[Mask]]:
        """The prediction, which is empty if there is none, and each annotator's mask."""
        truth, predicted = self.truth, self.predicted
        shape: Size | None = None
        if isinstance(truth.mask, Drawing) and not truth.mask.shape:  # YOLO's outlines are shares of an unstated size.
            if isinstance(predicted, Path):
                mask = read_source(predicted, None)
                return mask, truth.read_masks((mask.shape[0], mask.shape[1]))
            if truth.image:
                shape = read_photo(truth.image, (8, 8)).shape
            elif predicted:
                shape = predicted.shape
        masks = truth.read_masks(shape)
        shape = masks[0].shape[0], masks[0].shape[1]
        return read_source(predicted, shape, "its true mask") if predicted else np.zeros(shape, bool), masks


class Matching(NamedTuple):
    matches: list[Match]
    unmatched: int  # predictions without a true mask
    notes: list[str]


@dataclass
class Contents:
    """A folder or file of masks, which may hold their photos too."""

    masks: list[Found]
    photos: list[Picture]
    tables: list[File]
    stored_photos: dict[MaskSource, Path]


def read_contents(given: Path, as_truth: bool, dataset: Dataset) -> Contents:
    if given.is_file():
        if (drawings := read_annotations(given)) is None:
            raise UsageError(f"{given}: not a folder of masks, nor a file of polygons")
        return Contents(
            from_drawings(File(given.parent, (), given.name), drawings), [], files_beside([given.parent]), {}
        )

    # An evaluation that lies inside a dataset is no part of its truth.
    listing = list_folder(given, skip_own=as_truth)
    if as_truth and not listing.pictures:
        listing = list_folder(given, skip_own=False)
    in_outputs = {folder / name for folder in listing.outputs for name in SUBFOLDERS}
    stored = {mask.mask: mask for folder in listing.outputs for mask in stored_masks(folder)}
    pictures = [
        p for p in listing.pictures if not in_outputs or (p.path.parent not in in_outputs and p.path not in stored)
    ]
    pictures = without_copies(pictures)
    drawn, tables, unreadable = read_drawings(listing)
    drawn = without_repeats(drawn, replace(listing, pictures=pictures), stored.values())

    # Beside a.png lies a_mask.png, or in masks/ a.png; and otherwise a picture is a mask unless it is a photograph.
    unnamed = [picture for picture in pictures if not picture.is_mask]
    named = [from_picture(picture) for picture in pictures if picture.is_mask]
    claims = attach([*named, *drawn], NameIndex(picture.relative for picture in unnamed)).masks
    photos, masks = [], named
    for number, picture in enumerate(unnamed):
        # "arm_lesion.png" beside "arm.png" is too weak a claim: both may be masks.
        is_claimed = any(not photo_key(mask).endswith("lesion") for mask in claims.get(number, ()))
        if is_claimed or is_photograph(picture.path, number in claims or folder_kind(picture.folders) == "photos"):
            photos.append(picture)
        else:
            masks.append(from_picture(picture))
    if not masks and not stored:
        dataset.problems += first_few(unreadable)
    if drawn and (as_truth or not stored):  # A photo that also has a mask as a picture takes the picture.
        painted = NameIndex(mask.name for mask in masks)
        dataset.notes += report_outranked([found for found in drawn if painted.find(found.name)])
        masks += [found for found in drawn if not painted.find(found.name)]
    if names := evaluated_photos(given):
        masks = [
            mask._replace(name=name, photo_file=parts_of(name)[-1]) if (name := names.get(mask.origin)) else mask
            for mask in masks
        ]

    # Where nobody has looked at any, the user is comparing two models, and knows it.
    only_predictions = not masks and all(mask.standing == "predicted" for mask in stored.values())
    is_left_out = {"unusable": as_truth, "predicted": as_truth and not only_predictions}
    for folder in listing.outputs:
        left_out = [mask for mask in stored.values() if mask.mask.parent == folder and is_left_out.get(mask.standing)]
        dataset.notes += report_left_out(folder, left_out, option=False)
    for path, mask in stored.items():
        if not is_left_out.get(mask.standing):
            folders = path.parent.relative_to(given).parts
            name, origin = "/".join((*folders, mask.name)), "/".join((*folders, path.name))
            masks.append(Found(name, path, origin, folders, parts_of(name)[-1], mask.standing, mask.mm_per_pixel))
    if as_truth and not photos:
        tables += files_beside(set(filter(None, map(folder_given, stored.values()))))
    return Contents(masks, photos, tables, {path: mask.photo for path, mask in stored.items() if mask.photo})


def by_photo(contents: Contents, predictions: NameIndex) -> list[tuple[Picture | None, list[Found]]]:
    """The true masks of each photo.

    Without the photos, only the predictions can say whether p1/a.png and p2/a.png are of two patients or by two people.
    """
    to_photos = attach(contents.masks, NameIndex(photo.relative for photo in contents.photos))
    rest = [*to_photos.orphans, *(mask for mask, _ in to_photos.ambiguous)]
    to_predictions = attach(rest, predictions)
    groups: list[list[Found]] = []
    for masks in to_predictions.masks.values():
        # "arm_lesion" also fits the prediction for "arm", but is no second opinion on it.
        keys = defaultdict(list)
        for mask in masks:
            keys[photo_key(mask)].append(mask)
        groups += keys.values()
    annotators = {name for names in name_annotators(dict(enumerate(groups))).values() for name in names}
    unpredicted = defaultdict(list)
    for mask in (*to_predictions.orphans, *(mask for mask, _ in to_predictions.ambiguous)):
        folders = tuple(folder for folder in parts_of(mask.name)[:-1] if folder not in annotators)
        unpredicted[folders, photo_key(mask)].append(mask)
    without_photos = [(None, masks) for masks in (*groups, *unpredicted.values())]
    return [*((contents.photos[number], masks) for number, masks in to_photos.masks.items()), *without_photos]


def photo_key(mask: Found) -> str:
    key = layouts.SURE_MASK_ENDING.sub("", layouts.ANNOTATOR_ENDING.sub("", key_of(parts_of(mask.name)[-1])))
    return layouts.ANNOTATOR_ENDING.sub("", key)


def find_truths(given: Path, predictions: NameIndex, dataset: Dataset) -> list[Truth]:
    if given.is_file() and read_annotations(given) is None:
        listed = pair_list(given, include_predicted=False)
        dataset.problems += listed.problems
        dataset.notes += listed.notes
        truths: list[Truth] = list(listed.pairs)
        return [truth if truth.image and truth.image.is_file() else replace(truth, image=None) for truth in truths]

    contents = read_contents(given, True, dataset)
    groups = by_photo(contents, predictions)
    annotators = name_annotators({number: masks for number, (_, masks) in enumerate(groups)})
    truths = []
    for number, (photo, masks) in enumerate(groups):
        first = masks[0]
        if number not in annotators:
            dataset.problems.append(several_masks(photo.path if photo else given / photo_key(first), masks))
            continue
        name = photo.relative if photo else without_annotator(first, annotators[number][0])
        truth = Truth(name, photo.path if photo else contents.stored_photos.get(first.source), first.source)
        split = place_of(parts_of(name)[:-1]).split
        sources = tuple(mask.source for mask in masks)
        truths.append(
            replace(truth, split=split, masks=sources, annotators=annotators[number], standing=first.standing)
        )
    truths.sort(key=lambda truth: truth.name)
    index = NameIndex(truth.name for truth in truths)
    rows = find_rows([], contents.tables, index, range(len(truths)), dataset) if truths else {}
    return [described(truth, rows.get(number)) for number, truth in enumerate(truths)]


def without_annotator(mask: Found, annotator: str) -> str:
    *folders, name = parts_of(mask.name)
    if annotator:
        name = re.sub(rf"[_\-. ]{re.escape(annotator.rpartition('/')[2])}(?=[_\-. ]|$)", "", name, flags=re.IGNORECASE)
    return "/".join((*(folder for folder in folders if folder not in annotator.split("/")), name))


def inner_names(key: str) -> list[str]:
    """The runs of whole words in a name, longest first."""
    cuts = [at for at, letter in enumerate(key) if not letter.isalnum()]
    runs = (key[start + 1 : end] for start in (-1, *cuts) for end in (*cuts, len(key)) if end > start + 1)
    return sorted(runs, key=len, reverse=True)


def named_as_truths(predicted: Contents, truths: Sequence[Truth]) -> list[Found]:
    """An output folder knows which of several namesakes each mask was made for."""
    names = {real_place(truth.image): truth.name for truth in truths if truth.image and predicted.stored_photos}
    known = {mask: names.get(real_place(photo)) for mask, photo in predicted.stored_photos.items() if names}
    return [mask._replace(name=known.get(mask.source) or mask.name) for mask in predicted.masks]


def predictions_for(truths: Sequence[Truth], predictions: Sequence[Found], problems: list[str]) -> dict[int, Found]:
    index = NameIndex(truth.name for truth in truths)
    attached = attach(predictions, index)
    # As for the ISIC challenge's scorer, a prediction's name need only hold its photo's: unet_ISIC_0000001_out.png.
    renamed = []
    for orphan in attached.orphans:
        *folders, name = parts_of(orphan.name)
        inner = (part for part in inner_names(key_of(name)) if not attached.masks or part.startswith("isic_"))
        if found := next(filter(index.find, ("/".join((*folders, part)) for part in inner)), None):
            renamed.append(orphan._replace(name=found))
    chosen = {}
    for number, rivals in (attach(renamed, index).masks | attached.masks).items():
        # A prediction for "arm_lesion", which has no true mask, is not one for "arm".
        rivals = [mask for mask in rivals if not photo_key(mask).endswith("lesion")] or rivals
        if len(rivals) > 1:
            problems.append(f"{rivals[0].source} and {rivals[1].source} are for the same photo; keep one")
        chosen[number] = rivals[0]
    for mask, numbers in attached.ambiguous:
        names = " or ".join(truths[number].name for number in numbers[:2])
        problems.append(f"{mask.source}: could be for {names}; give the predictions the same folders")
    return chosen


def match_masks(predicted: Path, truth: Path) -> Matching:
    """Each true mask with its prediction. Each side is a folder or a file of polygons; the truth may be a list."""
    for given in (predicted, truth):
        if not given.exists():
            raise UsageError(f"{given}: no such file or folder")
    found = Dataset()
    contents = read_contents(predicted, False, found)
    truths = with_groups_joined(find_truths(truth, NameIndex(mask.name for mask in contents.masks), found))
    if truths and all(one.standing == "predicted" for one in truths):
        found.notes.append(f"The masks in {truth.name} are unreviewed predictions: this is agreement, not accuracy")
    else:
        truths = without_exported_predictions(truths, found.notes, option=False)
    predictions = named_as_truths(contents, truths)
    chosen = predictions_for(truths, predictions, found.problems)
    if found.problems:
        raise DermsegError("\n  ".join(first_few(found.problems)))
    if not predictions or not truths:
        raise UsageError(". ".join([f"found no masks in {truth if predictions else predicted}", *found.notes]))
    if not chosen:
        raise DermsegError(
            f"none of the {len(truths)} true masks, such as {truths[0].name}, has a prediction, such as "
            f"{predictions[0].origin}. A prediction's name holds its photo's. For other names, give as the truth a CSV "
            "with the columns image, for the prediction's name, and mask"
        )
    matches = [Match(one, chosen[number].source if number in chosen else None) for number, one in enumerate(truths)]
    return Matching(matches, len(predictions) - len(chosen), found.notes)


def photos_for(names: Sequence[str], folder: Path) -> list[Path | None]:
    """The photo in `folder` of each name, which may be a mask's."""
    photos = without_copies([picture for picture in list_folder(folder).pictures if not picture.is_mask])
    index = NameIndex(photo.relative for photo in photos)
    found = (index.find(name, file_name=parts_of(name)[-1]) for name in names)
    return [photos[numbers[0]].path if len(numbers) == 1 else None for numbers in found]


class Matched(NamedTuple):
    rows: list[Truth | None]  # one for each name
    unmatched: list[Truth]
    problems: list[str]


def match_rows(rows: Sequence[Truth], names: Sequence[str], photos: Sequence[Path | None] = ()) -> Matched:
    problems: list[str] = []
    found = [Found(row.name, row.mask, str(number), ()) for number, row in enumerate(rows)]
    chosen = predictions_for([Truth(name, None, Path()) for name in names], found, problems)
    used = {int(one.origin) for one in chosen.values()}
    matched = [rows[int(chosen[number].origin)] if number in chosen else None for number in range(len(names))]
    return Matched(matched, [row for number, row in enumerate(rows) if number not in used], problems)


def side_by_side(sides: Sequence[Sequence[Truth]]) -> list[tuple[Truth | None, ...]]:
    """For each photo that any side has, the row of each side."""
    lines: list[tuple[Truth | None, ...]] = []
    for count, rows in enumerate(sides):
        firsts = [next(filter(None, line)) for line in lines]
        matched = match_rows(rows, [row.name for row in firsts], [row.image for row in firsts])
        if matched.problems:
            raise DermsegError("\n  ".join(first_few(matched.problems)))
        lines = [(*line, row) for line, row in zip(lines, matched.rows, strict=True)]
        lines += [(*[None] * count, row) for row in matched.unmatched]
    return lines
