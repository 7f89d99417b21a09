"""The report of `track`: a strip of photos for each lesion, with its outlines and its size over time."""

import heapq
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..parallel import in_order
from ..tracking.error_limits import Limits
from ..tracking.measurements import Measurement
from ..tracking.tracking_results import Course, Tracking, View, importance
from ..wording import counted
from .lesion_strips import SIDE, field_of, strip_of, with_numbers
from .pages import render
from .view_sections import CROP_SIDE, NOTABLE, ViewSection, is_worth_showing, notable_count, view_section

MOST_LESIONS, MOST_PHOTOS = 150, 12  # of the page, and of a strip; they keep the page's size flat
MOST_PHOTO_PAIRS = 30  # of views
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

    first, last = sure[0][1].sighting, sure[-1][1].sighting
    if first.date and last.date:
        labels = [str(first.date), str(last.date)]
    elif is_timed:
        labels = ["0", f"{np.ptp(times):.3g} years"]
    else:
        labels = [first.label, last.label]
    return Plot(
        [(round(x, 1), y_of(value), at) for x, value, (at, _) in zip(xs.tolist(), values, sure, strict=True)],
        (y_of(values[0] * limit), y_of(values[0] / limit)),
        list(zip((xs[0], xs[-1]), labels, strict=True)),
        [(y_of(value), f"{value:g}") for value in np.arange(0, top, round_below(top / 2.2)).tolist()],
    )


def visit_colours(count: int) -> list[str]:
    shades = np.linspace(0, len(COLOURS) - 1, count)
    channels = [np.interp(shades, range(len(COLOURS)), channel).astype(int) for channel in COLOURS.T]
    return [f"#{red:02x}{green:02x}{blue:02x}" for red, green, blue in zip(*channels, strict=True)]


class ScaleBar(NamedTuple):
    millimetres: float
    pixels: float


def scale_bar(field_mm: float | None) -> ScaleBar | None:
    if not field_mm:
        return None
    millimetres = round_below(field_mm / 2.5)
    return ScaleBar(millimetres, SIDE * millimetres / field_mm)


def section_of(course: Course, tracking: Tracking) -> dict[str, Any]:
    series = [visit[0] for visit in course.visits]
    places = np.unique(np.linspace(0, len(series) - 1, MOST_PHOTOS).round().astype(int)).tolist()
    shown = [series[at] for at in places]
    unclear = [
        one for one in shown if one.photo_rows and (not one.measures or one.sighting.image in course.doubted_photos)
    ]
    return {
        "course": course,
        "photos": list(zip(places, shown, strip_of(shown, tracking.photos), strict=True)),
        "numbered": [(one, with_numbers(tracking.photos[one.sighting.image], one)) for one in unclear],
        "colours": visit_colours(len(series)),
        "labels": {one.sighting.image: one.sighting.label for one in series},
        "bar": scale_bar(field_of(shown)),
        "plots": {
            "Diameter (mm)": plot_of(series, "diameter_mm", tracking.limits.diameter),
            "Area (mm²)": plot_of(series, "area_mm2", tracking.limits.area),
        },
    }


def view_sections(tracking: Tracking, threads: int | None) -> list[ViewSection]:
    """Of the pairs of photos with the most new and changed lesions. The views that have most come first."""
    everything = [one for view in tracking.views for one in view.photo_pairs if is_worth_showing(one)]
    shown = {id(one) for one in heapq.nlargest(MOST_PHOTO_PAIRS, everything, key=notable_count)}
    views = [view for view in tracking.views if any(id(one) in shown for one in view.photo_pairs)]
    views.sort(key=lambda view: sum(map(notable_count, view.photo_pairs)), reverse=True)

    def draw(view: View) -> ViewSection:
        return view_section(view, [one for one in view.photo_pairs if id(one) in shown], tracking.photos)

    return list(in_order(draw, views, threads))


def both_ways(limit: float) -> str:
    """Shrinking is the inverse ratio: a lesion that grows by 20% must shrink by 17% to be as it was."""
    return f"{limit - 1:+.0%} or {1 / limit - 1:+.0%}"


def error_sentence(limits: Limits) -> str:
    repeats = counted(limits.repeats, "repeated photo")
    source = f"estimated from {repeats} in your table" if limits.repeats else "the default"
    return f"{both_ways(limits.diameter)} in diameter, and {both_ways(limits.area)} in area ({source})"


def changes_report(tracking: Tracking, name: str, threads: int | None = None) -> bytes:
    courses = [course for course in tracking.courses if course.changes]
    courses.sort(key=lambda course: importance(course.largest_change), reverse=True)
    facts = {
        "Data": name,
        "Lesions": f"{len(tracking.all_courses())}, in {counted(len(tracking.photos), 'photo')}",
    }
    if tracking.courses:
        facts["Error of measurement"] = error_sentence(tracking.limits)
    predicted = sum(photo.standing == "predicted" for photo in tracking.photos.values())
    if predicted:
        count = counted(predicted, "mask is a prediction", "masks are predictions")
        facts["Unreviewed masks"] = f"{count} that nobody has reviewed"
    return render(
        "changes.html",
        facts=facts,
        notes=tracking.notes,
        lesion_counts=tracking.lesion_counts(),
        pair_counts=tracking.pair_counts(),
        total=len(courses),
        sections=list(in_order(lambda course: section_of(course, tracking), courses[:MOST_LESIONS], threads)),
        views=view_sections(tracking, threads),
        photo_pair_total=sum(is_worth_showing(one) for view in tracking.views for one in view.photo_pairs),
        notable=NOTABLE,
        crop_side=CROP_SIDE,
        side=SIDE,
        axes=(LEFT, RIGHT, TOP, BOTTOM),
    )
