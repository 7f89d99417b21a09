"""Tells the annotators of a photo's masks apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from . import layouts
from .candidates import FoundMask
from .photo_names import caseless, some, split_named, words
from .rows import Painted, file_of


@lru_cache(maxsize=4096)
def names_somebody(maker: str) -> bool:
    """`masks_anna` and `masks2` do; `masks`, `GroundTruth` and `masks_old` do not."""
    if words(maker) & layouts.NOT_ANNOTATORS or split_named(maker):
        return False
    return bool(words(maker) - layouts.LIST_WORDS or maker.lower() == "ann" or re.search(r"\d|[^\x00-\x7f]", maker))


def with_parts_joined(masks: Sequence[FoundMask]) -> list[FoundMask]:
    """One annotator's pictures of the chosen classes are parts of one mask."""
    by_annotator: defaultdict[object, list[FoundMask]] = defaultdict(list)
    for number, mask in enumerate(masks):
        if mask.stated.label:
            by_annotator[mask.stated.annotator].append(mask)
        elif mask.is_part:
            by_annotator[mask.stated.annotator, mask.makers].append(mask)
        else:
            by_annotator[number].append(mask)
    joined = []
    for parts in by_annotator.values():
        files = tuple(file_of(part.source) for part in parts)
        joined.append(parts[0] if len(parts) == 1 else parts[0]._replace(source=Painted(files)))
    return joined


def name_annotators(claims: Mapping[int, Sequence[FoundMask]]) -> dict[int, tuple[str, ...]]:
    """Who made each mask: as stated, or else the parts in which the paths differ. Leaves out a photo if unclear."""
    telling: set[str] = set()
    for masks in (masks for masks in claims.values() if len(masks) > 1):
        makers = [set(mask.makers) for mask in masks]
        telling |= set(filter(names_somebody, set.union(*makers) - set.intersection(*makers)))
    named = {}
    spellings: dict[str, str] = {}
    for number, masks in claims.items():
        by_path = ["/".join(maker for maker in mask.makers if maker in telling) for mask in masks]
        names = [mask.stated.annotator or own for mask, own in zip(masks, by_path, strict=True)]
        names = [spellings.setdefault(caseless(name), name) for name in names]
        if masks[1:] and not are_distinct(names):
            names = [mask.stored.entry.reviewer if mask.stored else own for mask, own in zip(masks, names, strict=True)]
        if len(masks) == 1 or are_distinct(names):
            named[number] = tuple(names)
        elif all(mask.cells or mask.stated.annotator for mask in masks) and len({m.source for m in masks}) > 1:
            named[number] = numbered(names)
    return named


def numbered(names: Sequence[str]) -> tuple[str, ...]:
    """Gives a name to each mask of one photo: `anna`, `anna (2)`, and `rater3` for one that has none."""
    uses: Counter[str] = Counter()
    found = []
    for place, name in enumerate(names, 1):
        uses[name] += 1
        found.append(f"rater{place}" if not name else name if uses[name] == 1 else f"{name} ({uses[name]})")
    return tuple(found)


def are_distinct(names: Collection[str]) -> bool:
    return all(names) and len(set(map(caseless, names))) == len(names)


def several_masks(photo: object, masks: Sequence[FoundMask]) -> str:
    if masks[0].cells:
        return f"the list has {photo} twice, with the same mask"
    return (
        f"{photo}: fits several masks: {some(mask.origin for mask in masks)}. Keep one. If they are by several "
        "annotators, end their names in _rater1, _rater2, or give each annotator a folder. If each folder holds "
        "another class, choose one with --label FOLDER"
    )
