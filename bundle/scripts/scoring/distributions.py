"""Quantiles of the F and t distributions. SciPy has them too, but would add over 100 MB to the light install."""

import math
from functools import lru_cache

import numpy as np

INFINITE = 1e9  # degrees of freedom
GRID = np.linspace(-30, 30, 24_001)  # in standard deviations of log F


@lru_cache(maxsize=1024)
def f_quantile(share: float, first_freedom: float, second_freedom: float) -> float:
    """The value below which `share` of the F distribution lies, to three digits or better.

    The density of log F is a smooth bump, so it is simply added up on a fine grid. The degrees of freedom need not be
    whole, but must be 1 or more.
    """
    logs = GRID * math.sqrt(2 / first_freedom + 2 / second_freedom)
    tail = np.log1p(first_freedom / second_freedom * np.exp(logs))
    log_density = (first_freedom * logs - (first_freedom + second_freedom) * tail) / 2
    density = np.exp(log_density - log_density.max())
    below = (density.cumsum() - density / 2) / density.sum()
    return math.exp(np.interp(share, below, logs))


def t_quantile(share: float, freedom: float) -> float:
    """For a `share` over one half. The square of Student's t follows an F distribution."""
    return math.sqrt(f_quantile(2 * share - 1, 1, freedom))
