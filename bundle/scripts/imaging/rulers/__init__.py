"""Finds a ruler in a photo's pixels.

`periodic_patches` proposes places, and `strips` lays a line through each. `tick_rows` follows the ticks on that line,
which gives a comb: a row of evenly spaced ticks. `tick_pattern` says whether a comb is a ruler, and of which kind.
"""

import math
from dataclasses import dataclass, field
from itertools import islice

import cv2
import numpy as np

from ...errors import UsageError
from ..arrays import Pixels
from ..scales import Point
from .periodic_patches import TILE, periodic_patches
from .strips import Strip
from .tick_pattern import Pattern, is_ruler, pattern_of
from .tick_rows import Comb, follow

MOST_SEARCHED = 4_000_000  # pixels; a larger picture is searched from its first halving that fits
FINEST = 2.45  # pixels between ticks
FINEST_IN_HALVING = 3.4  # Finer ticks were already found in the larger picture.
PARTS = (2, 5, 10)  # fine ticks from one long tick to the next
MOST_VARIATION = 0.2  # of the spacing along a ruler
MOST_PATCHES = 40  # looked at, at each size
TRIES = 5  # patches followed at each size


@dataclass(frozen=True)
class Ruler:
    """A ruler that `find_ruler` found.

    Attributes
    ----------
    tick_px
        The distance between the finest ticks that can be seen, in pixels. For the scale, use `mm_per_pixel`.
    ticks
        The (x, y) of each tick that was seen.
    pattern
        Which of these ticks are longer: "halves" (every second), "fifths" or "tenths".
    """

    tick_px: float
    ticks: tuple[Point, ...] = field(repr=False)
    pattern: Pattern

    @property
    def ends(self) -> tuple[Point, Point]:
        """The first tick and the last."""
        return self.ticks[0], self.ticks[-1]

    def mm_per_pixel(self, finest_mm: float) -> float | None:
        """The photo's scale. It is also right if the ruler has half-millimetre ticks that are too blurred to see.

        Parameters
        ----------
        finest_mm
            The distance between the finest ticks that are printed on the ruler, such as 1, 0.5 or 0.1.

        Returns
        -------
        float or None
            None if the ticks that can be seen allow two scales.
        """
        if not 0 < finest_mm < math.inf:
            raise UsageError(f"finest_mm must be above 0, not {finest_mm}")
        # Long ticks stand at every fifth whole unit, such as 1 mm. Ticks of 0.5 or 0.05 mm are halves of their unit.
        unit_mm = 2 * finest_mm
        prints_halves = math.isclose(unit_mm, 10 ** round(math.log10(unit_mm)))
        if prints_halves:
            # Every tenth tick may be the tenth unit, or the tenth half.
            tick_mm = {"halves": finest_mm, "fifths": unit_mm, "tenths": None}[self.pattern]
        elif self.pattern == "halves":
            # A millimetre ruler often has halves too. On a finer one, these are what blur leaves of its ticks.
            tick_mm = 0.5 if finest_mm == 1 else None
        else:
            tick_mm = finest_mm
        return None if tick_mm is None else tick_mm / self.tick_px


def combs_in(grey: Pixels) -> list[Comb]:
    """All the regular rows of ticks that were found, at any size."""
    levels = [grey]
    while min(levels[-1].shape) >= 3 * TILE:
        levels.append(np.asarray(cv2.pyrDown(levels[-1])))
    combs: list[Comb] = []

    def is_new(strip: Strip) -> bool:
        return strip.spacing >= FINEST and not any(comb.covers(strip) for comb in combs)

    for halvings, level in enumerate(levels):
        if level.size <= MOST_SEARCHED and min(level.shape) >= TILE:
            patches = islice(periodic_patches(level, FINEST_IN_HALVING if halvings else FINEST), MOST_PATCHES)
            strips = (Strip.square(levels, centre * 2**halvings, tick * 2**halvings) for centre, tick in patches)
            for strip in islice(filter(is_new, strips), TRIES):
                combs += follow(strip)
    # Long ticks can outshine the fine ones between them.
    for comb in [comb for comb in combs if comb.is_regular]:
        for strip in filter(is_new, (comb.recentred(1 / parts) for parts in PARTS)):
            combs += follow(strip, sway=4)
    return [comb for comb in combs if comb.is_regular]


def ruler_in(grey: Pixels, near: Point | None = None) -> Ruler | None:
    """The ruler in a grey picture, or None if there is none or any doubt. `near` chooses the part that is measured."""
    combs = combs_in(grey)
    rulers = [comb for comb in combs if not any(map(comb.is_halo_of, combs)) and is_ruler(comb)]
    if not rulers:
        return None
    best = max(rulers, key=lambda comb: len(comb.numbers) + (comb.sign > 0) * 2)
    # Any other ruler must agree, or be every second, fifth or tenth tick of this one.
    ratios = np.array([comb.spacing / best.spacing for comb in rulers])
    is_disputed = (np.abs(ratios[:, None] / (1, *PARTS) - 1).min(1) > 0.1).any()
    if is_disputed or best.variation > MOST_VARIATION or any(comb.divides(best) for comb in combs):
        return None
    spacing = best.spacing if near is None else best.spacing_near(np.array(near))
    return Ruler(spacing, tuple((x, y) for x, y in best.points.tolist()), pattern_of(best))
