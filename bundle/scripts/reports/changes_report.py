"""The report of `track`: a strip of photos for each lesion, with its outlines and its size over time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..parallel import in_order
from ..tracking.changes import LARGER, NOT_COMPARABLE, SMALLER, Limits
from ..tracking.close_ups import SIDE, field_of, strip_of
from ..tracking.courses import Course, Tracking
from ..tracking.measurements import Measurement
from .pages import render

MOST_LESIONS, MOST_PHOTOS = 150, 12  # of the page, and of a strip; they keep the page's size flat
LEFT, RIGHT, TOP, BOTTOM = 36, 228, 14, 150  # of a plot's axes, in its 240 x 180 drawing
# From light to dark with time, so that the order shows in grey print and with colour blindness too.
COLOURS = np.array([(245, 170, 40), (225, 90, 80), (150, 50, 160), (30, 70, 200)])


class Plot(NamedTuple):
    points: list[tuple[float, float, int]]  # x, y and the visit's place in the strip
    band: tuple[float, float]  # its top and bottom
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def round_below(value: float) -> float:
    """The nearest of 1, 2, 5, 10 and so on."""
    power = 10.0 ** math.floor(math.log10(value))
    return max(digit * power for digit in (1, 2, 5) if digit * power <= value * 1.0001)


def when(one: Measurement) -> str:
    sighting = one.sighting
    return str(sighting.date or f"Visit {sighting.visit:g}")


def plot_of(series: Sequence[Measurement], measure: str, limit: float) -> Plot | None:
    """The band is the error around the first visit that can be compared."""
    sure = [(at, one) for at, one in enumerate(series) if not one.doubt]
    if len(sure) < 2:
        return None
    years = [one.sighting.years for _, one in sure]
    is_timed = None not in years and years[0] != years[-1]
    times = np.array(years if is_timed else [at for at, _ in sure], float)
    xs = LEFT + 10 + (times - times.min()) / np.ptp(times) * (RIGHT - LEFT - 20)
    values = [one.measures[measure] for _, one in sure]
    top = 1.08 * max(*values, values[0] * limit)

    def y_of(value: float) -> float:
        return round(float(BOTTOM - value / top * (BOTTOM - TOP)), 1)

    ends = [sure[0][1], sure[-1][1]]
    labels = ["0", f"{np.ptp(times):.3g} years"] if is_timed and not ends[0].sighting.date else [*map(when, ends)]
    return Plot(
        [(round(x, 1), y_of(value), at) for x, value, (at, _) in zip(xs.tolist(), values, sure, strict=True)],
        (y_of(values[0] * limit), y_of(values[0] / limit)),
        list(zip((xs[0], xs[-1]), labels, strict=True)),
        [(y_of(value), f"{value:g}") for value in np.arange(0, top, round_below(top / 2.2)).tolist()],
    )


def weight_of(row: dict[str, Any]) -> tuple[bool, float]:
    if row["change"] == NOT_COMPARABLE:
        return False, -1
    return row["change"] in (LARGER, SMALLER), abs(math.log(max(row["area_ratio"], 1e-3)))


def largest_change(course: Course) -> dict[str, Any]:
    return max(course.changes[::-1], key=weight_of)


def section_of(course: Course, tracking: Tracking) -> dict[str, Any]:
    series = [visit[0] for visit in course.visits]
    places = np.unique(np.linspace(0, len(series) - 1, MOST_PHOTOS).round().astype(int)).tolist()
    shown = [series[at] for at in places]
    shades = np.linspace(0, len(COLOURS) - 1, len(series))
    colours = np.array([np.interp(shades, range(len(COLOURS)), channel) for channel in COLOURS.T]).T.astype(int)
    field_mm = field_of(shown)
    return {
        "course": course,
        "largest": largest_change(course),
        "photos": list(zip(places, shown, strip_of(shown, tracking.pairs), strict=True)),
        "colours": ["#" + bytes(colour).hex() for colour in colours.tolist()],
        "labels": {one.sighting.image: when(one) for one in series},
        "bar": field_mm and (round_below(field_mm / 2.5), SIDE * round_below(field_mm / 2.5) / field_mm),
        "plots": {
            "Diameter (mm)": plot_of(series, "diameter_mm", tracking.limits.diameter),
            "Area (mm²)": plot_of(series, "area_mm2", tracking.limits.area),
        },
    }


def error_sentence(limits: Limits) -> str:
    source = f"estimated from {limits.repeats} repeated photos in your table" if limits.repeats else "the default"
    return f"{limits.diameter - 1:.0%} in diameter and {limits.area - 1:.0%} in area ({source})"


def changes_report(tracking: Tracking, name: str, threads: int | None = None) -> bytes:
    courses = [course for course in tracking.courses if course.changes]
    courses.sort(key=lambda course: weight_of(largest_change(course)), reverse=True)
    predicted = sum(pair.standing == "predicted" for pair in tracking.pairs.values())
    facts = {
        "Data": name,
        "Lesions": f"{len(tracking.courses)}, in {len(tracking.pairs)} photos",
        "Error of measurement": error_sentence(tracking.limits),
    }
    if predicted:
        facts["Unreviewed masks"] = f"{predicted} masks are predictions that nobody has reviewed"
    return render(
        "changes.html",
        facts=facts,
        notes=tracking.notes,
        counts=tracking.counts,
        total=len(courses),
        sections=list(in_order(lambda course: section_of(course, tracking), courses[:MOST_LESIONS], threads)),
        side=SIDE,
        axes=(LEFT, RIGHT, TOP, BOTTOM),
    )
