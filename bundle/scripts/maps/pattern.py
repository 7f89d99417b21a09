"""Looks for the pattern of one photo's landmarks among those of another.

Two neighbours of ours and two of theirs make a guess at the turn and the zoom. The best guesses are then followed:
each predicts where the next landmark lies, before it looks. So the evidence, a log likelihood ratio, cannot be raised
by fitting, and chance seldom gives much of it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.arrays import Mask, Size
from .likeness import Likeness, chances_of
from .pictures import Floats, Indices, Places, as_points, nearest
from .place_mapping import centre_variance, slant_and_bends
from .skin_map import Landmarks

OURS, THEIRS = 70, 200  # how many of the most conspicuous landmarks take part
# Neighbours are taken among the first few landmarks and among more, as (landmarks, neighbours of each).
OUR_NEIGHBOURS, THEIR_NEIGHBOURS = ((10, 3), (25, 3), (50, 2)), ((14, 6), (40, 6), (100, 4))
MOST_GUESSES, VOTERS = 8000, 8
FOLLOWED = {0: 400, 8: 150, 16: 50, 30: 16}  # from each step on, how many of the best guesses go on
MOST_ZOOM = 6
CELL = 4  # pixels


class Pattern(NamedTuple):
    evidence: float
    pairs: Indices  # (N, 2): ours and theirs


class Guesses(NamedTuple):
    ours: Indices  # (N, 2)
    theirs: Indices  # (N, 2)
    factors: Places  # the turn and the zoom
    evidence: Floats

    def best(self, scores: Floats, count: int) -> "Guesses":
        kept = np.argpartition(-scores, count)[:count] if len(scores) > count else slice(None)
        return Guesses(self.ours[kept], self.theirs[kept], self.factors[kept], self.evidence[kept])


def find_patterns(ours: Landmarks, theirs: Landmarks, their_shape: Size) -> list[Pattern]:
    """The likeliest pairings, best first. Several may be nearly the same."""
    ours, theirs = ours.at(slice(OURS)), theirs.at(slice(THEIRS))
    if min(len(ours.places), len(theirs.places)) < 3:
        return []
    likeness = Likeness(ours, theirs)
    guesses = first_guesses(ours, theirs, likeness)
    guesses = guesses.best(guesses.evidence + votes_for(guesses, ours, theirs, likeness, their_shape), FOLLOWED[0])
    return followed(guesses, ours, theirs, likeness, their_shape)


def neighbours_among(places: Places, tiers: tuple[tuple[int, int], ...]) -> Indices:
    """Pairs of near landmarks, each pair once."""
    pairs = []
    for count, each in tiers:
        points = as_points(places[:count])
        near = nearest(points, points, each + 1)[1]
        pairs.append(np.column_stack([np.arange(len(near)).repeat(near.shape[1]), near.ravel()]))
    distinct = np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)
    return np.asarray(distinct[np.abs(places[distinct[:, 0]] - places[distinct[:, 1]]) > 1])


def first_guesses(ours: Landmarks, theirs: Landmarks, likeness: Likeness) -> Guesses:
    our_pairs = neighbours_among(ours.places, OUR_NEIGHBOURS)
    their_pairs = neighbours_among(theirs.places, THEIR_NEIGHBOURS)
    their_pairs = np.concatenate([their_pairs, their_pairs[:, ::-1]])
    our_steps = np.diff(ours.places[our_pairs]).astype(np.complex64)
    their_steps = np.diff(theirs.places[their_pairs]).astype(np.complex64)
    factors = their_steps.T / our_steps
    zooms = np.abs(factors)
    looks = likeness.of_looks(our_pairs[:, :1], their_pairs[:, 0], zooms)
    looks *= likeness.of_looks(our_pairs[:, 1:], their_pairs[:, 1], zooms)
    evidence = np.log(looks * usualness(factors, zooms))
    evidence[(zooms > MOST_ZOOM) | (zooms < 1 / MOST_ZOOM)] = -np.inf
    count = min(MOST_GUESSES, np.isfinite(evidence).sum())
    rows, columns = np.unravel_index(np.argpartition(-evidence, count - 1, axis=None)[:count], evidence.shape)
    return Guesses(our_pairs[rows], their_pairs[columns], factors[rows, columns], evidence[rows, columns])


def usualness(factors: Places, zooms: Floats) -> Floats:
    """Most retakes are the same way up, and from about as far. Any other turn is possible, but needs more evidence."""
    upright = np.exp(10 * (factors.real / zooms - 1))
    return np.asarray((0.15 + 7 * upright) * 2 / (zooms + 1 / zooms))


def votes_for(guesses: Guesses, ours: Landmarks, theirs: Landmarks, likeness: Likeness, their_shape: Size) -> Floats:
    """A quick and rough evidence for each guess, from the landmarks next to it."""
    points = as_points(ours.places)
    voters = nearest(points, points, VOTERS + 1)[1][guesses.ours[:, 1], 1:]
    our_ends, their_ends = ours.places[guesses.ours], theirs.places[guesses.theirs]
    expected = their_ends[:, :1] + guesses.factors[:, None] * (ours.places[voters] - our_ends[:, :1])
    reaches = np.minimum(*(np.abs(ours.places[voters] - end[:, None]) for end in our_ends.T))
    zooms = np.abs(guesses.factors)[:, None]
    closest = nearest_in_grid(expected, theirs.places, their_shape)
    ratios = likeness.of_places(closest, np.abs(theirs.places[closest] - expected), (0.1 * reaches * zooms) ** 2 + 4)
    ratios *= likeness.of_looks(voters, closest, zooms)
    is_spent = (voters == guesses.ours[:, :1]) | (closest == guesses.theirs[:, :1]) | (closest == guesses.theirs[:, 1:])
    return np.asarray(np.log1p(np.where(is_spent, 0, ratios)).sum(1))


def nearest_in_grid(places: Places, others: Places, shape: Size) -> Indices:
    """As `nearest`, to within a few pixels. For so many places, a look-up in a grid is ten times faster."""
    height, width = shape[0] // CELL + 1, shape[1] // CELL + 1

    def cells_of(some: Places) -> tuple[Indices, Indices]:
        return (some.imag / CELL).clip(0, height - 1).astype(int), (some.real / CELL).clip(0, width - 1).astype(int)

    is_free = np.ones((height, width), np.uint8)
    is_free[cells_of(others)] = 0
    labels = cv2.distanceTransformWithLabels(is_free, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1].astype(int)
    index_of = np.zeros(len(others) + 1, int)
    index_of[labels[cells_of(others)]] = np.arange(len(others))
    return np.asarray(index_of[labels[cells_of(places)]])


class Trails:
    """Many guesses that are followed together. Each array has a row for each guess.

    Every pair that a guess accepts updates its Gaussian process by one row of a Cholesky factor.
    """

    def __init__(self, guesses: Guesses, ours: Landmarks, theirs: Landmarks) -> None:
        count, size = len(guesses.factors), len(ours.places)
        self._theirs = theirs
        self._covariances = np.add(*slant_and_bends(ours.places, ours.places))
        self._noise = centre_variance(ours.diameters)
        self.factors = guesses.factors.astype(complex)
        offsets = ours.places - ours.places[guesses.ours[:, :1]]
        self.expected = theirs.places[guesses.theirs[:, :1]] + self.factors[:, None] * offsets
        self.variances = np.tile(np.diag(self._covariances) + self._noise, (count, 1))  # in our pixels
        self.cholesky = np.zeros((count, 0, size))
        self.is_tried = np.zeros((count, size), bool)
        self.is_taken = np.zeros((count, len(theirs.places)), bool)
        self.pairs = np.zeros((count, 0, 2), int)  # with -1 for theirs where none was found
        self.evidence = guesses.evidence[:, None].astype(float)  # after each step
        for end in (0, 1):
            self.take(guesses.ours[:, end], guesses.theirs[:, end], np.ones(count, bool))

    def take(self, ours: Indices, theirs: Indices, is_found: Mask) -> None:
        rows = np.arange(len(ours))
        shared = self._covariances[ours] - (self.cholesky[rows, :, ours][:, None] @ self.cholesky)[:, 0]
        errors = np.sqrt(self.variances[rows, ours])
        update = shared * (is_found / errors)[:, None]
        self.expected += update * ((self._theirs.places[theirs] - self.expected[rows, ours]) / errors)[:, None]
        self.variances = np.maximum(self.variances - update**2, self._noise)
        self.cholesky = np.concatenate([self.cholesky, update[:, None]], axis=1)
        self.is_tried[rows, ours] = True
        self.is_taken[rows, theirs] |= is_found
        self.pairs = np.concatenate([self.pairs, np.column_stack([ours, np.where(is_found, theirs, -1)])[:, None]], 1)

    def keep_best(self, count: int) -> None:
        kept = np.argsort(-(self.evidence[:, -1] + self.evidence.max(1)), kind="stable")[:count]
        for name in ("factors", "expected", "variances", "cholesky", "is_tried", "is_taken", "pairs", "evidence"):
            setattr(self, name, getattr(self, name)[kept])

    def patterns(self) -> list[Pattern]:
        """Each up to the step at which its evidence was highest. Beyond that, the skin may be hidden or folded."""
        patterns = []
        for evidence, pairs in zip(self.evidence, self.pairs, strict=True):
            steps = pairs[: evidence.argmax() + 2]
            patterns.append(Pattern(float(evidence.max()), steps[steps[:, 1] >= 0]))
        return sorted(patterns, key=lambda pattern: -pattern.evidence)


def followed(guesses: Guesses, ours: Landmarks, theirs: Landmarks, likeness: Likeness, shape: Size) -> list[Pattern]:
    trails = Trails(guesses, ours, theirs)
    everyone = np.arange(len(theirs.places))
    # The next landmark is one whose place is known best, and a conspicuous one sooner than a faint one.
    faintness = (4 + np.arange(len(ours.places))) * np.where(ours.lesions >= 0, 1, 4)
    chances = chances_of(ours)
    for step in range(len(ours.places) - 2):
        if step in FOLLOWED:
            trails.keep_best(FOLLOWED[step])
        rows, zooms = np.arange(len(trails.factors)), np.abs(trails.factors)[:, None]
        x, y = trails.expected.real, trails.expected.imag
        is_outside = (x < 0) | (y < 0) | (x > shape[1]) | (y > shape[0])
        turn = np.argmin(trails.variances * faintness + 1e12 * is_outside + 1e15 * trails.is_tried, axis=1)
        gaps = np.abs(theirs.places - trails.expected[rows, turn, None]).astype(np.float32)
        variances = (trails.variances[rows, turn, None] * zooms**2 + 1).astype(np.float32)
        ratios = likeness.of_places(everyone, gaps, variances)
        ratios *= likeness.of_looks(turn[:, None], everyone, zooms.astype(np.float32)) * ~trails.is_taken
        best = ratios.argmax(1)
        chance = chances[turn] * ~is_outside[rows, turn]
        total = 1 - chance + chance * ratios.sum(1)
        is_found = chance * ratios[rows, best] > 0.6 * total
        trails.evidence = np.column_stack([trails.evidence, trails.evidence[:, -1] + np.log(total)])
        trails.take(turn, best, is_found)
    return trails.patterns()
