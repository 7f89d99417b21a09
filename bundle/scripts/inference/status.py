"""Whether a predicted mask can be trusted, and if not, why."""

from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Mask, Pixels, Size
from ..imaging.outline import clean
from ..storage.model_spec import ModelSpec
from .confidence import POSSIBLE, estimate, evidence, thumbnail, weights_of
from .photo_kind import colour_spread, scene_of, to_lab

Status = Literal["ok", "review", "no lesion"]
REVIEW_BELOW = 0.75
TINY, NEARLY_ALL = 0.01, 0.9  # shares of the frame
MOST_ON_EDGE = 0.4  # the share of the frame's edge that the mask may cover
MOST_COLOUR_SPREAD = 5  # in CIELAB units; bare skin has about 3, and a limb against a backdrop 7 or more
DARKEST_SPOT = 60  # below the median lightness, which runs to 255; bare skin seldom has a darker spot
CLEAR_SKIN, LEAST_CLEAR = 0.05, 0.05  # a probability, and the share of the frame that should lie under it
MOST_GRAIN = 2  # a pixel's median step from those around it; at 3 the networks begin to overlook lesions
MOST_STRETCH = 2.2  # a photo's long side over its short one

NOT_SKIN = "the picture does not look like skin seen from close up"
PANORAMA = "the photo is too long and narrow for the model; crop it around the lesion"
NOTHING_FOUND = "the model is sure that there is no lesion"
UNSURE_OF_NOTHING = "no outline was found, but there may be a lesion"
TOO_GRAINY = "no outline was found, but the photo is too grainy to be sure"
DARK_SPOT = "no outline was found, but the photo has a dark spot"
MORE_THAN_SKIN = "no outline was found, but the photo shows more than bare skin, so crop it around the lesion"
TOO_SMALL = "the outline is very small in the photo, so crop the photo around the lesion"
FILLS_THE_FRAME = "the outline fills nearly the whole frame"
CUT_OFF = "much of the outline is the edge of the photo, so the lesion may be larger"
NO_CLEAR_SKIN = "the model sees hardly any clear skin around the outline"
SECOND_LESION = "another region of comparable size was left out"
LOW_CONFIDENCE = "confidence is under {}"


class Judgement(NamedTuple):
    confidence: float
    status: Status
    reason: str


def small_mask(outline: Pixels, level: int, cleanup: str, all_lesions: bool = False) -> Mask:
    return clean((outline > level).astype(np.uint8), cleanup, all_lesions) > 0


def judge(
    pixels: Pixels, shape: Size, probabilities: NDArray[Any], mask: Mask, with_others: Mask, spec: ModelSpec
) -> Judgement:
    """All arrays are at the network's size. `with_others` is the mask with any comparable region that it left out."""
    small_photo, area = thumbnail(pixels), int(np.count_nonzero(mask))
    doubts = {PANORAMA: max(shape) > MOST_STRETCH * min(shape)}
    if not area:
        doubts[UNSURE_OF_NOTHING] = float(probabilities.max()) > POSSIBLE
        doubts[TOO_GRAINY] = bool(np.median(cv2.absdiff(pixels, cv2.blur(pixels, (3, 3)))) > MOST_GRAIN)
        lab = to_lab(small_photo)
        lightness = cv2.medianBlur(lab[..., 0], 3)  # This takes out hairs.
        doubts[DARK_SPOT] = bool(np.median(lightness) - lightness.min() > DARKEST_SPOT)
        doubts[MORE_THAN_SKIN] = colour_spread(lab) > MOST_COLOUR_SPREAD
        reason = "; ".join(doubt for doubt, holds in doubts.items() if holds)
        return Judgement(0.0, "review", reason) if reason else Judgement(0.0, "no lesion", NOTHING_FOUND)
    # Rounded as the table prints it, so that the two agree.
    confidence = round(estimate(evidence(small_photo, probabilities, mask), weights_of(spec)), 3)
    fills = area > NEARLY_ALL * mask.size
    scene = None if fills else scene_of(pixels, small_photo, mask)  # It needs skin to look at.
    # Annotators agree less on smartphone photos, so a good outline has a lower Jaccard there.
    cut = spec.smartphone_cut if spec.smartphone_cut and scene == "smartphone" else REVIEW_BELOW
    doubts |= {
        NOT_SKIN: scene == "other",
        TOO_SMALL: area < TINY * mask.size,
        FILLS_THE_FRAME: fills,
        CUT_OFF: not fills and bool(np.concatenate([*mask[[0, -1]], *mask.T[[0, -1]]]).mean() > MOST_ON_EDGE),
        NO_CLEAR_SKIN: not fills and int(np.count_nonzero(probabilities < CLEAR_SKIN)) < LEAST_CLEAR * mask.size,
        SECOND_LESION: int(np.count_nonzero(with_others)) > area,
        LOW_CONFIDENCE.format(cut): confidence < cut,
    }
    reason = "; ".join(doubt for doubt, holds in doubts.items() if holds)
    return Judgement(confidence, "review" if reason else "ok", reason)
