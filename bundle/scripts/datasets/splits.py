"""Which photos to train on, to validate on, and to score."""

import hashlib
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..folds_and_shards import parse_part
from ..formats.photos import read_photo
from ..imaging.arrays import Size
from ..imaging.fingerprints import fingerprint, matches, twins
from ..parallel import in_order
from ..storage.model_spec import ModelSpec
from .fault_survey import Example, read_example, source_of, survey_pairs
from .find_dataset import find_dataset
from .groups import is_published, linked_sets, same_value
from .layouts import ISIC_NUMBER, SPLITS
from .photo_names import key_of, parts_of, some
from .practice_set import PRACTICE_PREFIX
from .rows import Pair

HELD_OUT_SHARE = 5  # one in five
GOLDEN_STEP = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio
log = logging.getLogger("dermseg")

Kin = list[Example]  # related photos, which stay on one side of a split


def related(examples: Sequence[Example]) -> list[Kin]:
    """The sets of photos that must stay together: those of one group, and copies and versions of one photo."""
    links = twins([example.fingerprint for example in examples])
    links += same_value(e.pair.group for e in examples) + same_value(source_of(e.pair) for e in examples)
    return [[examples[index] for index in members] for members in linked_sets(len(examples), links)]


def among(examples: Sequence[Example], fingerprints: Sequence[str]) -> set[Example]:
    """The examples whose photos have one of these fingerprints."""
    found = matches([example.fingerprint for example in examples], list(dict.fromkeys(fingerprints)))
    return {examples[index] for index, _ in found}


def isic_number(name: str) -> int | None:
    found = ISIC_NUMBER.search(name)
    return int(found[1]) if found else None


def learnt_by(examples: Sequence[Example], *models: ModelSpec) -> set[Example]:
    numbers = {number for model in models for number in model.trained_on_isic}
    named = {example for example in examples if isic_number(example.pair.image.name) in numbers}
    return named | among(examples, [photo for model in models for photo in model.trained_on])


def may_be_renamed_isic_photo(name: str) -> bool:
    """False for a photo that has its ISIC number in its name, and for one of a practice set."""
    file = parts_of(name)[-1]
    return isic_number(file) is None and not file.startswith(PRACTICE_PREFIX)


def position(kin: Kin) -> float:
    """A place from 0 to 1 that depends on nothing but the set's name, so that other photos cannot move it.

    A plain hash would share out a small dataset unevenly. Photos are mostly numbered, and steps of the golden ratio
    spread any run of numbers evenly.
    """
    names = [example.pair.group for example in kin if example.pair.group]
    names = names or [source_of(example.pair) or without_suffix(example.pair.name) for example in kin]
    # The shortest name is taken, because a copy usually has its original's name with an ending.
    name = min(names, key=lambda name: (len(name), name))
    number = re.search(r"[0-9]{1,18}(?=[^0-9]*$)", name)
    rest = name[: number.start()] + name[number.end() :] if number else name
    start = int.from_bytes(hashlib.sha256(ascii(rest).encode()).digest()[:8])
    steps = int(number[0]) if number else 0
    place = (start + steps * GOLDEN_STEP) % 2**64
    return (place >> 11) / 2**53  # A float holds 53 bits.


def without_suffix(name: str) -> str:
    *folders, file = parts_of(name)
    return "/".join((*folders, key_of(file)))


