"""Where a place on the skin lies in another photo, and how surely: a Gaussian process over the paired landmarks.

Between two photos the skin is turned and zoomed as a whole. The viewpoint also slants it, and the pose bends it.
Places are complex numbers, x + iy, in pixels of the working pictures.
"""

import numpy as np

from .pictures import Floats, Places

BENDS = {70: 2.5, 250: 14.0}  # for bends of each length, how far they usually move the skin
SLANT_LENGTH, SLANT = 3000, 450.0  # A slant is a bend that is longer than the picture.
LOOSENESSES = (0.5, 1, 2)  # A retake in the same pose bends less than usual, and a twisted back more.
STEP = 8  # pixels, over which the zoom at a place is taken


def slant_and_bends(first: Places, second: Places) -> tuple[Floats, Floats]:
    """Two covariances of how far places stray from where the turn and the zoom would put them, along one axis."""
    squares = (first.real[:, None] - second.real) ** 2 + (first.imag[:, None] - second.imag) ** 2
    bends = sum(size**2 * np.exp(np.maximum(squares / (-2 * length**2), -50)) for length, size in BENDS.items())
    return SLANT**2 * np.exp(squares / (-2 * SLANT_LENGTH**2)), np.asarray(bends)


def centre_variance(diameters: Floats) -> Floats:
    """A spot's centre moves a little with its outline, and as it grows."""
    return np.asarray(1.0 + (0.1 * diameters) ** 2)


class Bending:
    """The smooth map that takes each source to its target. It needs two sources or more."""

    def __init__(self, sources: Places, targets: Places, diameters: Floats) -> None:
        self.sources = sources
        self._source_middle, self._target_middle = sources.mean(), targets.mean()
        ours, theirs = sources - self._source_middle, targets - self._target_middle
        self.factor = complex(np.vdot(ours, theirs) / np.vdot(ours, ours))  # the turn and the zoom of the whole
        strays = theirs / self.factor - ours
        slant, bends = slant_and_bends(sources, sources)
        noise = np.diag(centre_variance(diameters))

        def misfit(looseness: float) -> float:
            """The negative log likelihood of the strays, with a small price for an unusual looseness."""
            matrix = slant + looseness**2 * bends + noise
            distance = np.vdot(strays, np.linalg.solve(matrix, strays)).real
            return float(distance / 2 + np.linalg.slogdet(matrix)[1] + 3 * (looseness != 1))

        self._looseness = min(LOOSENESSES, key=misfit)
        self._inverse = np.linalg.inv(slant + self._looseness**2 * bends + noise)
        self._weights = self._inverse @ strays

    def __call__(self, places: Places) -> Places:
        return self._moved(places, self._covariances(places))

    def _covariances(self, places: Places) -> Floats:
        slant, bends = slant_and_bends(places, self.sources)
        return slant + self._looseness**2 * bends

    def _moved(self, places: Places, covariances: Floats) -> Places:
        strays = covariances @ self._weights.real + 1j * (covariances @ self._weights.imag)
        return np.asarray(self._target_middle + self.factor * (places - self._source_middle + strays))

    def with_errors(self, places: Places) -> tuple[Places, Floats]:
        """Also the standard error of each place along one axis, in pixels of the target."""
        covariances = self._covariances(places)
        prior = SLANT**2 + sum((self._looseness * size) ** 2 for size in BENDS.values())
        variances = prior - ((covariances @ self._inverse) * covariances).sum(1)
        return self._moved(places, covariances), np.sqrt(variances.clip(0)) * abs(self.factor)

    def left_out(self) -> tuple[Places, Floats]:
        """How far each target lies from where the other pairs put it, and the standard error of that."""
        precisions = np.diag(self._inverse)
        return self.factor * self._weights / precisions, abs(self.factor) / np.sqrt(precisions)

    def axes_at(self, places: Places) -> Floats:
        """For each place a 2 x 2 matrix, whose columns are where a step across and a step down lead."""
        here = self(places)
        across, down = ((self(places + step) - here) / STEP for step in (STEP, STEP * 1j))
        return np.array([[across.real, down.real], [across.imag, down.imag]]).transpose(2, 0, 1)
