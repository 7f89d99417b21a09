"""Gives each photo its masks, and accounts for what is left over."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..formats.picture_formats import stem_of
from . import layouts
from .annotators import names_somebody
from .candidates import UNDECIDED, FoundFiles, FoundMask
from .folder_contents import channel_faults
from .photo_names import NameIndex, caseless, first_few, parts_of, place_of, some, words
from .rows import Dataset, file_of

NAMING_RULE = (
    "A mask is named after its photo, and either lies in a folder such as masks/ or labels/ or ends in _mask or "
    "_segmentation. For other names, give as DATA a CSV with the columns image and mask; "
    "`dermseg check DATA --write-list list.csv` writes one for you to complete"
)


class Pairing:
    """Photos have numbers. One that is not there has a name and no path."""

    def __init__(self, finds: FoundFiles, dataset: Dataset) -> None:
        self.finds, self.dataset = finds, dataset
        self.names = [photo.relative for photo in finds.photos]
        self.paths: list[Path | None] = [photo.path for photo in finds.photos]
        self.index = NameIndex(self.names)
        self.masks: defaultdict[int, list[FoundMask]] = defaultdict(list)
        self.orphans: list[FoundMask] = []
        self.guessed: set[int] = set()  # the photos whose names were made from their masks'
        self.explained: set[int] = set()  # the photos whose lack of a mask has been reported
        self._numbers: dict[object, int] = {}
        self._real = cache(Path.resolve)

    def number_of(self, key: object, name: str, path: Path | None) -> int:
        """A photo that is new joins the dataset under `name`."""
        number = self._numbers.setdefault(key, len(self.paths))
        if number == len(self.paths):
            self.names.append(name)
            self.paths.append(path)
        return number

    def add(self, masks: Sequence[FoundMask], needs_photos: bool) -> None:
        if any(mask.photo for mask in masks):
            self._numbers = {(self._real(p.path.parent), p.name): n for n, p in enumerate(self.finds.photos)}
        ambiguous = []
        for mask in masks:
            if photo := mask.photo:
                path = photo if needs_photos or mask.stored or os.path.isfile(photo) else None
                self.masks[self.number_of((self._real(photo.parent), photo.name), mask.name, path)].append(mask)
                continue
            found = self.index.find(mask.name, file_name=mask.photo_file) if self.index.paths else []
            if mask.stored:  # Its photo has moved, and another patient's may have the same name.
                self.explained.update(found)
                found = [n for n in found if mask.stored.entry.origin.is_unchanged(str(self.paths[n]))][:1]
            if len(found) == 1:
                self.masks[found[0]].append(mask)
            elif found:
                self.explained.update(found)
                ambiguous.append(f"{mask.source}: fits several photos: {some(self.names[n] for n in found)}")
            else:
                self.orphans.append(mask)
        for number, rivals in self.masks.items():
            # Beside pat0/a.png, pat1/a.png is no second mask for pat0/a.jpg, even if pat1 has no photos.
            if len(by_name := [mask for mask in rivals if not mask.photo]) > 1:
                nearness = [self.index.shared_owners(number, mask.name) for mask in by_name]
                far = [mask for mask, near in zip(by_name, nearness, strict=True) if near < max(nearness)]
                self.orphans += far
                rivals[:] = [mask for mask in rivals if mask not in far]
        faults = channel_faults(self.finds.photos)
        for number, picture in enumerate(self.finds.photos if faults else ()):
            if picture in faults:
                self.explained.add(number)
                self.masks.pop(number, None)
        self.dataset.problems += [*first_few(list(faults.values()), 3), *first_few(ambiguous)]

    def adopt_orphans(self, beside: Sequence[str] | None) -> None:
        """Makes up a photo for each mask that has none.

        Only the names of other masks, `beside`, can show whether anna/a.png and ben/a.png are of two patients or by
        two annotators. Without such names they are of two patients.
        """
        known = {caseless(folder) for name in beside or () for folder in parts_of(name)[:-1]}
        folders_of = [parts_of(mask.name)[:-1] for mask in self.orphans]
        depths = {depth for own in folders_of for depth, folder in enumerate(own) if caseless(folder) in known}

        def may_be_annotator(depth: int, folder: str) -> bool:
            is_said = bool(words(folder) & layouts.MASK_WORDS or layouts.ANNOTATOR_ENDING.search(f"_{folder.lower()}"))
            return (is_said or (beside is not None and depth not in depths)) and names_somebody(folder)

        photos = defaultdict(list)
        for mask, own in zip(self.orphans, folders_of, strict=True):
            folders = tuple(folder for depth, folder in enumerate(own) if not may_be_annotator(depth, folder))
            file, is_guess = photo_file_of(mask)
            key = caseless(stem_of(file) if is_guess else file)
            photos[place_of(folders).split, place_of(folders).owners, key].append((mask, folders, file, is_guess))
        for place, entries in photos.items():
            mask, folders, file, is_guess = entries[0]
            number = self.number_of(
                place, "/".join((*(folders if entries[1:] else parts_of(mask.name)[:-1]), file)), None
            )
            self.masks[number] += [entry[0] for entry in entries]
            self.guessed.update([number] if is_guess else [])
        self.orphans = []

    def drop_repeats(self) -> None:
        """Leaves out the masks that only repeat a better one of the same photo, or were a step on the way to it."""
        outlines, replaced, exported, repeating = [], 0, self.finds.exported, set()
        for number, masks in ((number, masks) for number, masks in self.masks.items() if masks[1:]):
            if self.paths[number] not in exported and not all(mask.is_export for mask in masks):
                repeating |= {entry.key for mask in masks if (entry := exported.get(file_of(mask.source)))}
                masks[:] = [mask for mask in masks if not mask.is_export]
            count = len(masks)
            if any(m.stored and m.stored.from_others and m.standing not in UNDECIDED for m in masks):
                masks[:] = [mask for mask in masks if mask.settles] or [mask for mask in masks if mask.stored]
            replaced += count - len(masks)
            if any(mask.is_picture for mask in masks):
                outlines += [mask.origin for mask in masks if not (mask.is_picture or mask.stored)]
                masks[:] = [mask for mask in masks if mask.is_picture or mask.stored]
        # An export that repeats this dataset also repeats its splits, or made some up.
        self.finds.tables = [t for t in self.finds.tables if not ((e := exported.get(t.path)) and e.key in repeating)]
        if outlines:
            note = f"Left out {len(outlines)} outlines of photos that also have a mask as a picture"
            self.dataset.notes.append(f"{note}: {some(outlines, 3)}")
        if replaced:
            self.dataset.notes.append(f"Left out {replaced} masks that a decision in `dermseg review --from` replaces")

    def report_unpaired(self, data: Path) -> None:
        problems, finds = self.dataset.problems, self.finds
        paths = {number: path for number, path in enumerate(self.paths) if path}
        bare = [n for n in paths if finds.wants_all_photos and n not in self.masks and n not in self.explained]
        lost = [mask for mask in self.orphans if not mask.stored]
        self.dataset.loose += [*((paths[number], None) for number in bare), *((None, mask.source) for mask in lost)]
        if bare or not self.masks:  # They may hold the masks that are missing.
            problems += first_few(finds.unread)
        else:
            self.dataset.notes += first_few(
                [f"Not used: {line.removeprefix(f'{data}{os.sep}')}" for line in finds.unread]
            )
        if lost and not paths:
            hint = f"found none of its photos ({some(mask.photo_file for mask in lost)}); put it in their folder"
            few = f"holds {len(lost)} masks and no photos; put the photos in it, as images/"
            problems.append(f"{data}: {few if data.is_dir() else hint}")
        elif not self.masks and (lost or (bare and not (self.explained or self.orphans or finds.unread))):
            photos = f"{len(bare)} photos" + (f", such as {self.names[bare[0]]}," if bare else "")
            masks = f"{len(lost)} masks" + (f", such as {lost[0].origin}," if lost else ",")
            problems.append(f"{data}: found {photos} and {masks} but no pair. {NAMING_RULE}")
        else:
            folders = {paths[number].parent for number in self.masks if number in paths}
            in_review = {
                paths[n].parent for n, masks in self.masks.items() if n in paths and any(m.stored for m in masks)
            }
            labelled = {f for f in folders - in_review if not any((f / m).is_dir() for m in layouts.PARTLY_LABELLED)}
            missed = [paths[number] for number in bare if paths[number].parent in labelled]
            problems += first_few([f"{path}: a photo without a mask" for path in missed], 50)
            problems += first_few([f"{mask.source}: a mask without a photo" for mask in lost], 50)
            if spare := [self.names[number] for number in bare if paths[number].parent not in labelled]:
                places = dict.fromkeys(f"{name.rpartition('/')[0] or '.'}/" for name in spare)
                self.dataset.notes.append(f"Left out {len(spare)} photos without masks, in {some(places)}")


def photo_file_of(mask: FoundMask) -> tuple[str, bool]:
    """The name of a mask's photo, and whether that is a guess from the mask's own."""
    name = parts_of(mask.name)[-1]
    if name == mask.photo_file:
        return name, stem_of(name) == name
    if stem_of(stem := stem_of(name)) != stem:  # a.jpg.png
        return stem, False
    bare = stem
    for ending in (layouts.ANNOTATOR_ENDING, layouts.SURE_MASK_ENDING, layouts.ANNOTATOR_ENDING):
        if (found := ending.search(bare.lower())) and found.start():
            bare = bare[: -len(found[0])]
    return bare + name[len(stem) :], True
