"""Tells a ruler from other combs: cloth, skin lines, JPEG blocks, inches, or only every fifth tick of a ruler.

On a metric ruler every fifth tick is longer than its neighbours. A ruler whose long ticks are all cut off by the
frame is refused: it looks just like a band of striped cloth.
"""

from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from .strips import ROWS, STEP
from .tick_rows import Comb, ridges_of

WIDTH = 6  # the ends of the ticks are looked for this many spacings to each side
PHASES = [(period, phase) for period in (5, 10) for phase in range(period)]
TICKS_NEEDED = {1: 7, 2: 12, 3: 16, 4: 24}  # by the number of long ticks that a comb must show
BLACK = 16  # grey level of what is outside the photo, or pads it
CLEARLY_LONGER = 0.2  # spacings

# Which ticks are longer than their neighbours: every second, every fifth, or, as far as can be seen, every tenth.
Pattern = Literal["halves", "fifths", "tenths"]


class Side(NamedTuple):
    """The ticks' ends on one side of the comb's line, in spacings."""

    numbers: NDArray[Any]
    reach: NDArray[Any]  # from the line to each tick's end
    is_cut: NDArray[Any]  # by the frame
    clutter: float  # the pattern just past the ends, as a share of the ticks' own contrast; in cloth, much

    @property
    def excess(self) -> NDArray[Any]:
        """How much further each tick reaches than those around it."""
        around = np.lib.stride_tricks.sliding_window_view(np.pad(self.reach, 2, "reflect"), 5)
        return np.asarray(self.reach - np.sort(around)[:, 2])

    @property
    def is_straight(self) -> bool:
        """Whether most ticks end on one line."""
        usual = self.reach - self.excess
        line = np.polyval(np.polyfit(self.numbers, usual, 1), self.numbers)
        return bool(np.median(np.abs(self.reach - line)) < 0.2)

    @property
    def alternates(self) -> bool:
        """Whether long and short ticks take turns."""
        are_neighbours = np.diff(self.numbers) == 1
        even_minus_odd = np.diff(self.reach) * np.where(self.numbers[1:] % 2, -1, 1)
        return bool(abs(np.median(even_minus_odd[are_neighbours])) > CLEARLY_LONGER)

    @property
    def has_middle_ticks(self) -> bool:
        """Whether a long tick also stands midway between the tenths."""
        excess = self.excess
        by_last_digit = [excess[self.numbers % 10 == digit] for digit in range(10)]
        is_long = [len(ticks) > 0 and np.median(ticks) > CLEARLY_LONGER for ticks in by_last_digit]
        return any(is_long[digit] and is_long[digit + 5] for digit in range(5))

    def every_other(self, first: int) -> "Side":
        keep = self.numbers % 2 == first
        return Side(self.numbers[keep] // 2, self.reach[keep], self.is_cut[keep], self.clutter)


def around_ticks(comb: Comb, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The grey values for `width` spacings to each side of the comb, and the column in which each tick stands."""
    length = int(np.abs(comb.places).max()) + 2
    columns = np.rint((comb.places + length) * STEP).astype(int)
    return comb.strip.sample(length, width), columns


def sides_of(comb: Comb) -> list[Side]:
    """Follows each tick from the comb's line to its two ends."""
    values, columns = around_ticks(comb, WIDTH)
    middle = WIDTH * ROWS
    ticks = np.arange(len(columns))
    ridges = ridges_of(values, comb.sign)
    ink = cv2.dilate(ridges, np.ones((1, 3)))[:, columns]  # on the tick
    pattern = cv2.dilate(ridges, np.ones((1, STEP + 1)))[:, columns]  # anywhere within half a spacing of it
    usual = cv2.medianBlur(ink[middle - 1 : middle + 2].mean(0, keepdims=True), 5)
    ink = (2 * ink / np.maximum(usual, 1e-3) - 0.3).clip(0, 1)
    ground = np.minimum(values[:, columns - STEP // 2], values[:, columns + STEP // 2])
    sides = []
    for way in (-1, 1):
        rows = np.minimum.accumulate(ink[middle::way]).sum(0)  # how far each tick's ink runs without a break
        past = middle + way * np.minimum(np.rint(rows).astype(int) + np.arange(1, 2 * ROWS)[:, None], middle)
        clutter = np.median(pattern[past[1:], ticks].mean(0)) / comb.contrast
        sides.append(Side(comb.numbers, (rows - 0.5) / ROWS, ground[past[0], ticks] < BLACK, clutter))
    return sides


def has_fifths(side: Side, fewest: int) -> bool:
    """Whether most fifth ticks stand out or are cut off, `fewest` at least stand out, and hardly any others do."""
    if len(side.numbers) < 5:
        return False
    excess = side.excess
    # On some rulers only every tenth tick is longer.
    for period, phase in PHASES:
        is_long = side.numbers % period == phase
        longest = np.sort(excess[is_long])[::-1]
        needed = max(fewest, period // 4, len(longest) // 3)
        if len(longest) >= needed and longest[needed - 1] >= (0.2 if needed > 2 else 0.35):
            stands = excess > np.clip(longest[len(longest) // 2] / 2, 0.15, 0.4)
            is_clean = (stands | side.is_cut)[is_long].mean() - 4 * stands[~is_long].mean() >= 0.45 + period / 40
            # Hairs lengthen some ticks and hide others. On a long comb, a close match is still no chance.
            match = np.corrcoef(stands, is_long)[0, 1] if len(longest) > 3 and not stands.all() else 0
            if is_clean or match > max(0.55, (13 / len(stands)) ** 0.5):
                return True
    return False


def is_staircase(comb: Comb) -> bool:
    """Whether the comb is the steps of a slanted edge. Real ticks have the same ground for some of their length."""
    values, columns = around_ticks(comb, 1)
    ticks = np.median(values[:, columns], 1)
    ground = np.median(values[:, columns + STEP // 2], 1)
    depth = comb.sign * (ground - ticks)
    light = np.maximum(ground, ticks)[depth >= 0.5 * depth.max()]
    return len(light) < 2 or bool(np.count_nonzero(light > 0.8 * light.max()) < 2)


def is_ruler(comb: Comb) -> bool:
    if not comb.is_regular or is_staircase(comb):
        return False
    sides = sides_of(comb)
    one, other = sides
    length = np.median(one.reach + other.reach)
    clutter = max(one.clutter, other.clutter)
    if not 0.45 < length < 9 or clutter > 0.38:
        return False
    # A faint or broken comb must show more long ticks. So must a fine one, which may be a moire pattern.
    is_tidy = clutter < 0.25 and length < 3.2 and (one.is_straight or other.is_straight)
    is_clear = is_tidy and comb.share > 0.85 and comb.spacing > 3.5
    if comb.contrast < 0.08:
        fewest = 4
    elif not is_clear:
        fewest = 3
    else:
        fewest = 2 if comb.contrast < 0.22 else 1
    if len(comb.numbers) < TICKS_NEEDED[fewest]:
        return False
    # With ticks at the halves, such as 0.5 mm, the fifths are among every other tick.
    return any(
        has_fifths(side, fewest) or any(has_fifths(side.every_other(first), fewest + 1) for first in (0, 1))
        for side in sides
    )


def pattern_of(comb: Comb) -> Pattern:
    """The pattern of long ticks on a comb that is a ruler."""
    sides = sides_of(comb)
    if any(side.alternates for side in sides):
        return "halves"
    return "fifths" if any(side.has_middle_ticks for side in sides) else "tenths"
