"""How well readers agree: first on each photo, then over all photos."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from ..datasets.photo_names import some
from ..datasets.rows import DatasetRow, majority
from ..imaging.arrays import Mask
from ..imaging.lesion_list import LesionList
from ..imaging.measures import greatest_diameter
from ..imaging.outline import Region
from ..wording import counted
from .metrics import border_distances, overlap_scores, size_of, window_of
from .photo_scores import AGREEMENT, Row
from .readers import ReadPhoto
from .reliability import (
    generalised_icc,
    icc,
    kappa,
    limit_between_any_two,
    limit_of_agreement,
    log_ratios,
    mean_difference,
    same_answers,
    share_of_same_answers,
)
from .score_tables import DISTANCES, ScoreLine, bounds_of, column_of
from .statistics import NOT_NEGATIVE, Estimate, Statistic, Values, estimates_of, mean_of

ALL_READERS = "all readers"
OVERLAPS = (*AGREEMENT, *DISTANCES)
UNITS = {"area_px": "pixels", "diameter_px": "pixels", "area_mm2": "mm²", "diameter_mm": "mm"}
IN_PIXELS = ["area_px", "diameter_px"]
IN_MILLIMETRES = ["area_mm2", "diameter_mm"]
QUESTIONS = ("no_lesion", "unusable")
FEWEST_FOR_BIAS = 6  # Fewer photos all lean one way by chance more than one time in twenty.
SCALES_DIFFER = 0.05
EFFORTS = ("review_seconds", "review_clicks")
# Why a photo has no majority mask.
MOSTLY_UNUSABLE = "too few readers could use the photo"
NO_SHARED_SPOT = "no spot was outlined by most readers, and most did not say that there is no lesion"


class Compared(NamedTuple):
    """One photo, as rows of the tables."""

    photo: Row
    readings: list[Row]  # one for each reader
    pairs: list[Row]  # one for each two readers who have a mask


def sizes_of(lesions: LesionList, scale: float | None) -> Row:
    """The area of all lesions together, and the diameter of the largest."""
    if not lesions:
        return {"no_lesion": True}
    area = sum(lesion.region.area for lesion in lesions)
    largest = max(lesions, key=lambda lesion: lesion.region.area)
    diameter = greatest_diameter(largest.region.patch)
    sizes = {"no_lesion": False, "area_px": area, "diameter_px": diameter}
    if scale:
        sizes |= {"area_mm2": area * scale**2, "diameter_mm": diameter * scale}
    return sizes


def effort_of(row: DatasetRow) -> Row:
    stored = row.stored[0]
    if not stored or not stored.review_seconds:
        return {}
    return {"review_seconds": stored.review_seconds, "review_clicks": stored.review_clicks}


def overlaps_of(patches: Mapping[str, Mask], scales: Mapping[str, float]) -> list[Row]:
    """A row for each two readers. A distance in millimetres takes the mean of their scales."""
    pairs = []
    distances = border_distances(list(patches.values()))
    for (first, second), hd95 in zip(combinations(patches, 2), distances, strict=True):
        scores = overlap_scores(patches[first], patches[second])
        pair: Row = {"first": first, "second": second, "hd95": hd95, "hd95_mm": None}
        pair |= {metric: scores[metric] for metric in AGREEMENT}
        if scales and hd95 is not None:
            pair["hd95_mm"] = hd95 * (scales[first] + scales[second]) / 2
        pairs.append(pair)
    return pairs


def photo_summary(photo: ReadPhoto, readings: Sequence[Row], pairs: Sequence[Row], scales: Mapping[str, float]) -> Row:
    summary: Row = {"image": photo.row.name, "group": photo.row.group, "readers": len(readings)}
    if scales:
        summary["mm_per_pixel"] = median(scales.values())
        summary["scale_ratio"] = max(scales.values()) / min(scales.values())
    for question in QUESTIONS:
        summary[question] = sum(row.get(question, False) for row in readings)
    for figure in OVERLAPS:
        values = [pair[figure] for pair in pairs]
        summary[figure] = fmean(values) if values and None not in values else None
    return summary


def compare(
    photo: ReadPhoto, masks: Mapping[str, Mask], lesions: Mapping[str, LesionList], scales: Mapping[str, float]
) -> tuple[Compared, Region | str]:
    """Also gives the majority mask, or why there is none. The mappings are by reader, and `scales` may be empty."""
    window = window_of(list(masks.values())) if masks else (slice(0), slice(0))
    patches = {reader: np.ascontiguousarray(mask[window]) for reader, mask in masks.items()}
    readings = []
    for reader, row in photo.readings.items():
        reading: Row = {"image": photo.row.name, "reader": reader, "unusable": row is None}
        if row:
            reading["mm_per_pixel"] = scales.get(reader)
            reading |= effort_of(row) | sizes_of(lesions[reader], scales.get(reader))
        readings.append(reading)
    pairs = [{"image": photo.row.name, **pair} for pair in overlaps_of(patches, scales)]
    compared = Compared(photo_summary(photo, readings, pairs, scales), readings, pairs)

    if not pairs or 2 * len(masks) < len(readings):
        return compared, MOSTLY_UNUSABLE
    patch = majority(list(patches.values()))
    most_saw_no_lesion = 2 * compared.photo["no_lesion"] > len(masks)
    if not patch.any() and not most_saw_no_lesion:
        return compared, NO_SHARED_SPOT
    shape = size_of(next(iter(masks.values())))
    return compared, Region.around(patch * np.uint8(255), window[0].start, window[1].start, shape)


def size_statistics(measure: str, values: Values) -> dict[str, Statistic]:
    statistics = {f"icc_{measure}": icc(values), f"generalised_icc_{measure}": generalised_icc(values)}
    if values.shape[1] == 2:
        differences = values[:, 0] - values[:, 1]
        statistics[f"{measure}_difference"] = mean_difference(differences)
        statistics[f"{measure}_lower_limit"] = limit_of_agreement(differences, -1)
        statistics[f"{measure}_upper_limit"] = limit_of_agreement(differences, 1)
    else:
        statistics[f"{measure}_lower_limit"] = limit_between_any_two(values, -1)
        statistics[f"{measure}_upper_limit"] = limit_between_any_two(values, 1)
    return statistics


class Agreement:
    """The figures of a whole study. Each line holds all of its figures, so that it is resampled only once."""

    def __init__(self, readers: Sequence[str], compared: Sequence[Compared], notes: list[str]) -> None:
        self.notes = notes
        self.photos = [one.photo for one in compared]
        self.readings = [row for one in compared for row in one.readings]
        self.pairs = [row for one in compared for row in one.pairs]
        present = {row["reader"] for row in self.readings}
        self.readers = [reader for reader in readers if reader in present]
        self._places = {photo["image"]: at for at, photo in enumerate(self.photos)}
        self.values = self._values_by_photo_and_reader()

        measured = int(np.isfinite(self.values["area_px"]).any(1).sum())
        scaled = int(np.isfinite(self.values["area_mm2"]).any(1).sum())
        if not scaled:
            self.measures = self.main_measures = IN_PIXELS
        elif scaled == measured:
            self.measures = self.main_measures = IN_MILLIMETRES
        else:  # Pixels and millimetres cannot be mixed, so the study gets both.
            self.measures = IN_PIXELS + IN_MILLIMETRES
            self.main_measures = IN_MILLIMETRES if 2 * scaled >= measured else IN_PIXELS
            notes.append(f"Only {scaled} of {measured} photos with a lesion have a scale; millimetres cover only those")
        differing = [photo["image"] for photo in self.photos if photo.get("scale_ratio", 1) > 1 + SCALES_DIFFER]
        if differing:
            notes.append(
                f"The readers' scales differ by over {SCALES_DIFFER:.0%} on {counted(len(differing), 'photo')}, which "
                f"lowers the agreement in millimetres even where their outlines are the same: {some(differing)}"
            )

    def _values_by_photo_and_reader(self) -> dict[str, Values]:
        """An array of (photos, readers) for each column of the readings."""
        reader_places = {reader: at for at, reader in enumerate(self.readers)}
        rows = [self._places[reading["image"]] for reading in self.readings]
        columns = [reader_places[reading["reader"]] for reading in self.readings]
        values = {}
        for name in (*UNITS, *QUESTIONS, *EFFORTS):
            values[name] = np.full((len(self.photos), len(self.readers)), np.nan)
            values[name][rows, columns] = column_of(self.readings, name)
        return values

    def _line(self, name: str, places: Sequence[int], readers: list[int], overlaps: Sequence[Row]) -> ScoreLine:
        """`places` number the photos that the readers share. `overlaps` has a row for each, which may be empty."""
        figures = [figure for figure in OVERLAPS if figure != "hd95_mm" or "area_mm2" in self.measures]
        columns = {figure: column_of(overlaps, figure) for figure in figures}
        statistics = {figure: mean_of(column, bounds_of(figure)) for figure, column in columns.items()}
        counts = {figure: int(np.isfinite(columns[figure]).sum()) for figure in figures if figure in DISTANCES}
        for measure in self.measures:
            values = self.values[measure][np.ix_(places, readers)]
            sizes = size_statistics(measure, values)
            statistics |= sizes
            counts |= dict.fromkeys(sizes, int((np.isfinite(values).sum(1) > 1).sum()))
        tallies = {}
        for question in QUESTIONS:
            answers = self.values[question][np.ix_(places, readers)]
            same = same_answers(answers)
            accord = {f"{question}_agreement": share_of_same_answers(answers), f"{question}_kappa": kappa(answers)}
            statistics |= accord
            counts |= dict.fromkeys(accord, int(np.isfinite(same).sum()))
            tallies[f"{question}_by_all"] = int(((same == 1) & (answers == 1).any(1)).sum())
            tallies[f"{question}_disputed"] = int((same < 1).sum())
        estimates = estimates_of(statistics, [self.photos[at]["group"] for at in places])
        return ScoreLine(name, int(np.isfinite(columns["jaccard"]).sum()), estimates, counts, tallies)

    @cached_property
    def overall(self) -> ScoreLine:
        return self._line(ALL_READERS, range(len(self.photos)), [*range(len(self.readers))], self.photos)

    @cached_property
    def by_pair(self) -> list[ScoreLine]:
        overlaps: defaultdict[frozenset[str], dict[int, Row]] = defaultdict(dict)
        for row in self.pairs:
            overlaps[frozenset((row["first"], row["second"]))][self._places[row["image"]]] = row
        decided = np.isfinite(self.values["unusable"])
        lines = []
        for (one, first), (other, second) in combinations(enumerate(self.readers), 2):
            places = np.flatnonzero(decided[:, one] & decided[:, other]).tolist()
            if places:
                rows = [overlaps[frozenset((first, second))].get(at, {}) for at in places]
                lines.append(self._line(f"{first} with {second}", places, [one, other], rows))
        return lines

    @cached_property
    def lines(self) -> list[ScoreLine]:
        """With two readers, their one pair is the whole study."""
        return [self.overall, *self.by_pair] if len(self.readers) > 2 else self.by_pair

    @cached_property
    def by_reader(self) -> list[ScoreLine]:
        """`area_bias` is in percent, from the geometric mean of the reader's area over the other readers'."""
        columns = self.values | {"area_bias": log_ratios(self.values["area_px"])}
        lines = []
        for number, reader in enumerate(self.readers):
            places = np.flatnonzero(np.isfinite(self.values["unusable"][:, number]))
            own = {name: values[places, number] for name, values in columns.items()}
            statistics = {"area_bias": mean_difference(own["area_bias"])}
            statistics |= {name: mean_of(own[name], NOT_NEGATIVE) for name in EFFORTS}
            estimates = estimates_of(statistics, [self.photos[at]["group"] for at in places])
            if "area_bias" in estimates:
                estimates["area_bias"] = Estimate(*(100 * np.expm1(estimates["area_bias"])).tolist())
            counts = {name: int(np.isfinite(own[name]).sum()) for name in statistics}
            tallies: dict[str, float] = {question: int(np.nansum(own[question])) for question in QUESTIONS}
            if counts["review_seconds"]:
                tallies["median_seconds"] = float(np.nanmedian(own["review_seconds"]))
            lines.append(ScoreLine(reader, len(places), estimates, counts, tallies))
        return lines

    def groups(self) -> int:
        return len({photo["group"] or at for at, photo in enumerate(self.photos)})


def tendency(reader: ScoreLine) -> str:
    """Whether the interval of the reader's bias lies wholly on one side of 0."""
    if reader.counts["area_bias"] < FEWEST_FOR_BIAS:
        return "too few photos"
    bias = reader.estimates["area_bias"]
    if bias.low > 0:
        return "loose"
    return "tight" if bias.high < 0 else "no clear bias"
