"""A lesion's size, place and shape. x runs to the right and y down, from the centre of the top left pixel."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .arrays import Pixels
from .colour import COLOUR_MEASURES
from .outline import Region

Measures = dict[str, float | int | bool]
Spacing = tuple[float, float]

QUICK = ("area", "box_x", "box_y", "box_width", "box_height", "centre_x", "centre_y", "touches_frame", "area_mm2")
COSTLY = ("diameter", "perimeter", "compactness", "asymmetry", "diameter_mm", "perimeter_mm", *COLOUR_MEASURES)
MOST_MIRRORED = 100_000  # lesion pixels; a larger lesion is sampled


def quick_measures(region: Region, spacing: Spacing | None) -> Measures:
    area = region.area
    physical = {"area_mm2": area * spacing[0] * spacing[1]} if spacing else {}
    if area == 0:
        return {"area": 0, **physical}
    rows, columns = region.window
    column_sums = cv2.reduce(region.patch, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    row_sums = cv2.reduce(region.patch, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    gaps_to_frame = rows.start, columns.start, region.shape[0] - rows.stop, region.shape[1] - columns.stop
    return {
        "area": area,
        "box_x": region.left,
        "box_y": region.top,
        "box_width": region.patch.shape[1],
        "box_height": region.patch.shape[0],
        "centre_x": float(column_sums @ np.arange(columns.start, columns.stop)) / (255 * area),
        "centre_y": float(row_sums @ np.arange(rows.start, rows.stop)) / (255 * area),
        "touches_frame": 0 in gaps_to_frame,
        **physical,
    }


def asymmetry(patch: Pixels) -> float:
    """The share of the lesion that its mirror image misses, averaged over its two principal axes."""
    step = math.ceil(math.sqrt(cv2.countNonZero(patch) / MOST_MIRRORED))
    sample = np.ascontiguousarray(patch[::step, ::step])
    patch = sample if sample.any() else patch
    moments = cv2.moments(patch, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    orientation = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    missed = 0.0
    for angle in (orientation, orientation + math.pi / 2):
        axis = np.array([math.cos(angle), math.sin(angle)])
        mirror = 2 * np.outer(axis, axis) - np.eye(2)
        matrix = np.column_stack([mirror, (np.eye(2) - mirror) @ centre])
        mirrored = cv2.warpAffine(patch, matrix, patch.shape[::-1], flags=cv2.INTER_NEAREST)
        missed += 1 - cv2.countNonZero(cv2.bitwise_and(patch, mirrored)) / moments["m00"]
    return float(missed / 2)


def crofton_perimeter(patch: Pixels) -> float:
    """From how often lines in four directions cross the border; scikit-image's figure, thirty times as fast."""
    padded = cv2.copyMakeBorder(patch, 1, 1, 1, 1, cv2.BORDER_CONSTANT)

    def crossings(pixels: NDArray[Any], neighbours: NDArray[Any]) -> float:
        return cv2.norm(pixels, neighbours, cv2.NORM_L1) / 255

    straight = crossings(padded[1:], padded[:-1]) + crossings(padded[:, 1:], padded[:, :-1])
    slanting = crossings(padded[1:, 1:], padded[:-1, :-1]) + crossings(padded[1:, :-1], padded[:-1, 1:])
    return math.pi / 8 * (straight + slanting / math.sqrt(2))


def greatest_diameter(patch: Pixels) -> float:
    """Within a pixel of scikit-image's `feret_diameter_max`, which is too slow for a camera photo."""
    borders = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(np.concatenate(borders)).reshape(-1, 2)
    x, y = hull.T.astype(np.int64)
    return math.sqrt(((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2).max()) + 1


def with_square_pixels(patch: Pixels, spacing: Spacing) -> Pixels:
    """Squeezed along its finer axis, so that each pixel is `max(spacing)` high and wide."""
    size = [math.ceil(length * step / max(spacing)) for length, step in zip(patch.shape, spacing, strict=True)]
    squeezed = cv2.resize(patch, size[::-1], interpolation=cv2.INTER_AREA)
    return np.asarray((squeezed > squeezed.max() // 2) * np.uint8(255))


def shape_measures(patch: Pixels, spacing: Spacing | None = None) -> Measures:
    """Only `diameter` and `perimeter` count pixels as they are stored. The others describe the true shape."""
    if patch.size == 0:
        return {}
    measures: Measures = {"diameter": greatest_diameter(patch), "perimeter": crofton_perimeter(patch)}
    diameter, perimeter = measures.values()
    if spacing and spacing[0] != spacing[1]:
        patch = with_square_pixels(patch, spacing)
        diameter, perimeter = greatest_diameter(patch), crofton_perimeter(patch)
    measures |= {"compactness": 4 * math.pi * cv2.countNonZero(patch) / perimeter**2, "asymmetry": asymmetry(patch)}
    if spacing:
        measures |= {"diameter_mm": diameter * max(spacing), "perimeter_mm": perimeter * max(spacing)}
    return measures
