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
def may_name_an_annotator(hint: str) -> bool:
    """`masks_anna` and `masks2` may; `masks`, `GroundTruth` and `masks_old` do not."""
    if words(hint) & layouts.NOT_ANNOTATORS or split_named(hint):
        return False
    has_digit_or_accent = bool(re.search(r"\d|[^\x00-\x7f]", hint))
    is_ann = hint.lower() == "ann"  # also a word for a folder of annotations
    return bool(words(hint) - layouts.LIST_WORDS) or is_ann or has_digit_or_accent


def with_parts_joined(masks: Sequence[FoundMask]) -> list[FoundMask]:
    """One annotator's pictures of the chosen classes, or of several lesions, are parts of one mask."""
    # a_mask_1.png adds a lesion to a_mask.png. Beside only a_mask_2.png it may as well be one annotator's mask.
    has_numbered_parts = {bool(mask.stated.part) for mask in masks if mask.is_picture} == {True, False}
    by_annotator: defaultdict[object, list[FoundMask]] = defaultdict(list)
    for number, mask in enumerate(masks):
        if mask.stated.label:
            by_annotator[mask.stated.annotator].append(mask)
        elif mask.is_part or (has_numbered_parts and mask.is_picture):
            by_annotator[mask.stated.annotator, mask.annotator_hints].append(mask)
        else:
            by_annotator[number].append(mask)
    joined = []
    for parts in by_annotator.values():
        files = tuple(file_of(part.source) for part in parts)
        joined.append(
            parts[0] if len(parts) == 1 else parts[0]._replace(source=Painted(files, are_lesions=has_numbered_parts))
        )
    return joined


def annotators_in_paths(masks_by_photo: Mapping[int, Sequence[FoundMask]]) -> set[str]:
    """The parts of a path in which two masks of one photo differ."""
    found: set[str] = set()
    for masks in masks_by_photo.values():
        if len(masks) > 1:
            hints = [set(mask.annotator_hints) for mask in masks]
            found.update(filter(may_name_an_annotator, set.union(*hints) - set.intersection(*hints)))
    return found


def name_annotators(masks_by_photo: Mapping[int, Sequence[FoundMask]]) -> dict[int, tuple[str, ...]]:
    """Who made each mask: as stated, or else as its path says. Leaves out a photo if that is not clear."""
    in_paths = annotators_in_paths(masks_by_photo)
    first_spelling: dict[str, str] = {}

    def annotator_of(mask: FoundMask) -> str:
        name = mask.stated.annotator or "/".join(hint for hint in mask.annotator_hints if hint in in_paths)
        return first_spelling.setdefault(caseless(name), name)

    named = {}
    for number, masks in masks_by_photo.items():
        names = list(map(annotator_of, masks))
        if len(masks) > 1 and not are_distinct(names):
            names = [mask.stored.reviewer if mask.stored else annotator_of(mask) for mask in masks]
        are_declared = all(mask.cells or mask.stated.annotator for mask in masks)
        if len(masks) == 1 or are_distinct(names):
            named[number] = tuple(names)
        elif are_declared and len({mask.source for mask in masks}) > 1:
            named[number] = numbered(names)
    return named


def numbered(names: Sequence[str]) -> tuple[str, ...]:
    """Gives a name to each mask of one photo: `anna`, `anna (2)`, and `rater3` for one that has none."""
    uses: Counter[str] = Counter()
    distinct = []
    for place, name in enumerate(names, 1):
        uses[name] += 1
        if not name:
            distinct.append(f"rater{place}")
        else:
            distinct.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return tuple(distinct)


def are_distinct(names: Collection[str]) -> bool:
    return all(names) and len(set(map(caseless, names))) == len(names)


def several_masks(photo: object, masks: Sequence[FoundMask]) -> str:
    """The error for masks whose annotators cannot be told apart."""
    if masks[0].cells:
        return f"the list has {photo} twice, with the same mask"
    return (
        f"{photo}: fits several masks: {some(mask.shown_as for mask in masks)}. Keep one. If they are by several "
        "annotators, end their names in _rater1, _rater2, or give each annotator a folder. If each folder holds "
        "another class, choose one with --label FOLDER"
    )
