"""What changed between two wide photos of the same skin."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..imaging.measures import quick_measures
from .absence_check import CUT_BY_FRAME, SecondLook
from .matching import lesion_pairs, match_skin
from .pictures import Indices, Picture, as_complex, as_points
from .place_mapping import Bending
from .sizes import SizeRatios, size_ratios
from .skin_map import SkinMap

LARGER, SMALLER, WITHIN_ERROR, NOT_COMPARABLE = "larger", "smaller", "within error", "not comparable"
NEW, NOT_SEEN = "new", "not seen"

LEAST_SUPPORT = (
    1.1  # A change must show in the pigment's spread, in its amount and in the outlines, each by this ratio.
)
# The areas of an unchanged lesion's two outlines seldom differ by more, from WIDE_ENOUGH pixels on and below that.
WIDE_ENOUGH, OUTLINE_LIMIT, SMALL_OUTLINE_LIMIT = 12, 1.8, 4

OUTLINES_DISAGREE = "its outlines and the photos disagree on whether its size changed; check both outlines"
ONLY_DARKNESS = "it differs in darkness as much as in size; look at both photos"


class PairedLesion(NamedTuple):
    before: int
    after: int
    change: str
    reason: str
    area_ratio: float  # after over before; the zoom and the slant are taken out
    area_limit: float

    @property
    def diameter_ratio(self) -> float:
        """Of a disc with its area."""
        return math.sqrt(self.area_ratio)


class UnpairedLesion(NamedTuple):
    index: int  # type: ignore[assignment]  # It hides the tuple's method of this name.
    change: str
    reason: str


class Place(NamedTuple):
    x: float
    y: float
    zoom: float  # pixels here for one pixel of the other photo
    turn: float  # degrees, clockwise


@dataclass(frozen=True)
class Route:
    """Leads from a point of one photo to the same point of the skin in another."""

    source: Picture
    target: Picture
    bending: Bending

    def place_of(self, x: float, y: float) -> Place:
        start = as_complex(self.source.from_photo(np.array([[x, y]], float)))
        (a, b), (c, d) = self.bending.axes_at(start)[0]
        factor = complex(a + d, c - b) / 2 * self.source.scale / self.target.scale
        x, y = self.target.to_photo(as_points(self.bending(start)))[0].tolist()
        return Place(x, y, abs(factor), math.degrees(cmath.phase(factor)))


@dataclass(frozen=True)
class Comparison:
    """If the photos match, each of their lesions is in one of the three lists. Otherwise `reason` says why not."""

    reason: str
    pairs: list[PairedLesion]
    only_before: list[UnpairedLesion]
    only_after: list[UnpairedLesion]
    routes: tuple[Route, ...] = ()  # forwards and backwards

    def place_after(self, x: float, y: float) -> Place:
        """Where a point of the earlier photo lies in the later one. That may be outside it."""
        return self.routes[0].place_of(x, y)

    def place_before(self, x: float, y: float) -> Place:
        return self.routes[1].place_of(x, y)


def compare_photos(before: SkinMap, after: SkinMap) -> Comparison:
    match = match_skin(before, after)
    if match.reason:
        return Comparison(match.reason, [], [], [])
    forwards, backwards = before.bending_to(after, match.pairs), after.bending_to(before, match.pairs[:, ::-1])
    pairs = compared_sizes(before, after, match.pairs, forwards)
    in_later = SecondLook(before, after, match.pairs, forwards)
    in_earlier = SecondLook(after, before, match.pairs[:, ::-1], backwards)
    return Comparison(
        "",
        pairs,
        unpaired(before, {pair.before for pair in pairs}, in_later, NOT_SEEN, "later"),
        unpaired(after, {pair.after for pair in pairs}, in_earlier, NEW, "earlier"),
        (Route(before.picture, after.picture, forwards), Route(after.picture, before.picture, backwards)),
    )


def unpaired(skin: SkinMap, paired: set[int], look: SecondLook, change: str, other: str) -> list[UnpairedLesion]:
    doubts = {index: look.doubt(landmark) for index, landmark in enumerate(skin.landmark_of) if index not in paired}
    return [
        UnpairedLesion(index, NOT_COMPARABLE if doubt else change, doubt.format(other))
        for index, doubt in doubts.items()
    ]


def compared_sizes(before: SkinMap, after: SkinMap, landmark_pairs: Indices, bending: Bending) -> list[PairedLesion]:
    pairs = np.array(lesion_pairs(before, after, landmark_pairs))
    axes = bending.axes_at(before.landmarks.places[before.landmark_of[pairs[:, 0]]])
    ratios = size_ratios(before, after, pairs, axes)
    compared = []
    for index, (earlier, later) in enumerate(pairs.tolist()):
        regions = before.regions[earlier], after.regions[later]
        is_cut = any(quick_measures(region, None)["touches_frame"] for region in regions)
        change, reason = (NOT_COMPARABLE, CUT_BY_FRAME) if is_cut else change_of(ratios, index)
        area, limit = float(ratios.area[index]), float(ratios.limit[index])
        compared.append(PairedLesion(earlier, later, change, reason, area, limit))
    return compared


def chained(steps: Sequence[PairedLesion]) -> PairedLesion:
    """One lesion's change over several successive pairs of photos. Their errors add up as independent ones do."""
    area = math.prod(step.area_ratio for step in steps)
    limit = math.exp(math.hypot(*(math.log(step.area_limit) for step in steps)))
    change = LARGER if area > limit else SMALLER if area < 1 / limit else WITHIN_ERROR
    return PairedLesion(steps[0].before, steps[-1].after, change, "", area, limit)


def change_of(ratios: SizeRatios, index: int) -> tuple[str, str]:
    area, spread, amount, outline, limit, width = (float(values[index]) for values in ratios)
    if 1 / limit <= area <= limit:
        # The outlines may hold a pale part that the photos' measure misses, and a person may have drawn them.
        outlines_differ = max(outline, 1 / outline) >= (OUTLINE_LIMIT if width >= WIDE_ENOUGH else SMALL_OUTLINE_LIMIT)
        return (NOT_COMPARABLE, OUTLINES_DISAGREE) if outlines_differ else (WITHIN_ERROR, "")
    direction = 1 if area > 1 else -1
    if min(spread**direction, amount**direction) < LEAST_SUPPORT:
        return NOT_COMPARABLE, ONLY_DARKNESS
    if outline**direction < LEAST_SUPPORT:
        return NOT_COMPARABLE, OUTLINES_DISAGREE
    return LARGER if area > 1 else SMALLER, ""
