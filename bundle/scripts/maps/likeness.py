"""How much likelier a landmark of one photo is to be a given landmark of the other than to be a stranger."""

import math

import numpy as np

from .pictures import Floats, Indices, as_points, nearest
from .skin_map import Landmarks

SIZE_SPREAD, DEPTH_SPREAD = 0.25, 0.35  # of their logarithms, for one spot in two photos
CHANGED = 0.1  # the share of spots that look quite different the second time
NEIGHBOURS = 8


class Likeness:
    """Its methods take arrays of indices, which broadcast against each other, and give likelihood ratios."""

    def __init__(self, ours: Landmarks, theirs: Landmarks) -> None:
        self._our_sizes, self._their_sizes = (np.log(one.diameters).astype(np.float32) for one in (ours, theirs))
        self._our_depths, self._their_depths = relative_depths(ours), relative_depths(theirs)
        sample = slice(None, None, 1 + len(theirs.places) // 250)
        size_steps = self._their_sizes[:, None] - self._their_sizes[sample]
        depth_steps = self._their_depths[:, None] - self._their_depths[sample]
        # A look that many of their landmarks have says little.
        self._commonness = closeness(size_steps, depth_steps).mean(1) + 0.002
        gaps = nearest(as_points(theirs.places), as_points(theirs.places), NEIGHBOURS + 1)[0]
        self._densities = gaps.shape[1] / (math.pi * np.maximum(gaps[:, -1], 1) ** 2)

    def of_looks(self, ours: Indices, theirs: Indices, zooms: Floats) -> Floats:
        size_steps = self._their_sizes[theirs] - self._our_sizes[ours] - np.log(zooms)
        depth_steps = self._their_depths[theirs] - self._our_depths[ours]
        return np.asarray(CHANGED + (1 - CHANGED) * closeness(size_steps, depth_steps) / self._commonness[theirs])

    def of_places(self, theirs: Indices, gaps: Floats, variances: Floats) -> Floats:
        """For landmarks that lie `gaps` from where they were expected. The errors follow Student's t with 6 degrees."""
        spread = 1 / (1 + gaps**2 / (6 * variances)) ** 2
        return np.asarray(spread * spread / (2 * math.pi * variances * self._densities[theirs]))


def chances_of(landmarks: Landmarks) -> Floats:
    """That each landmark is also one of another photo that shows its place. A faint spot often is not."""
    return np.where(landmarks.lesions >= 0, 0.7, 0.3)


def closeness(size_steps: Floats, depth_steps: Floats) -> Floats:
    return np.asarray(np.exp(-0.5 * ((size_steps / SIZE_SPREAD) ** 2 + (depth_steps / DEPTH_SPREAD) ** 2)))


def relative_depths(landmarks: Landmarks) -> Floats:
    """Against the photo's most conspicuous spots, since cameras and light differ in contrast."""
    logs = np.log(landmarks.depths).astype(np.float32)
    return np.asarray(logs - 0.7 * np.median(logs[:8]))
