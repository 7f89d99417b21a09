"""Intervals and ROC curves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..imaging.arrays import Mask, Pixels

RESAMPLES = 1000


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.mean, f"{name}_low": self.low, f"{name}_high": self.high}

    def text(self, digits: int = 3) -> str:
        return f"{self.mean:.{digits}f} ({self.low:.{digits}f} to {self.high:.{digits}f})"


def bootstrap(columns: Sequence[ArrayLike]) -> list[Estimate]:
    """The mean of each column, with a 95% percentile interval from seeded resamples of the photos."""
    values = np.array(columns, float)
    count, random = values.shape[1], np.random.default_rng(0)
    means = [values @ np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5], axis=0) / count
    return [Estimate(*map(float, figures)) for figures in zip(values.mean(1), low, high, strict=True)]


def level_counts(levels: Pixels, truth: Mask) -> NDArray[Any]:
    """(2, 256): the share of a photo's pixels at each probability, on skin and on lesion."""
    counts = [cv2.calcHist([levels], [0], where.view(np.uint8), [256], [0, 256]).ravel() for where in (~truth, truth)]
    return np.asarray(np.divide(counts, truth.size, dtype=float))


class Roc(NamedTuple):
    false_positives: NDArray[Any]
    true_positives: NDArray[Any]

    @classmethod
    def from_counts(cls, counts: NDArray[Any]) -> "Roc":
        return cls(*(np.append(0, row[::-1].cumsum() / row.sum()) for row in counts))

    @property
    def auc(self) -> float:
        return float(np.diff(self.false_positives) @ (self.true_positives[1:] + self.true_positives[:-1]) / 2)
