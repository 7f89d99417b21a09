from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .photos import Pixels

FLIPS = ((), (0,), (1,), (0, 1))


def mean_over_flips(predict: Callable[[Pixels], NDArray[Any]], pixels: Pixels) -> NDArray[Any]:
    views = [np.flip(predict(np.ascontiguousarray(np.flip(pixels, axes))), axes) for axes in FLIPS]
    return np.asarray(np.mean(views, axis=0))
