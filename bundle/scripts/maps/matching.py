"""Says which lesion of one photo is which lesion of another."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import UsageError
from ..inference.lesion import Lesion
from .body_parts import is_cut_off
from .likeness import Likeness, chances_of
from .pattern import Pattern, find_patterns
from .pictures import Floats, Indices, as_points, nearest
from .place_mapping import centre_variance
from .skin_map import SkinMap, spread_out
from .surroundings import evidence_of_surroundings

ENOUGH = 24  # evidence. Photos of different people reach 18: see `benchmarks/wide.py strangers`.
PLENTY = 60  # With this much, the search from the other photo is not needed.
MOST_RIVALS = 3
FEWEST_LANDMARKS, FEWEST_LESIONS = 4, 3
ROUNDS, CANDIDATES = 8, 4
SURE = 0.85  # the probability from which two landmarks are paired

TOO_FEW = "the photos have too few spots to be matched"
NO_PATTERN = "no pattern of spots was found in both photos; they may show different skin, or differ too much"
AMBIGUOUS = "the pattern of spots fits in more than one way"


class Match(NamedTuple):
    pairs: Indices  # (N, 2): landmarks of the earlier photo and of the later one. None if they do not match.
    evidence: float
    reason: str = ""  # why they do not


def match_skin(before: SkinMap, after: SkinMap) -> Match:
    nothing = np.zeros((0, 2), int)
    patterns = list(weighed_patterns(before, after))
    if max((pattern.evidence for pattern in patterns), default=0) < PLENTY:
        # The search works best from the photo that shows less skin, or fewer spots, and either one may be that.
        patterns += [Pattern(evidence, pairs[:, ::-1]) for evidence, pairs in weighed_patterns(after, before)]
    patterns.sort(key=lambda pattern: -pattern.evidence)
    evidence = patterns[0].evidence if patterns else 0.0
    fewest_lesions = min(len(before.regions), len(after.regions))
    if evidence < ENOUGH:
        return Match(nothing, evidence, TOO_FEW if fewest_lesions < 5 else NO_PATTERN)
    rivals = [rival for rival in patterns[1:] if rival.evidence > max(ENOUGH, 0.7 * evidence)]
    if any(contradict(patterns[0], rival) for rival in rivals):
        return Match(nothing, evidence, AMBIGUOUS)
    pairs = on_mapped_parts(before, after, all_pairs(before, after, patterns[0].pairs))
    # Marks on a wall or a sheet could match too, but they are not listed as lesions.
    if len(pairs) < FEWEST_LANDMARKS or len(lesion_pairs(before, after, pairs)) < max(
        1, min(FEWEST_LESIONS, fewest_lesions / 2)
    ):
        return Match(nothing, evidence, NO_PATTERN)
    return Match(pairs, evidence)


def weighed_patterns(ours: SkinMap, theirs: SkinMap) -> Iterator[Pattern]:
    """The best few patterns that differ from each other, with the evidence of their surroundings added."""
    distinct: list[Pattern] = []
    for pattern in find_patterns(ours.landmarks, theirs.landmarks, theirs.shape):
        if len(distinct) == MOST_RIVALS or pattern.evidence < ENOUGH / 3:
            return
        if len(pattern.pairs) >= FEWEST_LANDMARKS and not any(share_pairs(pattern, other) for other in distinct):
            distinct.append(pattern)
            yield Pattern(pattern.evidence + evidence_of_surroundings(ours, theirs, pattern.pairs), pattern.pairs)


def share_pairs(first: Pattern, second: Pattern) -> bool:
    return bool((first.pairs[:, None] == second.pairs).all(2).sum() >= 2)


def contradict(best: Pattern, rival: Pattern) -> bool:
    """Whether they give the same landmarks other partners. Two parts of the body that moved apart do not."""
    is_same = best.pairs[:, None] == rival.pairs
    return bool((is_same[..., 0] != is_same[..., 1]).sum() > 2 * is_same.all(2).sum() + len(rival.pairs) / 4)


def all_pairs(before: SkinMap, after: SkinMap, pairs: Indices) -> Indices:
    """Spreads from a pattern over both photos. Each round maps the skin by the pairs so far, and pairs all anew."""
    ours, theirs = before.landmarks, after.landmarks
    likeness, everyone = Likeness(ours, theirs), np.arange(len(ours.places))[:, None]
    for _ in range(ROUNDS):
        anchors = spread_out(ours, pairs)
        bending = before.bending_to(after, anchors)
        zoom = abs(bending.factor)
        expected, errors = bending.with_errors(ours.places)
        variances = errors**2 + centre_variance(ours.diameters) * zoom**2
        # A pair must not vouch for itself.
        misses, own_errors = bending.left_out()
        expected[anchors[:, 0]], variances[anchors[:, 0]] = theirs.places[anchors[:, 1]] - misses, own_errors**2
        gaps, candidates = nearest(as_points(expected), as_points(theirs.places), CANDIDATES)
        ratios = likeness.of_places(
            candidates, gaps, variances[:, None] + centre_variance(theirs.diameters[candidates]) / 2
        )
        ratios *= likeness.of_looks(everyone, candidates, np.array(zoom))
        chances = chances_of(ours)[:, None]
        found = sure_pairs(ratios * chances / (1 - chances), candidates)
        if len(found) < FEWEST_LANDMARKS:
            return pairs
        is_settled = len(found) == len(pairs) and np.array_equal(found, pairs)
        pairs = found
        if is_settled:
            break
    return with_overlapping(before, after, pairs)


def on_mapped_parts(before: SkinMap, after: SkinMap, pairs: Indices) -> Indices:
    """Without the few pairs beyond a gap, such as those on the trunk in a photo of an arm. They may fit by chance."""
    places = before.landmarks.places[pairs[:, 0]], after.landmarks.places[pairs[:, 1]]
    return pairs[~is_cut_off((before.gaps, after.gaps), places, places)]


def with_overlapping(before: SkinMap, after: SkinMap, pairs: Indices) -> Indices:
    """Also pairs the lesions that cover the same skin, though their centres lie apart.

    That happens when a lesion grows to one side, or when one of its outlines takes in the spot next to it.
    """
    ours = np.setdiff1d(before.landmark_of, pairs[:, 0])
    theirs = np.setdiff1d(after.landmark_of, pairs[:, 1])
    if not len(ours) or not len(theirs):
        return pairs
    bending = before.bending_to(after, pairs)
    expected, errors = bending.with_errors(before.landmarks.places[ours])
    gaps, closest = nearest(as_points(expected), as_points(after.landmarks.places[theirs]))
    partners = theirs[closest[:, 0]]
    widths = before.landmarks.diameters[ours] * abs(bending.factor), after.landmarks.diameters[partners]
    wider, narrower = np.maximum(*widths), np.minimum(*widths)
    overlap = (gaps[:, 0] < 0.5 * wider) & (errors < 0.3 * wider) & (wider < 4 * narrower)
    overlapping = np.column_stack([ours, partners])[overlap]
    most_conspicuous = np.unique(overlapping[:, 1], return_index=True)[1]
    return np.concatenate([pairs, overlapping[most_conspicuous]])


def sure_pairs(odds: Floats, candidates: Indices) -> Indices:
    """`odds` are those of each of our landmarks being each of its candidates, against having no partner."""
    other_candidates = odds.sum(1, keepdims=True) - odds
    claims = odds / (1 + other_candidates)
    other_claims = np.bincount(candidates.ravel(), claims.ravel())[candidates] - claims
    ours, columns = np.nonzero(claims / (1 + claims + other_claims) > SURE)
    return np.column_stack([ours, candidates[ours, columns]])


def lesion_pairs(before: SkinMap, after: SkinMap, pairs: Indices) -> list[tuple[int, int]]:
    """From pairs of landmarks to the pairs of lesions among them."""
    earlier, later = before.landmarks.lesions[pairs[:, 0]].tolist(), after.landmarks.lesions[pairs[:, 1]].tolist()
    return sorted(pair for pair in zip(earlier, later, strict=True) if min(pair) >= 0)


def match_lesions(before: Sequence[Lesion], after: Sequence[Lesion]) -> list[tuple[int, int]]:
    """Says which lesion of one wide photo is which lesion of another photo of the same skin.

    It goes by the pattern that the spots make, by their sizes and darkness, and by the skin around them. The photos may
    differ in pose, distance, turn and light.

    Parameters
    ----------
    before, after
        The lesions of each photo, as `find_lesions` or `Lesion.parts` gives them. Their order does not matter.

    Returns
    -------
    list of (int, int)
        For each lesion that is surely in both lists, its index in `before` and in `after`. The list is empty if the
        photos may show different skin. A lesion without a partner need not be new: it may have been hidden or missed.

    Examples
    --------
    >>> dermseg.match_lesions(dermseg.find_lesions("photos/a.jpg"), dermseg.find_lesions("photos/b.jpg"))
    []
    """
    for lesions in (before, after):
        if not isinstance(lesions, Sequence) or not all(isinstance(lesion, Lesion) for lesion in lesions):
            raise UsageError("match_lesions takes two lists of lesions, as find_lesions gives them")
    if not before or not after:
        return []
    earlier, later = SkinMap.of(before), SkinMap.of(after)
    return lesion_pairs(earlier, later, match_skin(earlier, later).pairs)
