"""Finds the clear moles that `spots` overlooks beside a strap, a collar or the backdrop.

The network learnt that a dot on cloth is no lesion, and it judges a tile as a whole. So it can pass over all of a tile
that shows some cloth. Such a tile is shown to it again, with the cloth painted over.
"""

import cv2
import numpy as np

from ..imaging.arrays import Mask, Pixels
from .blobs import Blobs
from .contrast import Contrast, contrast_at, is_skin, rims_of
from .pictures import Floats, Indices, Picture, logarithm, nearest
from .spots import FAR, LARGE, TILE, Network, Spot, outside_of, spots_in, tiled_probabilities

MOST_TILES, MOST_CANDIDATES = 24, 60
LEAST_CONSPICUITY = 1.4  # depth times diameter; the network was trained to find what reaches this
LEAST_CLARITY, LEAST_REDDER = 7, 3
NOT_SKIN = 0.5  # the step in the logarithm of green from which a wide patch is painted over


def overlooked_spots(network: Network, picture: Picture, blobs: Blobs, known: list[Spot]) -> list[Spot]:
    usual_skin = np.median([spot.contrast.skin for spot in known], axis=0) if known else None

    def is_like_a_mole(contrast: Contrast) -> bool:
        stands_out = contrast.clarity >= LEAST_CLARITY and contrast.redder >= LEAST_REDDER
        return stands_out and bool(is_skin(contrast.skin, usual_skin))

    found: list[Spot] = []
    seen_again = np.zeros(picture.pixels.shape[:2], bool)
    tiles = 0
    for index in lone_blobs(picture, blobs, known, usual_skin)[:MOST_CANDIDATES]:
        centre, diameter = blobs.centres[index], float(blobs.diameters[index])
        if tiles == MOST_TILES or seen_again[int(centre[1]), int(centre[0])]:
            continue
        contrast = contrast_at(picture.pixels, centre, diameter)
        if not is_like_a_mole(contrast):
            continue
        left, top = np.maximum(centre - np.array(TILE[::-1]) / 2, 0).astype(int).tolist()
        tile = picture.pixels[top : top + TILE[0], left : left + TILE[1]]
        cloth, painted = cloth_in(tile, contrast.skin), tile.copy()
        painted[cloth] = (np.exp(contrast.skin) - 6).clip(0, 255)
        probabilities = tiled_probabilities(network, painted) * ~cloth
        spots = [spot for spot in spots_in(probabilities, picture, origin=(left, top)) if is_like_a_mole(spot.contrast)]
        found += outside_of(known + found, spots)
        seen_again[top + 30 : top + TILE[0] - 30, left + 30 : left + TILE[1] - 30] = True
        tiles += 1
    return found


def lone_blobs(picture: Picture, blobs: Blobs, known: list[Spot], usual_skin: Floats | None) -> Indices:
    """The blobs that are no known spot and have skin all around, as ink and hair have not. Most conspicuous first."""
    if not len(blobs.centres):
        return np.zeros(0, int)
    rims = rims_of(picture.pixels, blobs.centres, blobs.diameters)
    conspicuities = rims.depths * blobs.diameters
    fits = (rims.dark_shares < 0.1) & is_skin(rims.skin, usual_skin)
    fits &= (conspicuities > LEAST_CONSPICUITY) & (blobs.diameters < LARGE / FAR)
    if known:
        gaps, spots = nearest(blobs.centres, picture.from_photo(np.array([spot.centre for spot in known])))
        diameters = np.array([spot.diameter for spot in known]) * picture.scale
        fits &= gaps[:, 0] > 0.7 * np.maximum(diameters[spots[:, 0]], blobs.diameters)
    candidates = np.flatnonzero(fits)
    return candidates[np.argsort(-conspicuities[candidates], kind="stable")]


def cloth_in(tile: Pixels, skin: Floats) -> Mask:
    """What differs from this skin and is wider than a pen's line or a small mole."""
    differs = np.abs(logarithm(tile)[..., 1] - skin[1]) > NOT_SKIN
    wide = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    # Cloth goes on beyond the tile, and a large mole does not.
    _, labels = cv2.connectedComponents(wide)
    at_edge = np.unique(np.concatenate([*labels[[0, -1]], *labels.T[[0, -1]]]))
    cloth = np.isin(labels, at_edge[at_edge > 0]).view(np.uint8)
    return np.asarray(cv2.dilate(cloth, np.ones((5, 5), np.uint8)) > 0)
