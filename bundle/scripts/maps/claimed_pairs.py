"""Checks a user's claim that a lesion of one photo is a certain lesion of another."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import cv2
import numpy as np

from .matching import lesion_pairs, match_skin
from .pictures import Floats
from .skin_map import SkinMap

MOST_LESIONS = 8  # With more, a pair of photos that could not be matched is not judged.
# How much one lesion usually differs between two photos: the logarithms of its size, length over width, and depth.
LOOK_SPREADS = np.array([0.3, 0.15, 0.4])
PLACE_SPREAD = 0.12  # of the distance between the two lesions by which the photos are laid over each other
NO_PARTNER = 5.0  # the misfit of a lesion that has none
UPSIDE_DOWN = 3.0  # the misfit of half a turn
MARGIN = 1.0


def doubted_pairs(before: SkinMap, after: SkinMap, claimed: Sequence[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """The claimed pairs of lesions for which another pairing fits better, each with the later lesion that does.

    Where only the later lesion has a better partner, the value is that later lesion itself.
    """
    counts = len(before.regions), len(after.regions)
    if min(counts) < 1 or max(counts) < 2:
        return {}
    match = match_skin(before, after)
    if not match.reason:
        partners = dict(lesion_pairs(before, after, match.pairs))
        return {pair: partners.get(*pair) for pair in claimed if contradicts(partners, pair)}
    if min(counts) < 2 or max(counts) > MOST_LESIONS:
        return {}
    pairings = sorted(pairings_of_few(before, after), key=lambda pairing: pairing[0])
    least_misfit, best = pairings[0]
    doubted = {}
    for earlier, later in claimed:
        own_misfit = next((misfit for misfit, partners in pairings if partners.get(earlier) == later), math.inf)
        if contradicts(best, (earlier, later)) and own_misfit > least_misfit + MARGIN:
            doubted[earlier, later] = best.get(earlier, later)
    return doubted


def contradicts(partners: dict[int, int], pair: tuple[int, int]) -> bool:
    earlier, later = pair
    return partners.get(earlier) != later and (earlier in partners or later in partners.values())


def pairings_of_few(before: SkinMap, after: SkinMap) -> Iterator[tuple[float, dict[int, int]]]:
    """Lays each two earlier lesions on each two later ones. Yields how badly all then fit, and who lies on whom."""
    ours, theirs = (skin.landmarks.places[skin.landmark_of] for skin in (before, after))
    look_steps = looks_of(after)[None] - looks_of(before)[:, None]
    for first, second in combinations(range(len(ours)), 2):
        for their_first, their_second in permutations(range(len(theirs)), 2):
            their_step, our_step = theirs[their_second] - theirs[their_first], ours[second] - ours[first]
            if not their_step or not our_step:  # One lesion lies in the hole of the other.
                continue
            factor = their_step / our_step
            expected = theirs[their_first] + factor * (ours - ours[first])
            misfits = np.abs(theirs - expected[:, None]) ** 2 / (2 * (PLACE_SPREAD * abs(their_step)) ** 2)
            looks = (look_steps - (math.log(abs(factor)), 0, 0)) / LOOK_SPREADS
            misfits += np.minimum(looks**2 / 2, 1.5).sum(2)  # A lesion that truly changed must still fit.
            partners = cheapest_partners(misfits)
            misfit = sum(misfits[pair] for pair in partners.items()) + NO_PARTNER * (len(ours) - len(partners))
            yield misfit + UPSIDE_DOWN * (1 - factor.real / abs(factor)) / 2, partners


def cheapest_partners(misfits: Floats) -> dict[int, int]:
    """The lesions that fit each other better than either fits any other."""
    best_later, best_earlier = misfits.argmin(1).tolist(), misfits.argmin(0)
    return {
        earlier: later
        for earlier, later in enumerate(best_later)
        if best_earlier[later] == earlier and misfits[earlier, later] < NO_PARTNER
    }


def looks_of(skin: SkinMap) -> Floats:
    elongations = []
    for region in skin.regions:
        moments = cv2.moments(region.patch, binaryImage=True)
        spreads = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / moments["m00"]
        narrow, long = np.linalg.eigvalsh(spreads) + 1
        elongations.append(math.sqrt(long / narrow))
    depths = skin.landmarks.depths[skin.landmark_of]
    return np.asarray(np.log(np.column_stack([skin.widths, elongations, depths])))
