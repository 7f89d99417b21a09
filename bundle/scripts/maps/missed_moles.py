"""Finds the clear moles that `spots` overlooks beside a strap, a collar or the backdrop, or in coloured light.

The network learnt that a dot on cloth is no lesion, and it judges a tile as a whole. So it can pass over all of a tile
that shows some cloth, or whose skin has an odd colour in this light. Such a tile is shown to it again, in the colour of
plain skin and with the cloth painted over. It also takes many like moles in even rows for a printed cloth. So the most
evident moles are listed without it.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from ..imaging.arrays import Mask, Pixels
from .contrast import Contrast, contrast_at, is_skin, rims_of
from .dark_blobs import Blobs
from .pictures import Floats, Picture, logarithm, nearest
from .spot_detection import FAR, LARGE, TILE, Network, Spot, apart_from, centres_of, spots_in, tiled_probabilities

MOST_TILES, MOST_CANDIDATES = 24, 60
LEAST_CONSPICUITY = 1.4  # depth times diameter; the network was trained to find what reaches this
LEAST_DIAMETER, LEAST_CLARITY, LEAST_REDDER = 5, 7, 2
EVIDENT_DEPTH, EVIDENT_CLARITY = 0.3, 11
PLAIN_SKIN = np.array([200, 155, 135])
NOT_SKIN = 0.5  # the step in the logarithm of green from which a wide patch is painted over


def overlooked_spots(network: Network, picture: Picture, blobs: Blobs, known: list[Spot]) -> list[Spot]:
    usual_skin = np.median([spot.contrast.skin for spot in known], axis=0) if known else None

    def is_like_a_mole(contrast: Contrast) -> bool:
        stands_out = contrast.clarity >= LEAST_CLARITY and contrast.redder >= LEAST_REDDER
        return stands_out and bool(is_skin(contrast.skin, usual_skin))

    candidates = lone_blobs(picture, blobs, known, usual_skin)
    found: list[Spot] = []
    evident: list[Spot] = []
    seen_again = np.zeros(picture.pixels.shape[:2], bool)
    tiles = 0
    for rank, (centre, diameter, depth) in enumerate(candidates):
        if rank >= MOST_CANDIDATES and depth < EVIDENT_DEPTH:
            continue
        contrast = contrast_at(picture.pixels, centre, diameter)
        if not is_like_a_mole(contrast):
            continue
        if tiles < MOST_TILES and not seen_again[int(centre[1]), int(centre[0])]:
            left, top = np.maximum(centre - np.array(TILE[::-1]) / 2, 0).astype(int).tolist()
            spots = spots_in_plain_tile(network, picture, (left, top), contrast.skin)
            found += apart_from(known + found, [spot for spot in spots if is_like_a_mole(spot.contrast)])
            seen_again[top + 30 : top + TILE[0] - 30, left + 30 : left + TILE[1] - 30] = True
            tiles += 1
        if known and is_evident(contrast):
            evident += spot_by_darkness(picture, centre, diameter, contrast)
    return found + apart_from(known + found, evident)


def spots_in_plain_tile(network: Network, picture: Picture, corner: tuple[int, int], skin: Floats) -> Iterator[Spot]:
    left, top = corner
    tile = picture.pixels[top : top + TILE[0], left : left + TILE[1]]
    cloth = cloth_in(tile, skin)
    plain = np.asarray(cv2.transform(tile, np.diag(PLAIN_SKIN / np.exp(skin))), np.uint8)
    plain[cloth] = PLAIN_SKIN
    return spots_in(tiled_probabilities(network, plain) * ~cloth, picture, LEAST_DIAMETER, corner)


def is_evident(contrast: Contrast) -> bool:
    """Whether a lone spot is so dark, brown and clear that it needs no network."""
    is_brown = contrast.redder > 0.7 * contrast.darker
    return is_brown and contrast.depth >= EVIDENT_DEPTH and contrast.clarity >= EVIDENT_CLARITY


def spot_by_darkness(picture: Picture, centre: Floats, diameter: float, contrast: Contrast) -> list[Spot]:
    """The patch around the centre that has 40% of its depth or more. None if that does not end near it."""
    left, top = np.maximum(centre - diameter, 0).astype(int).tolist()
    side = math.ceil(2 * diameter) + 2
    darkness = contrast.skin[1] - logarithm(picture.pixels[top : top + side, left : left + side])[..., 1]
    shares = np.clip(darkness / np.quantile(darkness, 0.95) + 0.1, 0, 1).astype(np.float32)
    if max(shares[[0, -1]].max(), shares[:, [0, -1]].max()) > 0.5:
        return []
    return sorted(spots_in(shares, picture, LEAST_DIAMETER, (left, top)), key=lambda spot: -spot.diameter)[:1]


def lone_blobs(
    picture: Picture, blobs: Blobs, known: list[Spot], usual_skin: Floats | None
) -> list[tuple[Floats, float, float]]:
    """The centre, diameter and depth of each blob that is no known spot, most conspicuous first.

    Each has skin all around it, as ink and hair have not.
    """
    if not len(blobs.centres):
        return []
    rims = rims_of(picture.pixels, blobs.centres, blobs.diameters)
    conspicuities = rims.depths * blobs.diameters
    fits = (rims.dark_shares < 0.1) & is_skin(rims.skin, usual_skin)
    fits &= (conspicuities > LEAST_CONSPICUITY) & (blobs.diameters < LARGE / FAR)
    if known:
        gaps, spots = nearest(blobs.centres, picture.from_photo(centres_of(known)))
        diameters = np.array([spot.diameter for spot in known]) * picture.scale
        fits &= gaps[:, 0] > 0.7 * np.maximum(diameters[spots[:, 0]], blobs.diameters)
    candidates = np.flatnonzero(fits)
    ranked = candidates[np.argsort(-conspicuities[candidates], kind="stable")]
    return [(blobs.centres[index], float(blobs.diameters[index]), float(rims.depths[index])) for index in ranked]


def cloth_in(tile: Pixels, skin: Floats) -> Mask:
    """What differs from this skin and is wider than a pen's line or a small mole."""
    differs = np.abs(logarithm(tile)[..., 1] - skin[1]) > NOT_SKIN
    wide = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    # Cloth goes on beyond the tile, and a large mole does not.
    _, labels = cv2.connectedComponents(wide)
    at_edge = np.unique(np.concatenate([*labels[[0, -1]], *labels.T[[0, -1]]]))
    cloth = np.isin(labels, at_edge[at_edge > 0]).view(np.uint8)
    return np.asarray(cv2.dilate(cloth, np.ones((5, 5), np.uint8)) > 0)
