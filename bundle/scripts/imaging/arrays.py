"""The kinds of array that pass between the parts, and the turn that makes every photo a landscape."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]
Size: TypeAlias = tuple[int, int]  # height, width


def is_portrait(shape: Size) -> bool:
    return shape[0] > shape[1]


def to_landscape(array: NDArray[Any], shape: Size) -> NDArray[Any]:
    return np.ascontiguousarray(np.rot90(array)) if is_portrait(shape) else array


def from_landscape(array: NDArray[Any], shape: Size) -> NDArray[Any]:
    return np.ascontiguousarray(np.rot90(array, -1)) if is_portrait(shape) else array
