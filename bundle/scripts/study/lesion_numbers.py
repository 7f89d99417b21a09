"""Gives the lesions of a new mask the numbers that they had in the photo's earlier masks."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..imaging.lesion_list import LesionList
from ..imaging.mask_windows import first_pixel, pieces_of
from ..imaging.outline import Region
from ..imaging.polygons import union
from .case import Case

PLACE = ("box_x", "box_y", "box_width", "box_height", "area")


class EarlierLesion(NamedTuple):
    """A lesion as it was when it was last seen."""

    age: int  # 0 in the newest mask that has lesions, and higher in each mask before that
    place: Sequence[int]  # as in PLACE
    record: Mapping[str, Any]


def earlier_lesions(case: Case) -> list[EarlierLesion]:
    outlines = [one for one in (*case.outlines, case.outline) if one and one.lesions and one.picture == case.picture]
    found: dict[int, EarlierLesion] = {}
    for age, outline in enumerate(reversed(outlines)):
        measures = case.measures_of(outline)
        rows = {row["lesion"]: row for row in json.loads(measures.rows)} if measures else {}
        for record in outline.lesions:
            number = record["number"]
            if number in rows and number not in found:
                found[number] = EarlierLesion(age, [rows[number][name] for name in PLACE], record)
    return list(found.values())


def place_of(region: Region) -> list[int]:
    height, width = region.patch.shape
    return [region.left, region.top, width, height, region.area]


def drawn_lesions(mask: Region, earlier: Sequence[EarlierLesion]) -> LesionList:
    """The lesions in a mask that a person edited. One that was not touched stays, however small or cut in pieces."""
    pieces = {first_pixel(piece): piece for piece in pieces_of(mask)}
    found = [[first_pixel(lesion.region)] for lesion in LesionList.from_mask(mask, "drawn")]
    for one in earlier:
        starts = [(x, y) for x, y in one.record.get("pixels", ())]
        if one.age or not starts or starts in found or not pieces.keys() >= set(starts):
            continue
        if place_of(union([pieces[start] for start in starts], mask.shape)) == list(one.place):
            found = [others for others in found if others[0] not in starts]
            found.append(starts)
    records = [
        {"number": number, "source": "drawn", "confidence": None, "pixels": starts}
        for number, starts in enumerate(found, 1)
    ]
    return LesionList.from_records(mask, records)


def box_overlaps(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """The Jaccard of each box of `first` with each of `second`. A box is x, y, width and height."""
    first, second = first[:, None], second[None]
    starts = np.maximum(first[..., :2], second[..., :2])
    ends = np.minimum(first[..., :2] + first[..., 2:4], second[..., :2] + second[..., 2:4])
    shared = (ends - starts).clip(0).prod(-1)
    return np.asarray(shared / (first[..., 2:4].prod(-1) + second[..., 2:4].prod(-1) - shared))


def renumbered(lesions: LesionList, earlier: Sequence[EarlierLesion], was_decided: bool) -> LesionList:
    """Each lesion takes the number of the earlier one in its place, or else a number that the photo has never had.

    A lesion that a person left as it was also keeps its source and its confidence.
    """
    if not earlier or not len(lesions):
        return lesions
    places = [place_of(lesion.region) for lesion in lesions]
    overlaps = box_overlaps(np.array(places), np.array([one.place for one in earlier]))
    pairs = sorted(np.argwhere(overlaps).tolist(), key=lambda pair: (earlier[pair[1]].age, -overlaps[*pair]))
    partners: dict[int, EarlierLesion] = {}
    taken: set[int] = set()
    for new, old in pairs:
        if new not in partners and old not in taken:
            partners[new] = earlier[old]
            taken.add(old)
    # An outline that replaces the only prediction, which was in the wrong place, takes over its row and cells.
    youngest = min(one.age for one in earlier)
    replaced = [one for one in earlier if one.age == youngest]
    if not partners and not was_decided and len(replaced) == 1:
        partners[0] = replaced[0]

    unused = count(max(one.record["number"] for one in earlier) + 1)
    numbered = []
    for at, lesion in enumerate(lesions):
        partner = partners.get(at)
        changes = {"number": partner.record["number"] if partner else next(unused)}
        if partner and lesion.source == "drawn" and list(partner.place) == places[at]:
            changes |= {"source": partner.record["source"], "confidence": partner.record["confidence"]}
        numbered.append(replace(lesion, **changes))
    numbered.sort(key=lambda lesion: lesion.number)
    return LesionList(tuple(numbered), lesions.specks, next(unused) - 1)
