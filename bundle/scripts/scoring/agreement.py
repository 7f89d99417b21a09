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
from ..imaging.measures import greatest_diameter
from ..imaging.outline import Region
from .metrics import border_distances, overlap_scores, window_of
from .photo_scores import AGREEMENT, Row
from .readers import ReadPhoto
from .reliability import icc, kappa, limit_between_any_two, limit_of_agreement, log_ratios, same_answers
from .score_tables import DISTANCES, ScoreLine, column_of
from .statistics import Estimate, Statistic, Values, estimates_of, mean_of

ALL_READERS = "all readers"
OVERLAPS = (*AGREEMENT, *DISTANCES)
UNITS = {"area_px": "pixels", "diameter_px": "pixels", "area_mm2": "mm²", "diameter_mm": "mm"}
QUESTIONS = ("no_lesion", "unusable")
FEWEST_FOR_BIAS = 6  # Fewer photos all lean one way by chance more than one time in twenty.
SCALES_DIFFER = 0.05
EFFORTS = ("review_seconds", "review_clicks")


class Compared(NamedTuple):
    """One photo, as rows of the tables."""

    photo: Row
    readings: list[Row]  # one for each reader
    pairs: list[Row]  # one for each two readers who have a mask


def sizes_of(patch: Mask, scale: float | None) -> Row:
    """The area of all lesions together, and the diameter of the largest."""
    if not (area := int(np.count_nonzero(patch))):
        return {"no_lesion": True}
    diameter = greatest_diameter(Region(patch.view(np.uint8), 0, 0, patch.shape).parts()[0].patch)
    physical = {"area_mm2": area * scale**2, "diameter_mm": diameter * scale} if scale else {}
    return {"no_lesion": False, "area_px": area, "diameter_px": diameter, **physical}


def compare(photo: ReadPhoto, masks: Mapping[str, Mask], scale: float | None) -> tuple[Compared, Region | None]:
    """Also gives the majority mask, if two or more readers have a mask, and no more readers call the photo unusable.

    A reader's own scale comes first, then `scale`, then the median of the other readers' scales. A distance
    between two readers' outlines takes the mean of their scales.
    """
    scales = {reader: row.mm_per_pixel for reader, row in photo.readings.items() if row and row.mm_per_pixel}
    scale = scale or (median(scales.values()) if scales else None)
    window = window_of(list(masks.values())) if masks else (slice(0), slice(0))
    patches = {reader: np.ascontiguousarray(mask[window]) for reader, mask in masks.items()}
    name = {"image": photo.row.name}

    def reading(reader: str, row: DatasetRow | None) -> Row:
        own: Row = {**name, "reader": reader, "unusable": row is None}
        if row is None:
            return own
        entry = row.stored[0].entry if row.stored[0] else None
        if entry and entry.review_seconds:
            own |= {effort: getattr(entry, effort) for effort in EFFORTS}
        own["mm_per_pixel"] = scales.get(reader, scale)
        return own | sizes_of(patches[reader], own["mm_per_pixel"])

    readings = [reading(*item) for item in photo.readings.items()]
    pairs: list[Row] = []
    for (first, second), hd95 in zip(combinations(patches, 2), border_distances([*patches.values()]), strict=True):
        scores = overlap_scores(patches[first], patches[second])
        mm = (scales.get(first, scale) + scales.get(second, scale)) / 2 if scale else None
        distances = {"hd95": hd95, "hd95_mm": hd95 * mm if mm and hd95 is not None else None}
        pairs.append({**name, "first": first, "second": second, **{key: scores[key] for key in AGREEMENT}, **distances})
    summary: Row = {**name, "group": photo.row.group, "readers": len(readings)}
    used = [row["mm_per_pixel"] for row in readings if row.get("mm_per_pixel")]
    summary |= {"mm_per_pixel": median(used), "scale_ratio": max(used) / min(used)} if used else {}
    summary |= {question: sum(row.get(question, False) for row in readings) for question in QUESTIONS}
    for figure in OVERLAPS:
        values = [pair[figure] for pair in pairs]
        summary[figure] = fmean(values) if values and None not in values else None
    compared = Compared(summary, readings, pairs)
    if not pairs or 2 * len(masks) < len(readings):
        return compared, None
    height, width = next(iter(masks.values())).shape
    patch = majority([*patches.values()]) * np.uint8(255)
    return compared, Region.around(patch, window[0].start, window[1].start, (height, width))


