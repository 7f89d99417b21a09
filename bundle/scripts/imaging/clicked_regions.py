"""Chooses which parts of the click network's answer to keep. It works on the network's small grid, for speed."""

import cv2
import numpy as np

from .arrays import Mask, Pixels

Point = tuple[float, float]

# All in the grid's pixels.
NEAR = 12  # a change this near a click was asked for
SHALLOW = 3  # a change no deeper than this only shifts the outline


def main_region(levels: Pixels, touching: Pixels | None = None) -> Pixels:
    """The levels with only the largest region left, and its holes filled.

    With `touching`, the largest is chosen among the regions that overlap it.
    """
    mask = (levels > 127).view(np.uint8)
    solid = np.zeros_like(mask)
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    for contour in sorted(contours, key=cv2.contourArea, reverse=True):
        region = cv2.drawContours(np.zeros_like(mask), [contour], 0, 1, cv2.FILLED) > 0
        if touching is None or touching[region].any():
            solid[region] = 1
            break
    return np.asarray(np.where(solid == mask, levels, 255 * solid), np.uint8)


def asked_for(before: Pixels, after: Pixels, click: Point) -> Pixels:
    """The changes that are connected to the click, as 0 and 255.

    The network also shifts the whole outline a little, which would connect every change to the click. So a deep change
    counts only if it stays deep all the way to the click.
    """
    rows, columns = np.ogrid[: before.shape[0], : before.shape[1]]
    near = np.hypot(columns - click[0], rows - click[1]) < NEAR
    old, new = before > 0, after > 0
    asked = np.zeros_like(near)
    for change, beyond in ((old & ~new, new), (new & ~old, ~new)):
        deep = change & ~grown(beyond, SHALLOW)
        spared = grown(deep & ~joined(deep, near), SHALLOW + 2)
        asked |= joined(change & ~spared, near) | (near & ~spared)
    return grown(asked, 1) * np.uint8(255)


def grown(mask: Mask, radius: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)) > 0


def joined(mask: Mask, seeds: Mask) -> Mask:
    """The mask's regions that hold a seed."""
    labels = cv2.connectedComponents(mask.view(np.uint8))[1]
    return np.asarray(mask & np.isin(labels, labels[seeds]))
