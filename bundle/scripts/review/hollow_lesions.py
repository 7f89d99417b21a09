"""Notices an outline of which only the border was traced, and fills it."""

from dataclasses import replace

import cv2
import numpy as np

from ..imaging.mask_windows import padded
from ..imaging.outline import Region
from ..imaging.outline_bending import borders_in, fill

HOLLOW = 0.2  # the least share of a hollow lesion that its holes take up


def filled_in(region: Region) -> Region:
    """One lesion without its holes. A traced border is filled too if it has a gap, or ends at the frame."""
    borders = borders_in(region)
    if not borders:
        return region
    solid = padded(region, 0)
    fill(solid, borders, 255)
    hull_border = cv2.convexHull(np.concatenate(borders))
    if cv2.contourArea(hull_border) < 2 * solid.area:
        return solid

    # A border with a gap has no hole, but a bay that is larger than the traced line itself.
    hull = padded(region, 0)
    fill(hull, [hull_border], 255)
    bays = borders_in(replace(hull, patch=hull.patch ^ solid.patch))
    large_bays = [bay for bay in bays if cv2.contourArea(bay) > solid.area]
    fill(solid, large_bays, 255)
    return solid


def is_hollow(region: Region) -> bool:
    return filled_in(region).area * (1 - HOLLOW) > region.area
