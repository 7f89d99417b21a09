"""Finds round dark patches without a network. They include freckles too faint to list, and much that is not skin."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.arrays import Mask, Size
from .pictures import Floats, Picture, logarithm

WIDTHS = (1.0, 1.4)  # of the Gaussians at each halving of the picture
HALVINGS = 4
FAINTEST, PLAIN = 0.004, 0.01  # strengths; the grain of a wall or of smooth skin stays under the second
MOST_AT_A_SIZE = 1200


class Blobs(NamedTuple):
    """Strongest first. Places and lengths are in pixels of the picture."""

    centres: Floats
    diameters: Floats
    strengths: Floats

    def has_one_in(self, top: int, left: int, size: Size) -> bool:
        """Whether that window has a blob which is strong enough to be a lesion."""
        x, y = (self.centres - (left, top)).T
        return bool(((self.strengths > PLAIN) & (x >= 0) & (y >= 0) & (x < size[1]) & (y < size[0])).any())


def find_blobs(picture: Picture) -> Blobs:
    green = logarithm(np.asarray(cv2.extractChannel(picture.pixels, 1), np.uint8))
    found = [np.zeros((0, 4))]
    for halving in range(1, HALVINGS + 1):
        if min(green.shape) < 16:
            break
        green = np.asarray(cv2.pyrDown(green), np.float32)
        step = 2**halving
        for width in WIDTHS:
            centres, strengths = peaks(roundness(green, width))
            diameters = np.full(len(centres), 2 * math.sqrt(2 * (width**2 + 0.4)))
            found.append(np.column_stack([centres * step, diameters * step, strengths]))
    table = np.concatenate(found)
    table = table[np.argsort(-table[:, 3], kind="stable")]
    table = table[~is_covered(table[:, :2], table[:, 2], picture.pixels.shape[:2])]
    return Blobs(table[:, :2], table[:, 2], table[:, 3])


def roundness(logs: Floats, width: float) -> Floats:
    """The lesser of the two curvatures at each pixel. It is high in a dark spot, but not along a hair or an edge."""
    smooth = cv2.GaussianBlur(logs, (0, 0), width)
    weight = width**2 + 0.4  # The halving has smoothed it a little already.
    across = cv2.Sobel(smooth, cv2.CV_32F, 2, 0, ksize=1, scale=weight / 2)
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 2, ksize=1, scale=weight / 2)
    both = cv2.Sobel(smooth, cv2.CV_32F, 1, 1, ksize=3, scale=weight / 4)
    difference = cv2.magnitude(across - down, both)
    return np.asarray(across + down - 1.3 * difference, np.float32)  # More than 1, to pass over bent edges too.


def peaks(values: Floats) -> tuple[Floats, Floats]:
    """The places of the highest local maxima, to a fraction of a pixel, and their values."""
    is_peak = (values >= cv2.dilate(values, np.ones((3, 3), np.uint8))) & (values > FAINTEST)
    is_peak[[0, -1]] = is_peak[:, [0, -1]] = False
    rows, columns = np.divmod(np.flatnonzero(is_peak), values.shape[1])
    highest = np.argsort(-values[rows, columns], kind="stable")[:MOST_AT_A_SIZE]
    rows, columns = rows[highest], columns[highest]
    top = values[rows, columns]
    x = columns + vertex(values[rows, columns - 1], top, values[rows, columns + 1])
    y = rows + vertex(values[rows - 1, columns], top, values[rows + 1, columns])
    return np.column_stack([x, y]), top


def vertex(before: Floats, top: Floats, after: Floats) -> Floats:
    """Where the parabola through three neighbouring values is highest, counted from the middle one."""
    return np.asarray((after - before) / (2 * (2 * top - before - after) + 1e-9))


def is_covered(centres: Floats, diameters: Floats, shape: tuple[int, ...]) -> Mask:
    """Whether each centre lies in an earlier one's disc. One patch of skin gives a blob at several sizes."""
    taken = np.zeros(shape, np.uint8)
    covered = np.zeros(len(centres), bool)
    for index, ((x, y), diameter) in enumerate(zip(centres.astype(int).tolist(), diameters.tolist(), strict=True)):
        covered[index] = taken[y, x]
        if not covered[index]:
            cv2.circle(taken, (x, y), round(0.7 * diameter), 1, cv2.FILLED)
    return covered
