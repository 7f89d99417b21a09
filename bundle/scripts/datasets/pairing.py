"""Gives each photo its masks, and accounts for what is left over."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ..formats.picture_formats import stem_of
from ..parallel import in_order
from ..wording import counted
from . import layouts
from .annotators import may_name_an_annotator
from .candidates import FoundFiles, FoundMask
from .folder_contents import channel_faults
from .photo_formats import format_to_use
from .photo_names import NameIndex, caseless, first_few, parts_of, place_of, some, words
from .rows import Dataset

NAMING_RULE = (
    "A mask is named after its photo, and either lies in a folder such as masks/ or labels/ or ends in _mask or "
    "_segmentation. For other names, give as DATA a CSV with the columns image and mask; "
    "`dermseg check DATA --write-list list.csv` writes one for you to complete"
)


class Pairing:
    """The masks of each photo. A photo is known by its number, which is its place in `names` and `paths`."""

    def __init__(self, files: FoundFiles, dataset: Dataset) -> None:
        self.files = files
        self.dataset = dataset
        self.names = [photo.relative for photo in files.photos]
        self.paths: list[Path | None] = [photo.path for photo in files.photos]  # None for a photo that is not there
        self.index = NameIndex(self.names)
        self.masks: defaultdict[int, list[FoundMask]] = defaultdict(list)
        self.orphans: list[FoundMask] = []  # the masks without a photo
        self.guessed: set[int] = set()  # the photos whose names were made from their masks'
        self._explained: set[int] = set()  # the photos whose lack of a mask has been reported
        self._numbers: dict[object, int] = {}
        self._resolved = cache(Path.resolve)

    def add(self, masks: Sequence[FoundMask], needs_photos: bool) -> None:
        if any(mask.photo for mask in masks):
            self._numbers = {self._key_of(photo.path): number for number, photo in enumerate(self.files.photos)}
        ambiguous = defaultdict(list)  # masks, by the numbers of the photos that fit them
        for mask in masks:
            if mask.photo:
                is_there = needs_photos or mask.stored or os.path.isfile(mask.photo)
                numbers = [self._number_of(self._key_of(mask.photo), mask.name, mask.photo if is_there else None)]
            else:
                numbers = self._photos_by_name(mask)
            if len(numbers) == 1:
                self.masks[numbers[0]].append(mask)
            elif numbers:
                ambiguous[tuple(numbers)].append(mask)
            else:
                self.orphans.append(mask)
        errors = self._choose_among_formats(ambiguous)
        self._drop_masks_of_other_folders()
        self._refuse_single_channels()
        self.dataset.problems += first_few(errors)

    def _choose_among_formats(self, ambiguous: Mapping[tuple[int, ...], Sequence[FoundMask]]) -> list[str]:
        """Pairs the masks whose photos are one photo in several formats, and gives an error for each other."""
        rivals = [[self.files.photos[number] for number in numbers] for numbers in ambiguous]
        errors = []
        left_out = []
        for (numbers, masks), photos, chosen in zip(
            ambiguous.items(), rivals, in_order(format_to_use, rivals), strict=True
        ):
            self._explained.update(numbers)
            if chosen:
                self.masks[numbers[photos.index(chosen)]] += masks
                left_out += [photo.relative for photo in photos if photo != chosen]
            else:
                names = some(photo.relative for photo in photos)
                errors += [f"{mask.source}: fits several photos: {names}" for mask in masks]
        if left_out:
            count = counted(len(left_out), "copy", "copies")
            self.dataset.notes.append(f"Left out {count} of photos in another format: {some(left_out, 3)}")
        return errors

    def _key_of(self, photo: Path) -> tuple[Path, str]:
        return self._resolved(photo.parent), photo.name

    def _number_of(self, key: object, name: str, path: Path | None) -> int:
        """A photo that is new joins the dataset under `name`."""
        number = self._numbers.setdefault(key, len(self.paths))
        if number == len(self.paths):
            self.names.append(name)
            self.paths.append(path)
        return number

    def _photos_by_name(self, mask: FoundMask) -> list[int]:
        numbers = self.index.find(mask.name, file_name=mask.photo_file) if self.index.paths else []
        if not mask.stored:
            return numbers
        # Its photo has moved, and another patient's may have the same name.
        self._explained.update(numbers)
        return [number for number in numbers if mask.stored.origin.is_unchanged(str(self.paths[number]))][:1]

    def _drop_masks_of_other_folders(self) -> None:
        """Beside pat0/a.png, pat1/a.png is no second mask for pat0/a.jpg, even if pat1 has no photos."""
        for number, masks in self.masks.items():
            by_name = [mask for mask in masks if not mask.photo]
            if len(by_name) > 1:
                shared = [self.index.shared_owners(number, mask.name) for mask in by_name]
                far = [mask for mask, count in zip(by_name, shared, strict=True) if count < max(shared)]
                self.orphans += far
                self.masks[number] = [mask for mask in masks if mask not in far]

    def _refuse_single_channels(self) -> None:
        faults = channel_faults(self.files.photos)
        if not faults:
            return
        for number, photo in enumerate(self.files.photos):
            if photo in faults:
                self._explained.add(number)
                self.masks.pop(number, None)
        self.dataset.problems += first_few(list(faults.values()), 3)

    def name_missing_photos(self, beside: Sequence[str] | None) -> None:
        """Makes up a photo for each mask that has none.

        Only the names of other masks, `beside`, can show whether anna/a.png and ben/a.png are of two patients or by
        two annotators. Without such names they are of two patients.
        """
        photo_folders = {caseless(folder) for name in beside or () for folder in parts_of(name)[:-1]}
        photo_depths = {
            depth
            for mask in self.orphans
            for depth, folder in enumerate(parts_of(mask.name)[:-1])
            if caseless(folder) in photo_folders
        }

        def is_annotator(depth: int, folder: str) -> bool:
            name_says_so = bool(words(folder) & layouts.MASK_WORDS) or layouts.is_annotators_folder(folder)
            photos_lack_it = beside is not None and depth not in photo_depths
            return (name_says_so or photos_lack_it) and may_name_an_annotator(folder)

        def shared_folders(mask: FoundMask) -> tuple[str, ...]:
            folders = enumerate(parts_of(mask.name)[:-1])
            return tuple(folder for depth, folder in folders if not is_annotator(depth, folder))

        by_photo = defaultdict(list)
        for mask in self.orphans:
            place = place_of(shared_folders(mask))
            file, is_guess = photo_file_of(mask)
            by_photo[place.split, place.owners, caseless(stem_of(file) if is_guess else file)].append(mask)
        for key, masks in by_photo.items():
            file, is_guess = photo_file_of(masks[0])
            folders = shared_folders(masks[0]) if len(masks) > 1 else parts_of(masks[0].name)[:-1]
            number = self._number_of(key, "/".join((*folders, file)), None)
            self.masks[number] += masks
            if is_guess:
                self.guessed.add(number)
        self.orphans = []

    def report_unpaired(self, data: Path) -> None:
        dataset = self.dataset
        unread = self.files.unread
        photos = {number: path for number, path in enumerate(self.paths) if path}
        unmasked = {}
        if self.files.wants_all_photos:
            unmasked = {n: path for n, path in photos.items() if n not in self.masks and n not in self._explained}
        orphans = [mask for mask in self.orphans if not mask.stored]
        dataset.unpaired += [(path, None) for path in unmasked.values()]
        dataset.unpaired += [(None, mask.source) for mask in orphans]

        if unmasked or not self.masks:  # The unread files may hold the masks that are missing.
            dataset.problems += first_few(unread)
        else:
            dataset.notes += first_few([f"Not used: {error.removeprefix(f'{data}{os.sep}')}" for error in unread])

        has_other_cause = bool(self._explained or self.orphans or unread)
        if orphans and not photos:
            dataset.problems.append(why_no_photos(data, orphans))
        elif not self.masks and (orphans or (unmasked and not has_other_cause)):
            dataset.problems.append(why_no_pair(data, [self.names[number] for number in unmasked], orphans))
        else:
            self._report_unmasked(unmasked, photos)
            dataset.problems += first_few([f"{mask.source}: a mask without a photo" for mask in orphans], 50)

    def _report_unmasked(self, unmasked: dict[int, Path], photos: dict[int, Path]) -> None:
        """A photo without a mask is an error only in a folder whose photos should all have one."""
        masked = [(photos[number].parent, masks) for number, masks in self.masks.items() if number in photos]
        in_review = {folder for folder, masks in masked if any(mask.stored for mask in masks)}
        labelled = {folder for folder, _ in masked} - in_review
        complete = {folder for folder in labelled if not is_partly_labelled(folder)}
        missed = [path for path in unmasked.values() if path.parent in complete]
        self.dataset.problems += first_few([f"{path}: a photo without a mask" for path in missed], 50)
        spare = [self.names[number] for number, path in unmasked.items() if path.parent not in complete]
        if spare:
            places = dict.fromkeys(f"{name.rpartition('/')[0] or '.'}/" for name in spare)
            self.dataset.notes.append(f"Left out {len(spare)} photos without masks, in {some(places)}")


def is_partly_labelled(photo_folder: Path) -> bool:
    return any((photo_folder / sign).is_dir() for sign in layouts.PARTLY_LABELLED)


def why_no_photos(data: Path, masks: Sequence[FoundMask]) -> str:
    if data.is_dir():
        return f"{data}: holds {len(masks)} masks and no photos; put the photos in it, as images/"
    return f"{data}: found none of its photos ({some(mask.photo_file for mask in masks)}); put it in their folder"


def why_no_pair(data: Path, photos: Sequence[str], masks: Sequence[FoundMask]) -> str:
    photo = f", such as {photos[0]}," if photos else ""
    mask = f", such as {masks[0].shown_as}" if masks else ""
    found = f"{counted(len(photos), 'photo')}{photo} and {counted(len(masks), 'mask')}{mask}"
    return f"{data}: found {found}, but no pair. {NAMING_RULE}"


def photo_file_of(mask: FoundMask) -> tuple[str, bool]:
    """The name of a mask's photo, and whether that is a guess from the mask's own."""
    name = parts_of(mask.name)[-1]
    stem = stem_of(name)
    if name == mask.photo_file:
        return name, stem == name
    if stem_of(stem) != stem:  # a.jpg.png
        return stem, False
    bare = stem
    for ending in (layouts.ANNOTATOR_ENDING, layouts.SURE_MASK_ENDING, layouts.ANNOTATOR_ENDING):
        found = ending.search(bare.lower())
        if found and found.start():
            bare = bare[: -len(found[0])]
    suffix = name[len(stem) :]
    return bare + suffix, True
