"""Proposes places where a ruler may be: the small windows of a picture whose spectrum has a sharp peak."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..arrays import Pixels

TILE = 32  # pixels on a window's side
HOP = TILE // 2
TOP = 15  # the highest frequency that is computed, in waves a window
MOST_TILES = 600  # Only this many windows are looked at: those with the most fine detail.
LEAST_PEAK = 12  # times the power around it

ANGLES = np.outer(np.arange(TOP + 1), np.arange(TILE)) * (2 * np.pi / TILE)
WAVES = (np.r_[np.cos(ANGLES), np.sin(ANGLES)] * np.hanning(TILE + 2)[1:-1]).astype(np.float32)
KY, KX = np.mgrid[-TOP : TOP + 1, : TOP + 1]
BINS = np.r_[np.c_[KX.ravel(), KY.ravel()], -np.c_[KX[:, 1:].ravel(), KY[:, 1:].ravel()]]  # with their mirror images


def spectra(tiles: NDArray[Any]) -> NDArray[Any]:
    """Power by (y frequency + TOP, x frequency, window). Products of small matrices take a fifth of an FFT's time."""
    parts = (WAVES @ (tiles - tiles.mean((1, 2), keepdims=True)) @ WAVES.T).reshape(len(tiles), -1)
    # c and s stand for the cosine and the sine, down and then across.
    (cc, cs), (sc, ss) = cv2.transpose(parts).reshape(2, TOP + 1, 2, TOP + 1, -1).swapaxes(1, 2)
    return np.concatenate([((cc + ss) ** 2 + (cs - sc) ** 2)[:0:-1], (cc - ss) ** 2 + (cs + sc) ** 2])


def busiest_tiles(grey: Pixels) -> tuple[NDArray[Any], NDArray[Any]]:
    """The windows, and their centres (x, y)."""
    # Rulers are often cut by the frame, so the windows reach past it.
    padded = cv2.copyMakeBorder(
        grey, HOP, HOP + -len(grey) % HOP, HOP, HOP + -grey.shape[1] % HOP, cv2.BORDER_REPLICATE
    )
    detail = cv2.absdiff(padded, cv2.blur(padded, (5, 5)))
    sums = cv2.integral(detail, sdepth=cv2.CV_32S)[HOP // 2 :: HOP, HOP // 2 :: HOP]
    busy = np.diff(np.diff(sums, axis=0), axis=1)
    rows, columns = np.unravel_index(np.argsort(-busy, axis=None)[:MOST_TILES], busy.shape)
    tiles = np.lib.stride_tricks.sliding_window_view(padded, (TILE, TILE))[rows * HOP, columns * HOP]
    return tiles.astype(np.float32), np.c_[columns, rows] * float(HOP)


def periodic_patches(grey: Pixels, finest: float) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """The centre of each patch with waves of `finest` to 9 pixels, and the vector from wave to wave. Best first."""
    tiles, centres = busiest_tiles(grey)
    power = spectra(tiles)
    radius = np.hypot(KX, KY)
    band = (radius >= 3.6) & (radius <= TILE / finest)
    ky, kx, radius = KY[band], KX[band], radius[band]
    peaks = power[ky + TOP, kx]
    # An edge or a hair makes a ridge through the spectrum's origin. Ticks make a peak on that line.
    floor = np.sqrt(peaks).mean(0) ** 2 / 10 + 200
    for factor in (1 - 2 / radius, 1 + 2 / radius):
        floor = floor + power[np.rint(ky * factor).astype(int) + TOP, np.rint(kx * factor).astype(int)]
    scores = peaks / floor
    best = scores.max(0)
    for tile in np.argsort(-best)[: np.count_nonzero(best > LEAST_PEAK)]:
        peak = scores[:, tile].argmax()
        frequency = np.array([kx[peak], ky[peak]], float)
        half = power[round(ky[peak] / 2) + TOP, round(kx[peak] / 2), tile]
        if radius[peak] > 9.5 and half > 0.5 * peaks[peak, tile]:  # Thin ticks also make a wave of half their spacing.
            frequency /= 2
        weights = np.r_[power[:, :, tile].ravel(), power[:, 1:, tile].ravel()]
        for _ in range(2):  # Short ticks spread their peak sideways, so its middle is taken over a wide, flat window.
            x, y = frequency / np.hypot(*frequency)
            radial, sideways = np.abs((BINS - frequency) @ np.array([[x, -y], [y, x]])).T
            close = (radial < 1.4) & (sideways < 0.4 * np.hypot(*frequency))
            frequency = weights[close] @ BINS[close] / weights[close].sum()
        yield centres[tile], frequency * TILE / (frequency @ frequency)
