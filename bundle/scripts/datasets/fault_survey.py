"""Reads every pair of a dataset once, to list its faults, find copies of photos, and shrink them for training."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import DermsegError, attempting
from ..formats.masks import shrink_mask
from ..formats.photos import Photo, read_photo
from ..imaging.arrays import Mask, Pixels, Size
from ..imaging.fingerprints import fingerprint, twins
from ..parallel import in_order, with_progress
from .find_dataset import find_dataset
from .groups import across_splits, describe_sides, is_published
from .layouts import ROBOFLOW_VERSION
from .mask_checks import sketches_of
from .mask_findings import Sketch, judge_masks
from .photo_formats import FINGERPRINT_SIZE
from .photo_names import key_of
from .rows import Dataset, Pair, read_source


@dataclass(frozen=True, eq=False)
class Example:
    """A pair that has been read."""

    pair: Pair
    fingerprint: str
    checksum: int  # of the small photo: equal only for identical photos
    shrunk: tuple[Pixels, Pixels] | None  # photo and mask at the network's size; the annotators' mean if several
    sketches: tuple[Sketch, ...] = ()  # of each mask


def source_of(pair: Pair) -> str | None:
    """The photo that Roboflow made this version from."""
    key = key_of(pair.image.name)
    found = ROBOFLOW_VERSION.search(key)
    return key[: found.start()] if found else None


def describe_twins(a: Example, b: Example) -> str:
    kind = "identical" if a.checksum == b.checksum else "nearly identical"
    if a.checksum != b.checksum and not twins([a.fingerprint, b.fingerprint], turned=False):
        kind = "flipped or turned"
    splits = " and ".join(dict.fromkeys(example.pair.split or "no split" for example in (a, b)))
    return f"{kind} photos in {splits}: {a.pair.name} and {b.pair.name}"


@dataclass(frozen=True)
class Survey:
    """The pairs that could be read, and what is wrong with the dataset."""

    examples: list[Example]
    errors: list[str]
    notes: list[str] = field(default_factory=list)  # what was left out, and why
    doubts: list[str] = field(default_factory=list)  # about masks that may be right

    def warnings(self) -> list[str]:
        # Each photo is named once, beside its first copy, so that many copies of one photo give a short list.
        first_twins: dict[int, int] = {}
        for earlier, later in twins([example.fingerprint for example in self.examples]):
            a, b = self.examples[earlier].pair, self.examples[later].pair
            if not (source_of(a) and source_of(a) == source_of(b)):  # Roboflow makes those on purpose.
                first_twins.setdefault(later, earlier)
        lines = [describe_twins(self.examples[a], self.examples[b]) for b, a in sorted(first_twins.items())]
        pairs = [example.pair for example in self.examples]
        lines += [f"versions of one photo in {describe_sides(sides)}" for _, sides in across_splits(pairs, source_of)]
        published = across_splits(pairs, lambda pair: pair.group if is_published(pair) else None)
        lines += [f"the published split has the group {group} in {describe_sides(sides)}" for group, sides in published]
        return self.doubts + lines

    def require_sound(self) -> list[Example]:
        Dataset(problems=self.errors).require_sound()
        return self.examples


def example_of(pair: Pair, photo: Photo, masks: Sequence[Mask], size: Size | None = None) -> Example:
    """`photo` was read at a network's size. With `size`, which must be that one, the example keeps photo and mask."""
    shrunk = None
    if size:
        total = np.sum([shrink_mask(mask, size) for mask in masks], axis=0, dtype=np.uint32)
        shrunk = photo.pixels, np.asarray(total // len(masks), np.uint8)
    sketches = sketches_of(pair, masks, photo)
    return Example(pair, fingerprint(photo.pixels), zlib.crc32(photo.pixels.data), shrunk, sketches)


def read_example(pair: Pair, size: Size | None, keep: bool = True) -> Example:
    """Raises one error that names every file that is at fault."""
    faults = []
    photo = None
    masks = []
    try:
        photo = read_photo(pair.image, size or FINGERPRINT_SIZE, checksum=True)
    except DermsegError as error:
        faults.append(str(error))
    for at, source in enumerate(pair.masks):
        try:
            if photo or isinstance(source, Path):
                masks.append(read_source(source, photo.shape if photo else None, strict=pair.is_strict(at)))
        except DermsegError as error:
            faults.append(str(error))
    if faults or photo is None:
        raise DermsegError("; ".join(faults))
    return example_of(pair, photo, masks, size if keep else None)


def survey_pairs(
    pairs: Sequence[Pair],
    problems: Sequence[str] = (),
    size: Size | None = None,
    read: Callable[[Pair], Example] | None = None,
) -> Survey:
    attempt = attempting(read or partial(read_example, size=size))
    results = list(with_progress(in_order(attempt, pairs), len(pairs), "checking"))
    examples = [result for result in results if isinstance(result, Example)]
    errors = [*problems, *(str(result) for result in results if isinstance(result, DermsegError))]
    judged = judge_masks([(example.pair, example.sketches) for example in examples])
    return Survey(examples, errors + judged.errors, judged.notes, judged.warnings)


def survey_dataset(dataset: Dataset, size: Size | None = None) -> Survey:
    found = survey_pairs(dataset.pairs, dataset.problems, size)
    return replace(found, notes=dataset.notes + found.notes, doubts=dataset.warnings + found.doubts)


def survey(data: Path, size: Size | None = None, include_predicted: bool = False, label: str | None = None) -> Survey:
    """With `size`, the examples keep their photos and masks at that size."""
    return survey_dataset(find_dataset(data, include_predicted, label), size)
