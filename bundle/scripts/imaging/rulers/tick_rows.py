"""Follows a row of evenly spaced ticks, a comb, one tick at a time."""

from bisect import bisect
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .strips import ROWS, STEP, Strip

FEWEST_TICKS = 6
SHORT_LOOK, LONGEST = 8, 110  # ticks followed each way: at first, and at most
DARK, LIGHT = 1, -1


@dataclass(frozen=True)
class Comb:
    strip: Strip
    sign: int  # DARK or LIGHT ticks
    numbers: NDArray[Any]  # of the ticks, from 0; a hidden tick's number is left out
    places: NDArray[Any]  # of the ticks, along the strip from its centre
    contrast: float  # the share of the light that a tick takes away

    @cached_property
    def points(self) -> NDArray[Any]:
        return np.asarray(self.strip.centre + self.places[:, None] * self.strip.along)

    @cached_property
    def curve(self) -> NDArray[Any]:
        """The place of every tick, hidden ones too, on a smooth curve, since a ruler may be slanted or bent."""
        degree = min(3, 1 + len(self.numbers) // 10)
        powers = np.vander(np.linspace(-1, 1, self.numbers[-1] + 1), degree + 1)
        return np.asarray(powers @ np.linalg.lstsq(powers[self.numbers], self.places, rcond=None)[0])

    @cached_property
    def misses(self) -> NDArray[Any]:
        """Each tick's distance from its place on the curve, in spacings."""
        return np.asarray(np.abs(self.places - self.curve[self.numbers]))

    @cached_property
    def share(self) -> float:
        """The share of the ticks between its two ends that were seen."""
        return float(len(self.numbers) / (self.numbers[-1] + 1))

    @cached_property
    def is_regular(self) -> bool:
        count = len(self.numbers)
        return bool(count >= 7 and self.share >= 0.6 and self.misses.mean() < min(0.012 * count**0.5, 0.055))

    @cached_property
    def pitch(self) -> float:
        """The mean distance between ticks, in the strip's units."""
        return float((self.curve[-1] - self.curve[0]) / self.numbers[-1])

    @cached_property
    def spacing(self) -> float:
        return self.pitch * self.strip.spacing

    def spacing_near(self, point: NDArray[Any]) -> float:
        """The mean over the ten spacings that are nearest to a point."""
        nearest = self.numbers[np.hypot(*(self.points - point).T).argmin()]
        count = min(10, self.numbers[-1])
        first = np.clip(nearest - count // 2, 0, self.numbers[-1] - count)
        return float((self.curve[first + count] - self.curve[first]) / count * self.strip.spacing)

    @cached_property
    def variation(self) -> float:
        """The widest spacing over the narrowest, less 1, each as a mean of five."""
        spans = self.curve[5:] - self.curve[:-5]
        return float(spans.max() / spans.min() - 1)

    def recentred(self, unit: float = 1) -> Strip:
        """A strip from this comb's middle, with `unit` times its spacing."""
        old, pitch = self.strip, self.pitch * unit
        centre = old.centre + old.along * self.places[len(self.places) // 2]
        return replace(old, centre=centre, along=old.along * pitch, across=old.across * pitch)

    def distance_to(self, point: NDArray[Any]) -> float:
        return float(np.hypot(*(self.points - point).T).min())

    def covers(self, strip: Strip) -> bool:
        """Whether following a strip would only give this comb again."""
        is_alike = abs(strip.spacing / self.spacing - 1) < 0.15
        return is_alike and self.is_regular and self.distance_to(strip.centre) < 5 * self.spacing

    def is_halo_of(self, other: "Comb") -> bool:
        """Whether it is only the other's halo: a camera's sharpening draws light lines beside a dark tick."""
        is_fainter = self.sign != other.sign and self.contrast < 0.5 * other.contrast
        return is_fainter and other.distance_to(self.recentred().centre) < 5 * other.spacing

    def divides(self, other: "Comb") -> bool:
        """Whether this comb has finer ticks between those of another."""
        parts = other.spacing / self.spacing
        is_finer = parts > 1.5 and abs(parts / round(parts) - 1) < 0.04 and self.sign == other.sign
        is_clear = len(self.numbers) > len(other.numbers) and self.contrast > 0.2 * other.contrast
        return is_finer and is_clear and self.distance_to(other.recentred().centre) < 3 * other.spacing


def ridges_of(values: NDArray[Any], sign: int) -> NDArray[Any]:
    """How much darker (or, for -1, lighter) each sample is than those half a tick to both sides, from 0 to 1."""
    half = STEP // 2
    left, middle, right = values[..., :-STEP], values[..., half:-half], values[..., STEP:]
    light, dark = (np.minimum(left, right), middle) if sign > 0 else (middle, np.maximum(left, right))
    ridges = np.zeros_like(values)
    ridges[..., half:-half] = (light - dark) / (light + 10)
    return ridges


def run_from(seed: int, places: list[float], heights: list[float]) -> dict[int, int]:
    """The peaks that continue an even row through `seed`, by tick number."""
    found, pitch = {0: seed}, 1.0
    for way in (1, -1):
        chain = sorted(found, reverse=way < 0)
        number = way
        # The longer the row is already, the surer its pitch, and the wider the gap that it may cross.
        while abs(number - chain[-1]) <= 3 + min(len(chain) // 2, 22):
            expected = places[found[chain[-1]]] + (number - chain[-1]) * pitch
            peak = bisect(places, expected - 0.2)
            if peak == len(places):
                break
            if places[peak] < expected + 0.2:
                usual = median(heights[found[n]] for n in chain[-9:])
                if 0.35 * usual < heights[peak] < 3 * usual:
                    found[number] = peak
                    chain.append(number)
                    if len(chain) > 2:
                        back = chain[-min(len(chain), 14)]
                        pitch = (places[peak] - places[found[back]]) / (number - back)
            number += way
    return found


def unbroken(numbers: NDArray[Any]) -> NDArray[Any]:
    """Which ticks are among three in a row. Others may be specks or hairs that happen to lie in step."""
    starts = np.flatnonzero(numbers[2:] - numbers[:-2] == 2)
    return np.unique(starts[:, None] + np.arange(3))


def comb_on(strip: Strip, length: int, sign: int) -> Comb | None:
    """The longest even row of ticks that passes near the strip's centre."""
    ridges = ridges_of(strip.sample(length, 1)[ROWS - 1 : ROWS + 2].mean(0), sign)
    before, here, after = ridges[:-2], ridges[1:-1], ridges[2:]
    at = np.flatnonzero((here > before) & (here >= after) & (here > 0.004))
    heights = here[at]
    # The top of a parabola through three samples places each peak between them.
    between_samples = 0.5 * (before - after)[at] / (before - 2 * here + after)[at]
    places = (at + 1 + between_samples) / STEP - length
    best: dict[int, int] = {}
    for seed in np.argsort(np.abs(places))[:4].tolist():
        if seed not in best.values():
            best = max(best, run_from(seed, places.tolist(), heights.tolist()), key=len)
    numbers = np.array(sorted(best), int)
    peaks = np.array([best[number] for number in numbers], int)
    keep = unbroken(numbers)
    for _ in range(3):  # Each round drops the ticks that lie off the curve.
        if len(keep) < FEWEST_TICKS:
            return None
        numbers, peaks = numbers[keep] - numbers[keep[0]], peaks[keep]
        comb = Comb(strip, sign, numbers, places[peaks], median(heights[peaks].tolist()))
        even = np.flatnonzero(comb.misses < max(0.1, 4 * median(comb.misses.tolist())))
        keep = even[unbroken(numbers[even])]
        if len(keep) == len(numbers):
            break
    return comb


def follow(strip: Strip, sway: int = 2) -> list[Comb]:
    """The combs of dark and of light ticks near a strip's centre. Most strips fail the first, short look."""
    short = strip.aligned(SHORT_LOOK, sway)
    if not short:
        return []
    short_combs = (comb_on(short, SHORT_LOOK, sign) for sign in (DARK, LIGHT))
    start = next((comb for comb in short_combs if comb and comb.misses.mean() < 0.045), None)
    if not start:
        return []
    diagonal = np.hypot(*strip.levels[0].shape)
    length = int(np.clip(diagonal / start.spacing, SHORT_LOOK, LONGEST))
    whole = start.recentred().aligned(length, 1)
    if not whole:
        return []
    combs = [comb_on(whole, length, sign) for sign in (DARK, LIGHT)]
    return [comb for comb in combs if comb]
