"""A lesion's size, place and shape. x runs to the right and y down, from the centre of the top left pixel."""

import math

import cv2
import numpy as np

from ..errors import require_extra
from .arrays import Pixels
from .colour import COLOUR_MEASURES
from .outline import Region

Measures = dict[str, float | int | bool]
Spacing = tuple[float, float]

QUICK = ("area", "box_x", "box_y", "box_width", "box_height", "centre_x", "centre_y", "touches_frame", "area_mm2")
COSTLY = ("diameter", "perimeter", "compactness", "asymmetry", "diameter_mm", "perimeter_mm", *COLOUR_MEASURES)


def require_measure_extra() -> None:
    require_extra("measure", "Measuring shape and colour", "skimage")


def quick_measures(region: Region, spacing: Spacing | None) -> Measures:
    area = cv2.countNonZero(region.patch)
    physical = {"area_mm2": area * spacing[0] * spacing[1]} if spacing else {}
    if area == 0:
        return {"area": 0, **physical}
    rows, columns = region.window
    x, y = (
        float(
            cv2.reduce(region.patch, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() @ np.arange(span.start, span.stop)
        )
        for axis, span in enumerate((columns, rows))
    )
    return {
        "area": area,
        "box_x": region.left,
        "box_y": region.top,
        "box_width": region.patch.shape[1],
        "box_height": region.patch.shape[0],
        "centre_x": x / (255 * area),
        "centre_y": y / (255 * area),
        "touches_frame": 0 in (rows.start, columns.start, region.shape[0] - rows.stop, region.shape[1] - columns.stop),
        **physical,
    }


def asymmetry(patch: Pixels, centre: tuple[float, float], orientation: float) -> float:
    """The share of the lesion that its mirror image misses, averaged over its two principal axes."""
    missed = 0.0
    for angle in (orientation, orientation + math.pi / 2):
        axis = np.array([math.sin(angle), math.cos(angle)])
        mirror = 2 * np.outer(axis, axis) - np.eye(2)
        matrix = np.column_stack([mirror, (np.eye(2) - mirror) @ centre[::-1]])
        mirrored = cv2.warpAffine(patch, matrix, patch.shape[::-1], flags=cv2.INTER_NEAREST)
        missed += 1 - cv2.countNonZero(cv2.bitwise_and(patch, mirrored)) / cv2.countNonZero(patch)
    return float(missed / 2)


def greatest_diameter(patch: Pixels) -> float:
    """scikit-image's `feret_diameter_max` to within a pixel; its time and memory grow with the border's square."""
    borders = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.convexHull(np.concatenate(borders)).reshape(-1, 2)
    return float(np.linalg.norm(hull[:, None] - hull, axis=2).max() + 1)


def shape_measures(patch: Pixels, spacing: Spacing | None = None) -> Measures:
    require_measure_extra()
    from skimage.measure import regionprops

    if patch.size == 0:
        return {}
    shape = regionprops(patch // 255)[0]
    measures: Measures = {
        "diameter": greatest_diameter(patch),
        "perimeter": float(shape.perimeter_crofton),
        "compactness": float(4 * math.pi * shape.area / shape.perimeter_crofton**2),
        "asymmetry": asymmetry(patch, shape.centroid, shape.orientation),
    }
    if spacing:
        side, square = max(spacing), measures
        if spacing[0] != spacing[1]:  # scikit-image's perimeter needs square pixels.
            size = [math.ceil(length * step / side) for length, step in zip(patch.shape, spacing, strict=True)]
            squeezed = cv2.resize(patch, size[::-1], interpolation=cv2.INTER_AREA)
            square = shape_measures((squeezed > squeezed.max() // 2) * np.uint8(255))
        measures |= {"diameter_mm": square["diameter"] * side, "perimeter_mm": square["perimeter"] * side}
    return measures
