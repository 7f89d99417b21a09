"""Gives photos their masks, from pictures, drawings and output folders, and accounts for what is left over."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..formats.annotations import Drawing
from ..storage.ledger import StoredMask
from .attaching import Found, attach, name_annotators, report_outranked, several_masks
from .found_tables import TABLE_ENDINGS, find_rows
from .listing import File, Picture, channel_faults, folder_kind
from .metadata import described
from .names import NameIndex, first_few, parts_of, place_of, real_place, some
from .outputs import folder_given, is_truth, report_left_out
from .truth import Dataset, Pair

NAMING_RULE = (
    "A mask is named after its photo, and either lies in a folder such as masks/ or labels/ or ends in _mask or "
    "_segmentation. For other names, give as DATA a CSV with the columns image and mask"
)


def files_beside(folders: Iterable[Path]) -> list[File]:
    """Where the tables about photos outside the dataset would be: in their folder, or next to their images/."""
    places = {place for f in folders for place in ([f, f.parent] if folder_kind((f.name,)) else [f])}
    names = ((place, name) for place in sorted(places) for name in sorted(os.listdir(place)))
    tables = (File(place, (), name) for place, name in names if name.lower().endswith(TABLE_ENDINGS))
    return [table for table in tables if not table.name.startswith(".") and table.path.is_file()]


class Pairing:
    """Gathers photos, then their masks from each kind of source, and ends with the dataset."""

    def __init__(self, data: Path, photos: Sequence[Picture]) -> None:
        self.data, self.dataset = data, Dataset()
        self.names = [photo.relative for photo in photos]
        self.paths = [photo.path for photo in photos]
        self.index = NameIndex(self.names)
        self.masks: defaultdict[int, list[Found]] = defaultdict(list)
        self.orphans: list[Found] = []
        self.explained: set[int] = set()  # the photos whose lack of a mask has been reported, or needs no report
        self.in_progress: set[Path] = set()  # the folders whose photos are still being labelled
        self.outside: set[Path] = set()  # the folders of photos that lie outside the dataset
        self._numbers: dict[str, int] = {}
        for photo, fault in channel_faults(photos).items():
            self.explained.add(self.number_of(photo.path, photo.relative))
            self.dataset.problems.append(fault)
        self.dataset.problems = first_few(self.dataset.problems, 3)
        self.faulty = frozenset(self.explained)

    def number_of(self, photo: Path, name: str) -> int:
        """A photo outside the dataset joins it under `name`."""
        if not self._numbers:
            self._numbers = {str(real_place(path)): number for number, path in enumerate(self.paths)}
        number = self._numbers.setdefault(str(real_place(photo)), len(self.paths))
        if number == len(self.paths):
            self.names.append(name)
            self.paths.append(photo)
        return number

    def add_masks(self, masks: Iterable[Found]) -> None:
        """A photo that has masks from an earlier call keeps only those: they were made from its polygons."""
        attached = attach(masks, self.index)
        outranked = [mask for number, found in attached.masks.items() if number in self.masks for mask in found]
        self.dataset.notes += report_outranked(outranked)
        self.masks.update({number: found for number, found in attached.masks.items() if number not in self.masks})
        self.orphans += attached.orphans
        ambiguous = []
        for mask, numbers in attached.ambiguous:
            self.explained.update(numbers)
            ambiguous.append(f"{mask.source}: fits several photos: {some(self.names[number] for number in numbers)}")
        self.dataset.problems += first_few(ambiguous)

    def add_drawings(self, drawn: Iterable[Found]) -> None:
        by_name = []
        for found in drawn:
            assert isinstance(found.source, Drawing)
            file, name = found.source.file, found.source.name
            if self.index.find(found.name):
                by_name.append(found)
            elif os.path.isfile(photo := file.parent / name) and photo != file:
                shown = photo.name if os.path.isabs(name) else "/".join(parts_of(name))
                self.masks[self.number_of(photo, shown)].append(found)
                self.outside.add(photo.parent.resolve())
            else:  # A photo and its file were renamed together, and the name inside is the old one.
                renamed = found._replace(name=found.name.rpartition("/")[0] + f"/{file.stem}")
                by_name.append(renamed if self.index.find(renamed.name) else found)
        self.add_masks(by_name)

    def add_output(self, folder: Path, masks: Sequence[StoredMask], include_predicted: bool) -> None:
        folders = folder.relative_to(self.data).parts
        left_out, lost = [], []
        for stored in masks:
            number = self._photo_of(stored, folders)
            if number is not None:
                self.explained.add(number)
                self.in_progress.add(self.paths[number].parent)
            if not is_truth(stored, include_predicted):
                if number not in self.masks:
                    left_out.append(stored)
            elif number is None or stored.changed:
                lost.append(f"{stored.mask}: {stored.problem}")
            elif stored.standing != "predicted" or number not in self.masks:
                origin = "/".join((*folders, stored.mask.name))
                found = Found(stored.name, stored.mask, origin, folders, "", stored.standing, stored.mm_per_pixel)
                self.masks[number] = [*(mask for mask in self.masks[number] if mask.standing != "predicted"), found]
        self.dataset.problems += first_few(lost)
        self.dataset.notes += report_left_out(folder, left_out)

    def _photo_of(self, stored: StoredMask, folders: Sequence[str]) -> int | None:
        if stored.photo is None:
            found = self.index.find(stored.name, folders, parts_of(stored.name)[-1])
            return found[0] if len(found) == 1 else None
        count = len(self.paths)
        number = self.number_of(stored.photo, "/".join((*folders, stored.name)))
        if number == count and (folder := folder_given(stored)):
            self.outside.add(folder)
        return number

    def report_unpaired(self) -> None:
        notes, problems = self.dataset.notes, self.dataset.problems
        bare = [n for n in range(len(self.paths)) if n not in self.masks and n not in self.explained]
        if self.orphans and not self.paths:
            problems.append(f"{self.data}: holds {len(self.orphans)} masks and no photos; put those in it, as images/")
            return
        if not self.masks and (self.orphans or (bare and not self.explained)):
            photos = f"{len(bare)} photos" + (f", such as {self.names[bare[0]]}," if bare else "")
            masks = f"{len(self.orphans)} masks" + (f", such as {self.orphans[0].origin}," if self.orphans else ",")
            problems.append(f"{self.data}: found {photos} and {masks} but no pair. {NAMING_RULE}")
            return
        labelled = {self.paths[number].parent for number in self.masks} - self.in_progress
        missed = [number for number in bare if self.paths[number].parent in labelled]
        problems += first_few([f"{self.paths[number]}: a photo without a mask" for number in missed], 50)
        problems += first_few([f"{mask.source}: a mask without a photo" for mask in self.orphans], 50)
        if spare := [self.names[number] for number in bare if self.paths[number].parent not in labelled]:
            folders = dict.fromkeys(f"{name.rpartition('/')[0] or '.'}/" for name in spare)
            notes.append(f"Left out {len(spare)} photos without masks, in {some(folders)}")

    def finish(self, tables: Sequence[File]) -> Dataset:
        index = NameIndex(self.names) if len(self.names) > len(self.index.paths) else self.index
        rows = find_rows(tables, files_beside(self.outside), index, self.masks, self.dataset) if self.masks else {}
        annotators = name_annotators(self.masks)
        several = []
        for number, masks in sorted(self.masks.items()):
            if number not in annotators:
                several.append(several_masks(self.paths[number], masks))
            elif number not in self.faulty:
                pair = self._pair(number, masks, annotators[number])
                listed = described(pair, rows.get(number))
                # Where a folder and a list disagree, a photo is rather held out than trained on.
                split = max(pair.split, listed.split, key=[None, "train", "validation", "test"].index)
                self.dataset.pairs.append(listed if split == listed.split else replace(listed, split=split))
        self.dataset.problems += first_few(several)
        return self.dataset

    def _pair(self, number: int, masks: Sequence[Found], annotators: tuple[str, ...]) -> Pair:
        name, first = self.names[number], masks[0]
        split = place_of(parts_of(name)[:-1]).split or place_of(parts_of(first.name)[:-1]).split
        return Pair(
            name,
            self.paths[number],
            first.source,
            split,
            masks=tuple(mask.source for mask in masks),
            annotators=annotators,
            standing=first.standing,
            mm_per_pixel=first.mm_per_pixel,
        )