def share_out(sets: Sequence[Kin], count: int) -> list[list[Kin]]:
    """Puts each set into a fold by its position. A fold with under half of its share takes sets from the largest."""
    folds: list[list[Kin]] = [[] for _ in range(count)]
    for kin in sorted(sets, key=position):
        folds[int(position(kin) * count)].append(kin)
    for fold in folds:
        while len(fold) < max(1, len(sets) // (2 * count)):
            fold.append(max(folds, key=len).pop())
    return folds


def held_out_fifth(sets: Sequence[Kin], kept: set[Example], least: int) -> list[Kin]:
    """The first fifth by position, those with a photo in `kept`, and the next ones until there are `least`."""
    ordered = sorted(sets, key=position)
    is_chosen = [position(kin) < 1 / HELD_OUT_SHARE or not kept.isdisjoint(kin) for kin in ordered]
    chosen = [kin for kin, taken in zip(ordered, is_chosen, strict=True) if taken]
    rest = [kin for kin, taken in zip(ordered, is_chosen, strict=True) if not taken]
    return chosen + rest[: max(0, least - len(chosen))]


def training_split(
    examples: Sequence[Example],
    fold: str | None = None,
    start: ModelSpec | None = None,
    teachers: Sequence[ModelSpec] = (),
) -> tuple[list[Example], list[Example]]:
    """Training and validation photos. A test split is in neither.

    Where the dataset has no validation split, what the model `start` or a teacher learnt from is not validated on, and
    what `start` held out stays held out.
    """
    official = [] if fold else [example for example in examples if example.pair.split == "validation"]
    sets = training_pool(without_strays(examples))
    if sets and official:
        return in_order_of(examples, sets), official

    number, count = parse_part(fold, "fold") if fold else (1, 1)
    if fold and count < 2:
        raise UsageError(f"the fold {fold} leaves nothing to train on; N is 2 or more")
    needed = max(count, 2)
    if len(sets) < needed:
        raise DermsegError(f"training needs {needed} or more unrelated photos outside a test split; found {len(sets)}")
    learnt = learnt_by(examples, *teachers, *filter(None, [start]))
    unseen = [kin for kin in sets if learnt.isdisjoint(kin)]
    if len(unseen) < count:
        log.warning("Warning: the starting model or a teacher has seen these photos, so validation will flatter it")
        unseen = sets
    if fold:
        chosen = share_out(unseen, count)[number - 1]
    else:
        least = max(1, len(sets) // (2 * HELD_OUT_SHARE)) if len(unseen) < len(sets) else 1
        chosen = held_out_fifth(unseen, among(examples, start.held_out if start else ()), least)
        if len(chosen) == len(sets):  # Something must be left to train on.
            chosen = sorted(sets, key=position)[: max(1, len(sets) // HELD_OUT_SHARE)]
    validation = in_order_of(examples, chosen)
    held_out = set(validation)
    return [example for example in in_order_of(examples, sets) if example not in held_out], validation


def without_strays(examples: Sequence[Example]) -> list[Example]:
    """If there is a training split, leaves out the photos in no split, unless their masks were added with `review`."""
    training = [example for example in examples if example.pair.split == "train"]
    if not training:
        return list(examples)
    is_all_from_review = all(example.pair.standing for example in training)  # Then nothing was added to it.
    unplaced = (example for example in examples if not example.pair.split)
    strays = {example for example in unplaced if is_all_from_review or not example.pair.standing}
    if strays:
        kind = "photos that the dataset puts in no split, though it has a training split"
        log.warning("Left out of training %d %s: %s", len(strays), kind, names(strays))
    return [example for example in examples if example not in strays]


def training_pool(examples: Sequence[Example]) -> list[Kin]:
    """The sets to train on. A photo related to a held-out one stays only if the training split itself repeats it."""
    held = [example.fingerprint for example in examples if example.pair.split in ("validation", "test")]
    fingerprints = [example.fingerprint for example in examples]
    repeats = {examples[index] for index, _ in matches(fingerprints, list(set(held)), turned=False)}
    pool = []
    dropped: set[Example] = set()
    for kin in related(examples):
        usable = [example for example in kin if example.pair.split in ("train", None)]
        if len(usable) < len(kin):
            kept = [e for e in usable if e.pair.split and (e in repeats or is_published(e.pair))]
            dropped.update(set(usable) - set(kept))
            usable = kept
        if usable:
            pool.append(usable)
    if dropped:
        kind = "turned copies or relatives of validation or test photos"
        log.warning("Left out of training %d %s: %s", len(dropped), kind, names(dropped))
    return pool


def in_order_of(examples: Sequence[Example], sets: Sequence[Kin]) -> list[Example]:
    members = {example for kin in sets for example in kin}
    return [example for example in examples if example in members]


@dataclass(frozen=True)
class Selection:
    examples: list[Example]
    notes: list[str]  # which photos these are, and which were left out


def names(examples: set[Example]) -> str:
    return some(sorted(example.pair.name for example in examples), 10)


def repeated_in(training: Sequence[Pair], examples: set[Example], size: Size) -> set[Example]:
    """Those of `examples` that are among the training photos, which are read only until all are found."""

    def fingerprint_of(pair: Pair) -> str:
        try:
            return fingerprint(read_photo(pair.image, size).pixels)
        except DermsegError:  # A fault in the training split need not stop an evaluation.
            return ""

    found: set[Example] = set()
    prints = filter(None, in_order(fingerprint_of, training))
    while found != examples and (batch := list(islice(prints, 100))):
        found |= among(list(examples - found), batch)
    return found


def evaluation_split(
    data: Path,
    spec: ModelSpec,
    split: str | None = None,
    keep_seen: bool = False,
    include_predicted: bool = False,
    read: Callable[[Pair], Example] | None = None,
    label: str | None = None,
) -> Selection:
    """`read` reads each photo that may be scored, so that a caller can use that one decoding for more."""

    def read_only(pair: Pair) -> Example:
        return read_example(pair, spec.size, keep=False)

    dataset = find_dataset(data, include_predicted, label)
    pairs = dataset.pairs
    split = split_to_score(split, pairs)
    official = [pair for pair in pairs if pair.split == split] if split else []
    if pairs and split == "test" and not official:
        raise UsageError(f"{data} has no test split")
    surveyed = survey_pairs(official or pairs, dataset.problems, read=read or read_only)
    examples = surveyed.require_sound()

    which = f"the official {split} split" if official else "all photos"
    if not official and split != "all":
        found = learnt_by(examples, spec) if split == "train" else among(examples, spec.held_out)
        # A few shared photos do not make this the dataset that the run was split from.
        if found and (split or 2 * len(found) >= len(spec.held_out)):
            which = f"the photos that the run {'trained on' if split == 'train' else 'held out'}"
            examples = [example for example in examples if example in found]
        elif split:
            raise UsageError(f"{data} has no {split} split, neither an official one nor one that this model's run made")

    notes = []
    seen = learnt_by(examples, spec)
    if seen and split == "test":
        repeats = repeated_in([pair for pair in pairs if pair.split == "train"], seen, spec.size)
        seen -= repeats
        if repeats:
            notes.append(f"Kept {len(repeats)} that the official split itself repeats in training: {names(repeats)}")
    if seen:
        notes.append(f"{'Kept' if keep_seen else 'Left out'} {len(seen)} that the model was trained on: {names(seen)}")
    examples = [example for example in examples if keep_seen or example not in seen]
    if not examples:
        raise DermsegError(f"the model was trained on all {len(seen)} of these photos; --keep-seen scores them anyway")
    heading = f"Scoring {which} of {data.resolve().name}: {len(examples)} photos"
    return Selection(examples, [heading, *notes, *dataset.notes, *dataset.warnings, *surveyed.notes])


def split_to_score(asked: str | None, pairs: Sequence[Pair]) -> str | None:
    """What --split asks for; or else the test split, if there is one."""
    if not asked:
        return "test" if any(pair.split == "test" for pair in pairs) else None
    if asked not in ("all", "held-out", *SPLITS):
        raise UsageError(f"the split is test, validation, train, held-out or all, not {asked}")
    return SPLITS.get(asked, asked)
