"""Whether a predicted mask can be trusted, and if not, why."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from ..imaging.arrays import Mask, Pixels, Size
from ..imaging.outline import clean
from ..storage.spec import ModelSpec
from .confidence import estimate, evidence, has_busy_surroundings, thumbnail, weights_of

Status = Literal["ok", "review", "no lesion"]
REVIEW_BELOW = 0.75
NEARLY_ALL = 0.9  # of the frame
MOST_STRETCH = 2.2  # a photo's long side over its short one
SURELY_SKIN = 25  # No level above this, a probability of 0.1, means that the network sees no lesion.

NOT_SKIN = "the picture does not look like skin"
PANORAMA = "the photo is too long and narrow for the model; crop it around the lesion"
NOTHING_FOUND = "the model is sure that there is no lesion"
UNSURE_OF_NOTHING = "no outline was found, but there may be a lesion"
FILLS_THE_FRAME = "the outline fills nearly the whole frame"
SECOND_LESION = "another region of comparable size was left out"
LOW_CONFIDENCE = f"confidence is under {REVIEW_BELOW}"


class Verdict(NamedTuple):
    confidence: float
    status: Status
    reason: str


def small_mask(outline: Pixels, level: int, cleanup: str, all_lesions: bool = False) -> Mask:
    return clean((outline > level).astype(np.uint8), cleanup, all_lesions) > 0


def judge(pixels: Pixels, shape: Size, levels: Pixels, mask: Mask, with_others: Mask, spec: ModelSpec) -> Verdict:
    """All arrays are at the network's size. `with_others` is the mask with any comparable region that it left out."""
    small_photo, area = thumbnail(pixels), int(np.count_nonzero(mask))
    doubts = {PANORAMA: max(shape) > MOST_STRETCH * min(shape)}
    if not area:
        doubts[UNSURE_OF_NOTHING] = cv2.minMaxLoc(levels)[1] > SURELY_SKIN
        reason = "; ".join(doubt for doubt, holds in doubts.items() if holds)
        return Verdict(0.0, "review", reason) if reason else Verdict(0.0, "no lesion", NOTHING_FOUND)
    # Rounded as the table prints it, so that the two agree.
    confidence = round(estimate(evidence(small_photo, levels, mask), weights_of(spec)), 3)
    doubts |= {
        NOT_SKIN: has_busy_surroundings(small_photo, levels),
        FILLS_THE_FRAME: area > NEARLY_ALL * mask.size,
        SECOND_LESION: int(np.count_nonzero(with_others)) > area,
        LOW_CONFIDENCE: confidence < REVIEW_BELOW,
    }
    reason = "; ".join(doubt for doubt, holds in doubts.items() if holds)
    return Verdict(confidence, "review" if reason else "ok", reason)
