"""Checks a table's lesion numbers by matching. A number names a lesion only within one photo, so two can swap."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..datasets.rows import Pair
from ..errors import DermsegError
from ..maps.claimed_pairs import doubted_pairs
from ..parallel import in_order
from .changes import VisitPair
from .measurements import Measurement
from .view_matching import skin_map_of


def rests_on_a_number(pair: VisitPair) -> bool:
    """A person's x and y are never doubted, and nor is the only lesion of a photo."""
    return any(isinstance(one.sighting.which, int) and len(one.photo_rows) > 1 for one in (pair.before, pair.after))


def place_in_photo(one: Measurement) -> int:
    return [row["lesion"] for row in one.photo_rows].index(one.measures["lesion"])


def why_doubted(pair: VisitPair, better: int) -> str:
    """`better` is the place in the later photo that `doubted_pairs` gave."""
    before, after, _ = pair
    old = f"lesion {before.measures['lesion']} of {before.sighting.image}"
    rival = f"lesion {after.photo_rows[better]['lesion']} of {after.sighting.image}"
    if better == place_in_photo(after):
        finding = f"{rival} matches another lesion better than {old}"
    else:
        finding = f"{old} matches {rival} better than lesion {after.measures['lesion']}"
    return f"{finding}. Correct the column `lesion`, or point at the lesion with `x` and `y`"


def doubts_in_two_photos(pairs: Sequence[VisitPair], photos: Mapping[str, Pair]) -> list[str]:
    """A reason for each pair, or "". All pairs are of the same two photos."""
    before, after, _ = pairs[0]
    claimed = [(place_in_photo(pair.before), place_in_photo(pair.after)) for pair in pairs]
    try:
        maps = [skin_map_of(photos[one.sighting.image], one) for one in (before, after)]
    except DermsegError:
        return ["a photo or its mask cannot be read"] * len(pairs)
    better = doubted_pairs(maps[0], maps[1], claimed)
    return [
        why_doubted(pair, better[claim]) if claim in better and rests_on_a_number(pair) else ""
        for pair, claim in zip(pairs, claimed, strict=True)
    ]


def number_doubts(pairs: Sequence[VisitPair], photos: Mapping[str, Pair], threads: int | None) -> list[str]:
    """For each pair, why its numbers may not name the same lesion, or ""."""
    by_photos = defaultdict(list)  # places in `pairs`
    for at, pair in enumerate(pairs):
        sides = pair.before, pair.after
        if all(one.measures for one in sides):
            # Each annotator's mask has its own list of lesions.
            by_photos[tuple((one.sighting.image, one.measures["annotator"]) for one in sides)].append(at)
    to_check = [places for places in by_photos.values() if any(rests_on_a_number(pairs[at]) for at in places)]
    found = in_order(lambda places: doubts_in_two_photos([pairs[at] for at in places], photos), to_check, threads)
    doubts = [""] * len(pairs)
    for places, reasons in zip(to_check, found, strict=True):
        for at, reason in zip(places, reasons, strict=True):
            doubts[at] = reason
    return doubts
