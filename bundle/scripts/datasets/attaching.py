"""Gives masks to the photos that they are named after, and tells a photo's annotators apart."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..formats.annotations import Drawing
from ..formats.opening import stem_of
from . import layouts
from .listing import File, Picture
from .names import NameIndex, caseless, key_of, parts_of, some, spellings, split_named, words
from .truth import MaskSource, standing_of


class Found(NamedTuple):
    """A mask on its way to a photo."""

    name: str  # with its folders, and ending in the name that it gives its photo
    source: MaskSource
    origin: str  # for messages
    makers: tuple[str, ...]  # the parts of its path that may name an annotator
    photo_file: str = ""  # the photo's name with its suffix, if it says: a.jpg.png is for a.jpg, and not for a.png
    standing: str | None = None
    mm_per_pixel: float | None = None


def makers_of(folders: Sequence[str], key: str) -> tuple[str, ...]:
    ending = layouts.ANNOTATOR_ENDING.search(key) or layouts.ANNOTATOR_ENDING.search(layouts.MASK_ENDING.sub("", key))
    return (*folders, ending[1]) if ending else tuple(folders)


def from_picture(picture: Picture) -> Found:
    makers = makers_of(picture.folders, picture.key)
    return Found(picture.relative, picture.path, picture.relative, makers, stem_of(picture.name))


def from_drawings(file: File, drawings: Sequence[Drawing]) -> list[Found]:
    key = caseless(file.path.stem)
    makers, folders = makers_of(file.folders, key), file.folders
    if len(drawings) > 1 or (drawings and key_of(parts_of(drawings[0].name)[-1]) not in spellings(key)):
        # The file is not named after a photo, so perhaps after a split or a person: instances_val.json, anna.xml.
        makers, folders = (*file.folders, file.path.stem), (*folders, *filter(None, [split_named(file.path.stem)]))
    named = ((drawing, parts_of(drawing.name)) for drawing in drawings)
    return [
        Found(
            "/".join((*folders, *parts)),
            drawing,
            f"{file.relative} ({parts[-1]})",
            makers,
            parts[-1],
            standing_of(drawing),
        )
        for drawing, parts in named
    ]


class Attached(NamedTuple):
    masks: dict[int, list[Found]]  # by the photo's number
    orphans: list[Found]
    ambiguous: list[tuple[Found, list[int]]]


def attach(masks: Iterable[Found], index: NameIndex) -> Attached:
    claims: defaultdict[int, list[Found]] = defaultdict(list)
    orphans, ambiguous = [], []
    for mask in masks:
        *folders, name = parts_of(mask.name)
        found = index.find(mask.name, file_name=mask.photo_file)
        if key_of(name) in layouts.LONE_MASKS:
            lone = (index.find("/".join((*folders, photo))) for photo in layouts.LONE_PHOTOS)
            found = next(filter(None, lone), found)
        if len(found) == 1:
            claims[found[0]].append(mask)
        elif found:
            ambiguous.append((mask, found))
        else:
            orphans.append(mask)
    for number, rivals in claims.items():
        if len(rivals) > 1:
            # Beside pat0/a.png, pat1/a.png is no second mask for pat0/a.jpg, even if pat1 has no photos.
            nearness = [index.shared_owners(number, mask.name) for mask in rivals]
            orphans += [mask for mask, near in zip(rivals, nearness, strict=True) if near < max(nearness)]
            rivals[:] = [mask for mask, near in zip(rivals, nearness, strict=True) if near == max(nearness)]
    return Attached(dict(claims), orphans, ambiguous)


def names_somebody(maker: str) -> bool:
    """`masks_anna` and `masks2` do; `masks`, `GroundTruth` and `masks_old` do not."""
    if words(maker) & layouts.NOT_ANNOTATORS or split_named(maker):
        return False
    return bool(words(maker) - layouts.LIST_WORDS or maker.lower() == "ann" or re.search(r"\d|[^\x00-\x7f]", maker))


def name_annotators(claims: Mapping[int, Sequence[Found]]) -> dict[int, tuple[str, ...]]:
    """For each photo whose masks can be told apart, who made each: the parts in which rival masks' paths differ."""
    telling: set[str] = set()
    for masks in claims.values():
        if len(masks) > 1:
            makers = [set(mask.makers) for mask in masks]
            telling |= set(filter(names_somebody, set.union(*makers) - set.intersection(*makers)))
    named = {}
    for number, masks in claims.items():
        names = tuple("/".join(maker for maker in mask.makers if maker in telling) for mask in masks)
        if len(masks) == 1 or (all(names) and len(set(map(caseless, names))) == len(masks)):
            named[number] = names
    return named


def report_outranked(drawn: Sequence[Found]) -> list[str]:
    names = some((found.origin for found in drawn), 3)
    return [f"Left out {len(drawn)} outlines of photos that also have a mask as a picture: {names}"] if drawn else []


def several_masks(photo: object, masks: Sequence[Found]) -> str:
    return (
        f"{photo}: fits several masks: {some(mask.origin for mask in masks)}. Keep one; if they are by several "
        "annotators, end their names in _rater1, _rater2, or give each annotator a folder"
    )
