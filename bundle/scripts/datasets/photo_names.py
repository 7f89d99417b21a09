"""The one rule by which a name in a mask, a table or a list finds its photo."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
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
)

NUMBER = re.compile(r"0*([0-9]+)(\.0)?")
MOST_FITS = 20  # More need not be looked at, since two already make a name ambiguous.


def caseless(name: str) -> str:
    """Names that some file system takes for the same file become equal."""
    return unicodedata.normalize("NFC", name).casefold()


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def first_few(lines: Sequence[str], most: int = 10) -> list[str]:
    """Shortens a list of messages that have one cause."""
    return [*lines[:most], f"and {len(lines) - most} more like these"] if len(lines) > most + 1 else list(lines)


@lru_cache(maxsize=2**16)
def words(name: str) -> frozenset[str]:
    """`JPEGImages_v2` has jpeg, images and v."""
    whole = KIND_WORDS.intersection(re.findall("[a-z]+", name.lower()))  # GTs
    return whole.union(word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))


@lru_cache(maxsize=2**16)
def split_named(name: str) -> str | None:
    if name.lower() in NNUNET_SPLITS:
        return NNUNET_SPLITS[name.lower()]
    candidates = *words(name), re.sub("[^a-z]", "", name.lower())  # TESTimages, held_out
    named = {SPLITS[found[1]] for word in candidates if (found := SPLIT_WORD.fullmatch(word))}
    return named.pop() if len(named) == 1 else None


@lru_cache(maxsize=2**16)
def parts_of(name: str) -> tuple[str, ...]:
    """The folders and file name of a path written on any system."""
    return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")) or ("",)


@lru_cache(maxsize=2**16)
def key_of(name: str) -> str:
    return caseless(stem_of(stem_of(name)))  # Twice, since some tools name the mask of a.jpg a.jpg.png.


@lru_cache(maxsize=2**16)
def short_forms(key: str) -> tuple[str, ...]:
    """A key, then what is left as each ending comes off: `a_mask_rater1`, `a_mask`, `a`."""
    found = [key]
    for ending in (ANNOTATOR_ENDING, MASK_ENDING, ANNOTATOR_ENDING, PHOTO_ENDING):
        if (match := ending.search(found[-1])) and match.start():
            found.append(stem_of(found[-1][: match.start()]))
    if match := MASK_BEGINNING.search(found[-1]):
        found.append(found[-1][match.end() :])
    if match := LABEL_STUDIO_PREFIX.match(found[-1]):
        found.append(found[-1][match.end() :])
    # A spreadsheet makes 7 or 7.0 of 007.
    if (number := NUMBER.fullmatch(found[-1])) and number[1] != found[-1]:
        found.append(number[1])
    return tuple(found)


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
        self.numbers, self.places = numbers, places
        self.holders: defaultdict[str, list[int]] = defaultdict(list)
        for number in numbers:
            for mark in places[number].marks:
                self.holders[mark].append(number)
        self._answers: dict[tuple[str, ...], list[int]] = {}

    def nearest(self, marks: frozenset[str], hints: frozenset[str]) -> list[int]:
        shared = tuple(
            mark
            for given in (marks, hints - marks)
            for mark in sorted((m for m in given if m in self.holders), key=lambda m: (len(self.holders[m]), m))
        )
        if shared not in self._answers:
            found = self.holders[shared[0]] if shared else self.numbers
            for mark in shared[1:]:
                found = [number for number in found if mark in self.places[number].marks] or found
            # masks/a.png goes with images/a.jpg, and not with images/extra/a.jpg.
            named = {*shared, None}
            plain = [n for n in found if self.places[n].owners <= named and self.places[n].split in named]
            self._answers[shared] = plain or found
        return self._answers[shared]


class NameIndex:
    """Finds paths by name: in any letter case, with or without the suffix or a mask's ending, and by their folders."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(paths)
        self._places: list[Place] = []
        self._files: list[str] = []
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
        place, keys = place_of(parts[:-1]), short_forms(key_of(parts[-1]))
        found = self._numbers.get(("key", keys[0]), [])
        if len(found) == 1 and self._allows(place, self._places[found[0]]):  # the usual case, made quick
            return [*found]
        # 20240101-1.jpg and 20240202-1.jpg are two photos, though both shorten to 1.jpg.
        kinds = ("key",) if LABEL_STUDIO_PREFIX.match(keys[0]) else ("key", "shorter")
        for entry in (*((kind, key) for kind in kinds for key in keys), *(("shorter", key) for key in keys[:1])):
            found = self._numbers.get(entry, [])
            if len(found) > 1:
                if entry not in self._namesakes:
                    self._namesakes[entry] = Namesakes(found, self._places)
                found = self._namesakes[entry].nearest(place.marks, place_of(tuple(hints)).marks)
            found = [number for number in found[:MOST_FITS] if self._allows(place, self._places[number])]
            if found:
                same = [number for number in found if self._files[number] == caseless(file_name)]
                return same or [n for n in found if stem_of(self._files[n]) == caseless(file_name)] or found
        return []

    def _allows(self, asker: Place, other: Place) -> bool:
        """test/a.png is not the mask of train/a.jpg, nor pat1/a.png that of pat0/a.jpg."""
        if asker.split and other.split not in (None, asker.split):
            return False
        return not other.owners or all(owner in other.marks for owner in asker.owners if owner in self._owners)

    def closeness(self, number: int, path: str, hints: Sequence[str] = ()) -> tuple[int, int, int]:
        """If several paths lead to one photo, the path with the greatest closeness wins."""
        parts, own = parts_of(path), self._places[number]
        same_key = key_of(parts[-1]) == key_of(self._files[number])
        return same_key, len(own.marks & place_of(parts[:-1]).marks), len(own.marks & place_of(tuple(hints)).marks)

    def shared_owners(self, number: int, path: str) -> int:
        return len(self._places[number].owners & place_of(parts_of(path)[:-1]).owners)


def real_place(photo: Path) -> Path:
    """Follows links in its folders, but not the file's own: identical photos may be links to one file."""
    return photo.parent.resolve() / photo.name