class Agreement:
    """The figures of a whole study. Each line holds all of its figures, so that it is resampled only once."""

    def __init__(self, readers: Sequence[str], compared: Sequence[Compared], notes: list[str]) -> None:
        self.notes, self.photos = notes, [one.photo for one in compared]
        self.readings = [row for one in compared for row in one.readings]
        self.pairs = [row for one in compared for row in one.pairs]
        present = {row["reader"] for row in self.readings}
        self.readers = [reader for reader in readers if reader in present]
        self._places = {photo["image"]: at for at, photo in enumerate(self.photos)}
        places = {reader: at for at, reader in enumerate(self.readers)}
        cells = [self._places[row["image"]] for row in self.readings], [places[row["reader"]] for row in self.readings]
        self.values: dict[str, Values] = {}  # (photos, readers)
        for name in (*UNITS, *QUESTIONS, *EFFORTS):
            self.values[name] = np.full((len(self.photos), len(self.readers)), np.nan)
            self.values[name][cells] = column_of(self.readings, name)
        measured, scaled = (int(np.isfinite(self.values[name]).any(1).sum()) for name in ("area_px", "area_mm2"))
        # Pixels and millimetres cannot be mixed, so a study in which only some photos have a scale gets both.
        self.measures = [*(("area_px", "diameter_px") if scaled < measured or not scaled else ())]
        self.measures += ("area_mm2", "diameter_mm") if scaled else ()
        self.main_measures = self.measures[-2:] if 2 * scaled >= measured else self.measures[:2]
        if 0 < scaled < measured:
            notes.append(f"Only {scaled} of {measured} photos with a lesion have a scale; millimetres cover only those")
        if names := [photo["image"] for photo in self.photos if photo.get("scale_ratio", 1) > 1 + SCALES_DIFFER]:
            notes.append(
                f"The readers' scales differ by over {SCALES_DIFFER:.0%} on {len(names)} photos, which lowers the "
                f"agreement in millimetres even where their outlines are the same: {some(names)}"
            )

    def _line(self, name: str, places: Sequence[int], readers: list[int], overlaps: Sequence[Row]) -> ScoreLine:
        """`places` number the photos that the readers share. `overlaps` has a row for each, which may be empty."""
        figures = [figure for figure in OVERLAPS if figure != "hd95_mm" or "area_mm2" in self.measures]
        columns = {figure: column_of(overlaps, figure) for figure in figures}
        statistics: dict[str, Statistic] = {figure: mean_of(column) for figure, column in columns.items()}
        counts = {figure: int(np.isfinite(columns[figure]).sum()) for figure in figures if figure in DISTANCES}
        for measure in self.measures:
            values = self.values[measure][np.ix_(places, readers)]
            differences = values[:, 0] - values[:, 1]
            sizes = {f"icc_{measure}": icc(values)}
            if len(readers) == 2:
                sizes[f"{measure}_difference"] = mean_of(differences)
            for limit, side in (("lower", -1), ("upper", 1)):
                sizes[f"{measure}_{limit}_limit"] = (
                    limit_of_agreement(differences, side) if len(readers) == 2 else limit_between_any_two(values, side)
                )
            statistics |= sizes
            counts |= dict.fromkeys(sizes, int((np.isfinite(values).sum(1) > 1).sum()))
        tallies = {}
        for question in QUESTIONS:
            answers = self.values[question][np.ix_(places, readers)]
            same = same_answers(answers)
            accord = {f"{question}_agreement": mean_of(same), f"{question}_kappa": kappa(answers)}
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
        decided, lines = np.isfinite(self.values["unusable"]), []
        for (one, first), (other, second) in combinations(enumerate(self.readers), 2):
            if places := np.flatnonzero(decided[:, one] & decided[:, other]).tolist():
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
        ratios, lines = log_ratios(self.values["area_px"]), []
        for number, reader in enumerate(self.readers):
            places = np.flatnonzero(np.isfinite(self.values["unusable"][:, number]))
            own = {name: values[places, number] for name, values in (self.values | {"area_bias": ratios}).items()}
            statistics = {name: mean_of(own[name]) for name in ("area_bias", *EFFORTS)}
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
    return "loose" if bias.low > 0 else "tight" if bias.high < 0 else "no clear bias"
