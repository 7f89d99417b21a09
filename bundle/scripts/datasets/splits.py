"""Which photos to train on, to validate on, and to score."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..imaging.fingerprints import matches
from ..parts import parse_part
from ..storage.spec import ModelSpec
from .listing import SPLITS
from .pairs import find_pairs
from .survey import Example, survey_pairs

HELD_OUT = "1/5"


def related(examples: Sequence[Example]) -> list[list[Example]]:
    """The sets of photos that must stay together: those of one group, and identical ones."""
    parents = list(range(len(examples)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    prints = [example.fingerprint for example in examples]
    firsts: dict[str, int] = {}
    grouped = [(at, firsts.setdefault(e.pair.group, at)) for at, e in enumerate(examples) if e.pair.group]
    for a, b in (*grouped, *matches(prints, prints)):
        parents[root(a)] = root(b)
    sets = defaultdict(list)
    for index, example in enumerate(examples):
        sets[root(index)].append(example)
    return list(sets.values())


def training_split(examples: Sequence[Example], fold: str | None = None) -> tuple[list[Example], list[Example]]:
    """Training and validation photos. A test split is in neither."""
    pool = [example for example in examples if example.pair.split in ("train", None)]
    official = [example for example in examples if example.pair.split == "validation"]
    if pool and official and not fold:
        return pool, official

    number, count = parse_part(fold or HELD_OUT, "fold")
    # A hash of the names orders the sets: it does not change with the machine, the run's seed or NumPy's version.
    sets = sorted(related(pool), key=lambda s: min(hashlib.sha256(ascii(e.pair.name).encode()).digest() for e in s))
    needed = count if fold else 2
    if len(sets) < needed:
        raise DermsegError(f"training needs {needed} or more unrelated photos outside a test split; found {len(sets)}")
    held_out = {example for together in sets[number - 1 :: count] for example in together}
    return [e for e in pool if e not in held_out], [e for e in pool if e in held_out]


@dataclass(frozen=True)
class Selection:
    examples: list[Example]
    notes: list[str]  # which photos these are, and which were left out


def among(examples: Sequence[Example], fingerprints: Sequence[str]) -> set[Example]:
    return {examples[index] for index, _ in matches([example.fingerprint for example in examples], fingerprints)}


def names(examples: set[Example], most: int = 10) -> str:
    listed = sorted(example.pair.name for example in examples)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def evaluation_split(data: Path, spec: ModelSpec, split: str | None = None, keep_seen: bool = False) -> Selection:
    pairs, problems = find_pairs(data)
    split = SPLITS.get(split or "", split) or ("test" if any(pair.split == "test" for pair in pairs) else None)
    if split not in (None, "all", "held-out", *SPLITS):
        raise UsageError(f"the split is test, validation, train, held-out or all, not {split}")
    official = [pair for pair in pairs if pair.split == split] if split else []
    if pairs and split == "test" and not official:
        raise UsageError(f"{data} has no test split")
    examples = survey_pairs(official or pairs, problems).require_sound()

    which = f"the official {split} split" if official else "all photos"
    if not official and split != "all":
        found = among(examples, spec.trained_on if split == "train" else spec.held_out)
        # A few shared photos do not make this the dataset that the run was split from.
        if found and (split or 2 * len(found) >= len(spec.held_out)):
            which = f"the photos that the run {'trained on' if split == 'train' else 'held out'}"
            examples = [example for example in examples if example in found]
        elif split:
            raise UsageError(f"{data} has no {split} split, neither an official one nor one that this model's run made")

    notes = []
    seen = among(examples, spec.trained_on)
    if seen and split == "test":
        training = survey_pairs([pair for pair in pairs if pair.split == "train"]).examples
        twins = among(list(seen), [example.fingerprint for example in training])
        seen -= twins
        if twins:
            notes.append(f"Kept {len(twins)} that the official split itself repeats in training: {names(twins)}")
    if seen:
        notes.append(f"{'Kept' if keep_seen else 'Left out'} {len(seen)} that the model was trained on: {names(seen)}")
    examples = [example for example in examples if keep_seen or example not in seen]
    if not examples:
        raise DermsegError(f"the model was trained on all {len(seen)} of these photos; --keep-seen scores them anyway")
    return Selection(examples, [f"Scoring {which} of {data.resolve().name}: {len(examples)} photos", *notes])
