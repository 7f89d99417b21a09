"""Cuts a straight strip out of a picture, in units of ticks, and lays it along a row of ticks."""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..arrays import Pixels

STEP = 8  # samples from one tick to the next
ROWS = 4  # samples over the same distance, across the ruler
PHASES = np.arange(STEP) * (2 * np.pi / STEP)
CELL = (np.c_[np.cos(PHASES), np.sin(PHASES), np.ones(STEP)] / STEP).astype(np.float32)


@dataclass(frozen=True)
class Strip:
    levels: list[Pixels]  # the grey picture, and its halvings
    centre: NDArray[Any]  # x, y
    along: NDArray[Any]  # the vector from one tick to the next
    across: NDArray[Any]  # as long, in the direction of a tick

    @classmethod
    def square(cls, levels: list[Pixels], centre: NDArray[Any], along: NDArray[Any]) -> "Strip":
        return cls(levels, centre, along, np.array([-along[1], along[0]]))

    @property
    def spacing(self) -> float:
        return math.hypot(*self.along)

    def sample(self, length: int, width: int) -> NDArray[Any]:
        """Grey values for `length` ticks each way along, and `width` each way across. Outside the picture is black."""
        level = min(max(0, int(math.log2(self.spacing / 6))), len(self.levels) - 1)
        corner = self.centre - length * self.along - width * self.across
        matrix = np.array([self.along / STEP, self.across / ROWS, corner]).T / 2**level
        size = 2 * length * STEP, 2 * width * ROWS + 1
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if self.spacing < 4 else cv2.INTER_LINEAR)
        values = cv2.warpAffine(self.levels[level], matrix, size, flags=flags).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(values, (5, 1), 0.9))

    def aligned(self, length: int, sway: int) -> "Strip | None":
        """Moved and turned to run through as many ticks as it can, and sheared so that they stand upright.

        It looks `length` ticks each way, and its centre moves by up to `sway` spacings. None if no line has waves.
        """
        width = sway + min(2 + length // 8, 8)
        # Each cell is one spacing long. Its purity is the share of its variance that is a wave of that length.
        cells = self.sample(length, width).reshape(2 * width * ROWS + 1, -1, STEP)
        parts = cells @ CELL
        variance = cv2.blur(cells**2 @ CELL[:, 2] - parts[..., 2] ** 2, (4, 3))
        wave = cv2.blur(parts, (4, 1))[..., :2].copy().view(np.complex64)[..., 0]
        power = cv2.blur(wave.real**2 + wave.imag**2, (1, 3))
        purity = 2 * power / (variance + 0.5)
        gain = np.maximum(purity - 0.3, 0) * np.sqrt(np.sqrt(np.abs(power)))
        gain = cv2.blur(gain, (1, 3))
        gain[[0, -1]] = 0

        # Of all lines through the strip, take the one that gains the most.
        stride = 1 + length // 40
        x = np.arange(-length, length, stride)
        slopes = np.linspace(-0.2, 0.2, 2 * min(length, 50) + 1)
        offsets = np.arange(-sway * ROWS, sway * ROWS + 1)
        rows = np.rint(np.outer(slopes, x + 0.5) * ROWS).astype(int) + (width * ROWS + offsets[:, None, None])
        totals = gain.take(rows * (2 * length) + (x + length), mode="clip").sum(-1)
        offset, slope = np.unravel_index(totals.argmax(), totals.shape)

        line = rows[offset, slope].clip(1, len(gain) - 2), x + length
        if np.count_nonzero(purity[line] > 0.55) * stride < 5:
            return None
        # Where the ticks lean, the wave's phase shifts from one row to the next.
        above, on, below = (wave[line[0] + shift, line[1]] for shift in (-1, 0, 1))
        lean = np.angle((gain[line] * (below * on.conj() + on * above.conj())).sum()) * ROWS / (2 * np.pi)
        return replace(
            self,
            centre=self.centre + self.across * offsets[offset] / ROWS,
            along=self.along + self.across * slopes[slope],
            across=self.across + self.along * np.clip(lean, -0.4, 0.4),
        )
