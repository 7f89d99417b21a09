"""Checks the points that a caller gives, and rounds them to pixels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import UsageError
from .arrays import Size


def read_points(name: str, points: Iterable[ArrayLike], shape: Size) -> list[tuple[int, int]]:
    """`name` is the caller's argument, for the error."""
    values = as_numbers(points)
    if values is not None and len(values) == 0:
        return []
    if values is None or values.shape[1:] != (2,):
        raise UsageError(f"{name} is a list of points, each with a number for x and one for y, such as [(120, 85)]")
    height, width = shape
    # A pixel reaches half a step from its centre, and so may the points of `Lesion.polygons`.
    is_in_photo = ((values >= -0.5) & (values < (width, height))).all(1)
    if not is_in_photo.all():
        x, y = values[~is_in_photo][0]
        raise UsageError(f"the point x={x:g}, y={y:g} is not in the photo, which is {width} wide and {height} high")
    pixels = np.floor(values + 0.5).clip(0, (width - 1, height - 1)).astype(int)
    return [(x, y) for x, y in pixels.tolist()]


def read_point(name: str, point: ArrayLike, shape: Size) -> tuple[int, int]:
    values = as_numbers([point])
    if values is None or values.shape != (1, 2):
        raise UsageError(f"{name} is one point, with a number for x and one for y, such as (120, 85)")
    return read_points(name, values, shape)[0]


def as_numbers(points: Iterable[ArrayLike]) -> NDArray[Any] | None:
    try:
        values = np.array(list(points))
    except (TypeError, ValueError):
        return None
    return values if values.dtype.kind in "iuf" else None
