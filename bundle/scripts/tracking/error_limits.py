"""The error of measurement: how far two photos of an unchanged lesion can differ."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..scoring.distributions import t_quantile
from .measurements import Measurement

FEWEST_REPEATS = 3  # that can lower the limits
ENOUGH_REPEATS = 10  # With fewer, Student's t is so large that it must not raise the limits above the default.


class Limits(NamedTuple):
    """The greatest ratio between two photos of a lesion that has not changed."""

    diameter: float
    area: float
    repeats: int = 0  # the number that they were estimated from

    @property
    def logs(self) -> NDArray[Any]:
        return np.log([self.diameter, self.area])


DEFAULT = Limits(1.2, 1.45)  # Real photos of moles that were described as unchanged differ by up to 1.16 and 1.42.
LEAST = Limits(1.05, 1.13)  # One simulated retake in twenty differs by more.
# Photos that differ by more than this are no repeat, but have a wrong date, id, scale or outline.
FAR = Limits(DEFAULT.diameter**1.5, DEFAULT.area**1.5)


def log_sizes(visit: Sequence[Measurement]) -> NDArray[Any]:
    """(photos, 2), of the photos without a doubt. A copy of a photo counts once."""
    distinct = dict.fromkeys(one.sizes for one in visit if not one.doubt)
    return np.log(list(distinct)).reshape(-1, 2)


def differs_by_over(limits: Limits, visit: Sequence[Measurement]) -> bool:
    sizes = log_sizes(visit)
    return len(sizes) > 1 and bool((np.ptp(sizes, axis=0) > limits.logs).any())


def limits_from(repeated: Iterable[NDArray[Any]]) -> Limits:
    """From the `log_sizes` of each visit: the 99% limit of a difference, and at least the largest that was seen."""
    visits = [sizes for sizes in repeated if len(sizes) > 1]
    if not visits:
        return DEFAULT
    repeats = sum(len(sizes) - 1 for sizes in visits)
    largest = np.max([np.ptp(sizes, axis=0) for sizes in visits], axis=0)
    raised_default = np.maximum(largest, DEFAULT.logs)
    if repeats < FEWEST_REPEATS:
        logs = raised_default
    else:
        variance = sum(((sizes - sizes.mean(0)) ** 2).sum(0) for sizes in visits) / repeats
        logs = np.max([t_quantile(0.995, repeats) * np.sqrt(2 * variance), largest, LEAST.logs], axis=0)
        if repeats < ENOUGH_REPEATS:
            logs = np.minimum(logs, raised_default)
    if np.array_equal(logs, DEFAULT.logs):
        return DEFAULT
    diameter, area = np.exp(logs).tolist()
    return Limits(diameter, area, repeats)
