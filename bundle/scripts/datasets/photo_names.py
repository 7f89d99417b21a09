"""The one rule by which a name in a mask, a table or a list finds its photo."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ..formats.picture_formats import stem_of
from .layouts import (
    ANNOTATOR_ENDING,
    KIND_WORDS,
    LABEL_STUDIO_PREFIX,
    MASK_BEGINNING,
    MASK_ENDING,
    NNUNET_SPLITS,
    PHOTO_ENDING,
    SPLIT_WORD,
    SPLITS,
    as_uploaded,
)

NUMBER = re.compile(r"0*([0-9]+)(\.0)?")
MOST_FITS = 20  # More need not be looked at, since two already make a name ambiguous.


def caseless(name: str) -> str:
    """Names that some file system takes for the same file become equal."""
    return unicodedata.normalize("NFC", name).casefold()


def some(names: Iterable[str], most: int = 5) -> str:
    """For a message: "a, b, c and 4 more"."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def first_few(lines: Sequence[str], most: int = 10) -> list[str]:
    """Shortens a list of messages that have one cause."""
    return [*lines[:most], f"and {len(lines) - most} more like these"] if len(lines) > most + 1 else list(lines)


@lru_cache(maxsize=2**16)
def words(name: str) -> frozenset[str]:
    """`JPEGImages_v2` has jpeg, images and v."""
    whole = KIND_WORDS.intersection(re.findall("[a-z]+", name.lower()))  # `GTs` is one word.
    return whole.union(word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


@lru_cache(maxsize=2**16)
def split_named(name: str) -> str | None:
    """The split in a name such as `TrainDataset`, if it has exactly one."""
    if name.lower() in NNUNET_SPLITS:
        return NNUNET_SPLITS[name.lower()]
    run_together = re.sub("[^a-z]", "", name.lower())  # for TESTimages and held_out
    matches = map(SPLIT_WORD.fullmatch, (*words(name), run_together))
    splits = {SPLITS[match[1]] for match in matches if match}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(maxsize=2**16)
def parts_of(name: str) -> tuple[str, ...]:
    """The folders and file name of a path written on any system."""
    return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")) or ("",)


@lru_cache(maxsize=2**16)
def key_of(name: str) -> str:
    """A file's name in lower case, without its picture suffix."""
    return caseless(stem_of(stem_of(name)))  # Twice, since some tools name the mask of a.jpg a.jpg.png.


@lru_cache(maxsize=2**16)
def short_forms(key: str) -> tuple[str, ...]:
    """A key, then what is left as each ending comes off: `a_mask_rater1`, `a_mask`, `a`."""
    forms = [key]
    for ending in (ANNOTATOR_ENDING, MASK_ENDING, ANNOTATOR_ENDING, PHOTO_ENDING):
        match = ending.search(forms[-1])
        if match and match.start():
            forms.append(stem_of(forms[-1][: match.start()]))
    for beginning in (MASK_BEGINNING, LABEL_STUDIO_PREFIX):
        match = beginning.match(forms[-1])
        if match:
            forms.append(forms[-1][match.end() :])
    number = NUMBER.fullmatch(forms[-1])
    if number and number[1] != forms[-1]:  # A spreadsheet makes 7 or 7.0 of 007.
        forms.append(number[1])
    return tuple(forms)


class Place(NamedTuple):
    """What the folders of a path say about its file."""

    split: str | None
    owners: frozenset[str]  # folders such as patient_7: those that name no kind of picture and no split
    marks: frozenset[str]  # all that another path can share with it: `Part1_Data` and `Part1_GroundTruth` share part1


@lru_cache(maxsize=2**16)
def place_of(folders: tuple[str, ...]) -> Place:
    split = next(filter(None, map(split_named, reversed(folders))), None)
    general = {caseless(name) for name in folders if words(name) & KIND_WORDS or split_named(name)}
    owners = frozenset(map(caseless, folders)) - general
    pieces = {piece for name in general for piece in re.split(r"[\W_]+", name)} - KIND_WORDS
    return Place(split, owners, frozenset(filter(None, (split, *owners, *general, *pieces))))


class Namesakes:
    """The paths that have one name. A lookup stays quick however many patients' folders hold an IMG_1.jpg."""

    def __init__(self, numbers: list[int], places: Sequence[Place]) -> None:
        self.numbers = numbers
        self.places = places
        self.by_mark: defaultdict[str, list[int]] = defaultdict(list)
        for number in numbers:
            for mark in places[number].marks:
                self.by_mark[mark].append(number)
        self._answers: dict[tuple[str, ...], list[int]] = {}

    def _rarest_first(self, marks: frozenset[str]) -> list[str]:
        known = (mark for mark in marks if mark in self.by_mark)
        return sorted(known, key=lambda mark: (len(self.by_mark[mark]), mark))

    def nearest(self, marks: frozenset[str], hints: frozenset[str]) -> list[int]:
        """The paths that share the most with another path's `marks`, and then with the `hints`."""
        shared = (*self._rarest_first(marks), *self._rarest_first(hints - marks))
        if shared not in self._answers:
            found = self.by_mark[shared[0]] if shared else self.numbers
            for mark in shared[1:]:
                found = [number for number in found if mark in self.places[number].marks] or found
            # masks/a.png goes with images/a.jpg, and not with images/extra/a.jpg.
            named = {*shared, None}
            without_more = [n for n in found if self.places[n].owners <= named and self.places[n].split in named]
            self._answers[shared] = without_more or found
        return self._answers[shared]


class NameIndex:
    """Finds paths by name: in any letter case, with or without the suffix or a mask's ending, and by their folders."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(paths)
        self._places: list[Place] = []
        self._files: list[str] = []
        # By ("key", a path's key), and by ("shorter", each other of its short forms).
        self._numbers: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._namesakes: dict[tuple[str, str], Namesakes] = {}
        for number, path in enumerate(self.paths):
            parts = parts_of(path)
            key, *shorter = short_forms(key_of(parts[-1]))
            self._places.append(place_of(parts[:-1]))
            self._files.append(caseless(parts[-1]))
            for entry in (("key", key), *(("shorter", bare) for bare in shorter)):
                self._numbers[entry].append(number)
        self._owners = {owner for place in self._places for owner in place.owners}

    def __contains__(self, key: str) -> bool:
        return ("key", key) in self._numbers

    def find(self, path: str, hints: Sequence[str] = (), file_name: str = "") -> list[int]:
        """The numbers of the paths that fit `path` best.

        A folder in `path` can rule a fit out. `hints`, which may be names of folders, and the `file_name` with its
        suffix only choose among namesakes.
        """
        parts = parts_of(path)
        place = place_of(parts[:-1])
        keys = short_forms(key_of(parts[-1]))
        found = self._numbers.get(("key", keys[0]), [])
        if len(found) == 1 and self._allows(place, self._places[found[0]]):  # the usual case, made quick
            return [*found]
        entries = [("key", key) for key in keys]
        if LABEL_STUDIO_PREFIX.match(keys[0]):  # 20240101-1.jpg and 20240202-1.jpg differ, though both shorten to 1.
            entries.append(("shorter", keys[0]))
        else:
            entries += [("shorter", key) for key in keys]
        for entry in entries:
            found = self._nearest(entry, place, hints)
            if found:
                return self._with_file_name(found, caseless(file_name))
        upload = LABEL_STUDIO_PREFIX.match(keys[0])
        found = self._by_upload_name.get(keys[0][upload.end() :], []) if upload else []
        return [number for number in found[:MOST_FITS] if self._allows(place, self._places[number])]

    @cached_property
    def _by_upload_name(self) -> dict[str, list[int]]:
        numbers = defaultdict(list)
        for number, file in enumerate(self._files):
            numbers[as_uploaded(key_of(file))].append(number)
        return dict(numbers)

    def _nearest(self, entry: tuple[str, str], place: Place, hints: Sequence[str]) -> list[int]:
        found = self._numbers.get(entry, [])
        if len(found) > 1:
            if entry not in self._namesakes:
                self._namesakes[entry] = Namesakes(found, self._places)
            found = self._namesakes[entry].nearest(place.marks, place_of(tuple(hints)).marks)
        return [number for number in found[:MOST_FITS] if self._allows(place, self._places[number])]

    def _with_file_name(self, numbers: list[int], file_name: str) -> list[int]:
        same_file = [number for number in numbers if self._files[number] == file_name]
        same_stem = [number for number in numbers if stem_of(self._files[number]) == file_name]
        return same_file or same_stem or numbers

    def _allows(self, asker: Place, other: Place) -> bool:
        """test/a.png is not the mask of train/a.jpg, nor pat1/a.png that of pat0/a.jpg."""
        if asker.split and other.split not in (None, asker.split):
            return False
        return not other.owners or all(owner in other.marks for owner in asker.owners if owner in self._owners)

    def closeness(self, number: int, path: str, hints: Sequence[str] = ()) -> tuple[int, int, int]:
        """If several paths lead to one photo, the path with the greatest closeness wins."""
        parts = parts_of(path)
        own = self._places[number]
        same_key = key_of(parts[-1]) == key_of(self._files[number])
        return same_key, len(own.marks & place_of(parts[:-1]).marks), len(own.marks & place_of(tuple(hints)).marks)

    def shared_owners(self, number: int, path: str) -> int:
        return len(self._places[number].owners & place_of(parts_of(path)[:-1]).owners)


def real_place(photo: Path) -> Path:
    """Follows links in its folders, but not the file's own: identical photos may be links to one file."""
    return photo.parent.resolve() / photo.name
