"""Reads every pair of a dataset once: to list its faults, to find its twins, and to keep it small for training."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import DermsegError
from ..formats.masks import read_mask, shrink_mask
from ..formats.photos import read_photo
from ..imaging.arrays import Pixels, Size
from ..imaging.fingerprints import fingerprint, matches
from ..parallel import in_order, with_progress
from .pairs import Pair, find_pairs

FINGERPRINT_SIZE = (192, 256)


@dataclass(frozen=True, eq=False)
class Example:
    pair: Pair
    fingerprint: str
    checksum: int  # of the small photo: equal only for identical photos
    shrunk: tuple[Pixels, Pixels] | None  # photo and mask at the network's size


def describe_twins(a: Example, b: Example) -> str:
    kind = "identical" if a.checksum == b.checksum else "nearly identical"
    splits = " and ".join(dict.fromkeys(example.pair.split or "no split" for example in (a, b)))
    return f"{kind} photos in {splits}: {a.pair.name} and {b.pair.name}"


@dataclass(frozen=True)
class Survey:
    examples: list[Example]
    errors: list[str]

    def warnings(self) -> list[str]:
        prints = [example.fingerprint for example in self.examples]
        # Each photo is named once, beside its first twin, so that many copies of one photo give a short list.
        first_twins: dict[int, int] = {}
        for index, other in matches(prints, prints):
            if other < index:
                first_twins.setdefault(index, other)
        return [describe_twins(self.examples[first], self.examples[index]) for index, first in first_twins.items()]

    def require_sound(self) -> list[Example]:
        if self.errors:
            raise DermsegError("\n  ".join([f"the dataset has {len(self.errors)} error(s):", *self.errors]))
        return self.examples


def read_example(pair: Pair, size: Size | None) -> Example:
    """Raises one error that names both files, if both are at fault."""
    faults, photo = [], None
    try:
        photo = read_photo(pair.image, size or FINGERPRINT_SIZE)
    except DermsegError as error:
        faults.append(str(error))
    try:
        mask = read_mask(pair.mask, photo.shape if photo else None)
    except DermsegError as error:
        faults.append(str(error))
    if faults or photo is None:
        raise DermsegError("; ".join(faults))
    shrunk = (photo.pixels, shrink_mask(mask, size)) if size else None
    return Example(pair, fingerprint(photo.pixels), zlib.crc32(photo.pixels.data), shrunk)


def survey_pairs(pairs: Sequence[Pair], problems: Sequence[str] = (), size: Size | None = None) -> Survey:
    def attempt(pair: Pair) -> Example | str:
        try:
            return read_example(pair, size)
        except DermsegError as error:
            return str(error)

    results = list(with_progress(in_order(attempt, pairs), len(pairs), "checking"))
    errors = [*problems, *(result for result in results if isinstance(result, str))]
    return Survey([result for result in results if isinstance(result, Example)], errors)


def survey(data: Path, size: Size | None = None) -> Survey:
    """With `size`, the examples keep their photos and masks at that size."""
    return survey_pairs(*find_pairs(data), size)
