"""The real material of a scene: lesions that were cut out of their photos, and backgrounds to lay them on."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from dermseg.datasets.rows import Pair
from dermseg.formats.photos import read_photo
from dermseg.imaging.arrays import Mask, Pixels

CUTOUT_SIDE = 64  # pixels
LONGEST_SIDE = 512  # A larger background is shrunk to this many pixels.
LOG_OFFSET = np.float32(6)  # added to a colour before its logarithm is taken, so that black stays finite
# The fourth channel of a background:
NOT_SKIN, BARE_SKIN, UNKNOWN = 0, 1, 2


class SceneParts(NamedTuple):
    skins: list[Pixels]  # backgrounds, from `skin_background`
    other_pictures: list[Pixels]  # backgrounds that show no skin
    cutouts: list[np.ndarray]  # lesions, from `cutout`


def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


def cutout(photo: Pixels, mask: Mask) -> np.ndarray | None:
    """A lesion as the logarithm of its colour over its skin's colour, so that it can be laid on any skin.

    The three colours have a mean of -1 inside the lesion, and the fourth channel is its mask. A lesion that is tiny,
    faint or cut by the frame gives None.
    """
    rows, columns = np.nonzero(mask)
    if len(rows) < 150:
        return None
    height, width = mask.shape
    margin = min(rows.min(), columns.min(), height - 1 - rows.max(), width - 1 - columns.max())
    if margin < 3:
        return None

    scale = CUTOUT_SIDE / (1.36 * max(np.ptp(rows), np.ptp(columns)))
    middle = np.array([columns.min() + columns.max(), rows.min() + rows.max()]) / 2
    move = np.column_stack([scale * np.eye(2), CUTOUT_SIDE / 2 - scale * middle])
    size = CUTOUT_SIDE, CUTOUT_SIDE
    smooth = cv2.GaussianBlur(photo, (0, 0), max(0.4 / scale, 0.3))
    logs = np.log(cv2.warpAffine(smooth, move, size, borderMode=cv2.BORDER_REFLECT) + LOG_OFFSET)
    inside = cv2.warpAffine(mask.astype(np.uint8) * 255, move, size) > 127

    distance = cv2.distanceTransform((~inside).astype(np.uint8), cv2.DIST_L2, 3)
    skin_colour = np.median(logs[(distance > 3) & (distance < 8)], axis=0)
    fading = np.clip(1 - (distance - 1) / 6, 0, 1)
    ratio = (logs - skin_colour) * fading[..., None]
    depth = -ratio[inside].mean()
    return np.dstack([ratio / depth, inside]).astype(np.float16) if depth > 0.12 else None


def round_dips(channel: np.ndarray, least_curvature: float, halvings: range) -> Pixels:
    """Where the channel has a roughly round dip, at any of these halvings of its size."""
    found = np.zeros(channel.shape, np.uint8)
    for halving in range(halvings.stop):
        if halving in halvings:
            smooth = cv2.GaussianBlur(channel, (0, 0), 1.6)
            orders = (2, 0), (0, 2), (1, 1)
            xx, yy, xy = (cv2.Sobel(smooth, cv2.CV_32F, *order, ksize=3, scale=0.25) for order in orders)
            # A dip curves upwards in every direction. A hair does so in only one.
            mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
            weakest, strongest = mean - spread, mean + spread
            dips = (weakest > least_curvature) & (weakest > 0.35 * strongest)
            widened = cv2.dilate(dips.astype(np.uint8), square(3))
            found |= cv2.resize(widened, found.shape[::-1], interpolation=cv2.INTER_NEAREST)
        channel = cv2.pyrDown(channel)
    return found


def own_spots(photo: Pixels) -> Pixels:
    """Where the photo has a round spot that is darker and redder than its skin. Hair and shadows are only darker."""
    red, green, _ = cv2.split(np.log(photo + np.float32(10)))
    darker = round_dips(green, 0.009, range(3))
    redder = round_dips(green - red, 0.0015, range(3))
    much_redder = round_dips(green - red, 0.004, range(1, 5))
    return (darker & redder) | much_redder


def skin_coloured(photo: Pixels) -> Pixels:
    light, red, blue = cv2.split(cv2.cvtColor(photo, cv2.COLOR_RGB2YCrCb))
    return ((light > 35) & (red > 134) & (red < 175) & (blue > 85) & (blue < 129)).astype(np.uint8)


def skin_background(photo: Pixels, lesion: Mask | None = None) -> Pixels:
    """The photo with a fourth channel that says where a lesion may be laid.

    The photo's own lesion and spots are `UNKNOWN`, because nobody outlined them all.
    """
    skin = cv2.morphologyEx(skin_coloured(photo), cv2.MORPH_CLOSE, square(9))
    is_amid_skin = cv2.blur(skin.astype(np.float32), (31, 31)) > 0.6
    unknown = own_spots(photo) & is_amid_skin
    if lesion is not None:
        unknown |= cv2.dilate(lesion.astype(np.uint8), square(15))
    ground = np.where(cv2.erode(skin, square(7)), BARE_SKIN, NOT_SKIN)
    return np.dstack([photo, np.where(unknown, UNKNOWN, ground).astype(np.uint8)])


def other_background(picture: Pixels) -> Pixels:
    return np.dstack([picture, np.full(picture.shape[:2], NOT_SKIN, np.uint8)])


def read_shrunk(path: Path) -> Pixels:
    pixels = read_photo(path).pixels
    factor = min(1, LONGEST_SIDE / max(pixels.shape))
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def read_with_mask(pair: Pair) -> tuple[Pixels, Mask]:
    photo = read_shrunk(pair.image)
    mask = cv2.resize(pair.read_mask().astype(np.uint8), photo.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return photo, mask > 0


def read_parts(
    lesions: Sequence[Pair], skins_with_lesion: Sequence[Pair], skins: Sequence[Path], other_pictures: Sequence[Path]
) -> SceneParts:
    cutouts = [cutout(*read_with_mask(pair)) for pair in lesions]
    backgrounds = [skin_background(*read_with_mask(pair)) for pair in skins_with_lesion]
    backgrounds += [skin_background(read_shrunk(path)) for path in skins]
    return SceneParts(
        skins=[background for background in backgrounds if (background[..., 3] == BARE_SKIN).mean() > 0.25],
        other_pictures=[other_background(read_shrunk(path)) for path in other_pictures],
        cutouts=[one for one in cutouts if one is not None],
    )
