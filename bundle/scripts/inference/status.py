"""Whether a predicted mask can be trusted, and if not, why."""

from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..formats.raster import sample_of
from ..imaging.arrays import Mask, Pixels, Size
from ..imaging.outline import Region, clean
from ..storage.model_spec import ModelSpec
from .confidence import POSSIBLE, estimate, evidence, thumbnail, weights_of
from .photo_kind import colour_spread, kind_of, to_lab

Status = Literal["ok", "review", "no lesion"]
REVIEW_BELOW = 0.75
TINY, NEARLY_ALL = 0.01, 0.9  # shares of the frame
FAR_AWAY = 0.03  # the share of the frame under which a doubtful outline may be one spot in a wide view
MOST_ON_EDGE = 0.4  # the share of the frame's edge that the mask may cover
MOST_COLOUR_SPREAD = 5  # in CIELAB units; bare skin has about 3, and a limb against a backdrop 7 or more
DARKEST_SPOT = 60  # below the median lightness, which runs to 255; bare skin seldom has a darker spot
CLEAR_SKIN, LEAST_CLEAR = 0.05, 0.05  # a probability, and the share of the frame that should lie under it
MOST_GRAIN = 2  # a pixel's median step from those around it; at 3 the networks begin to overlook lesions
MOST_STRETCH = 2.2  # a photo's long side over its short one
LEAST_BLUE = 1  # levels of blue above red; less is the rounding in a grey photo
SAMPLED = 1000  # pixels that give a mean colour
CLEARLY_RED = 10  # levels of red above blue
MOST_RED = 0.05  # If more of a blue picture is clearly red, it is skin against a blue backdrop.

SWAPPED_CHANNELS = "the photo is more blue than red, so its channels may be in OpenCV's order, BGR, and not RGB"
NOT_SKIN = "the picture does not look like skin seen from close up"
PANORAMA = "the photo is too long and narrow for the model, so crop it"
NOTHING_FOUND = "the model is sure that the photo shows no {}"
UNSURE_OF_NOTHING = "no outline was found, but the model is not sure"
TOO_GRAINY = "no outline was found, but the photo is too grainy to be sure"
DARK_SPOT = "no outline was found, but the photo has a dark spot"
MORE_THAN_SKIN = "no outline was found, but the photo shows more than bare skin"
CROP_ADVICE = ", so crop it around the lesion"
TOO_SMALL = "the outline is very small in the photo, so crop the photo around the lesion"
FILLS_THE_FRAME = "the outline fills nearly the whole frame"
CUT_OFF = "much of the outline is the edge of the photo, so the lesion may be larger"
NO_CLEAR_SKIN = "the model sees hardly any clear skin around the outline"
SECOND_LESION = "another region of comparable size was left out"
TRY_WIDE = "if the photo shows a back or a limb, try --wide"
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
    """The confidence, status and reason of a mask.

    `shape` is the photo's own size, and all arrays are at the network's size. `with_others` is the mask together with
    any region of comparable size that the clean-up left out.
    """
    small_photo = thumbnail(pixels)
    area = int(np.count_nonzero(mask))
    doubts = {
        SWAPPED_CHANNELS: has_swapped_channels(pixels, small_photo, mask),
        PANORAMA: max(shape) > MOST_STRETCH * min(shape),
    }
    if not area:
        doubts |= doubts_of_empty_mask(pixels, small_photo, probabilities, spec)
        doubts[TRY_WIDE] = advises_wide(doubts, spec)
        if any(doubts.values()):
            return Judgement(0.0, "review", reason_from(doubts))
        return Judgement(0.0, "no lesion", NOTHING_FOUND.format(spec.target))

    # Rounded as the table prints it, so that the two agree.
    confidence = round(estimate(evidence(small_photo, probabilities, mask), weights_of(spec)), 3)
    fills_frame = area > NEARLY_ALL * mask.size
    kind = None
    if spec.target == "lesion" and not fills_frame:  # These rules compare a lesion with the skin around it.
        kind = kind_of(pixels, small_photo, mask)
        doubts[NOT_SKIN] = kind == "other"
        if outlines_one_lesion(spec):
            doubts[TOO_SMALL] = area < TINY * mask.size
            doubts[CUT_OFF] = share_of_edge(mask) > MOST_ON_EDGE
        doubts[NO_CLEAR_SKIN] = int(np.count_nonzero(probabilities < CLEAR_SKIN)) < LEAST_CLEAR * mask.size
    doubts[FILLS_THE_FRAME] = fills_frame
    doubts[SECOND_LESION] = int(np.count_nonzero(with_others)) > area
    # Annotators agree less on smartphone photos, so a good outline has a lower Jaccard there.
    cut = spec.smartphone_cut if spec.smartphone_cut and kind == "smartphone" else REVIEW_BELOW
    doubts[LOW_CONFIDENCE.format(cut)] = confidence < cut
    if area < FAR_AWAY * mask.size or kind == "other":
        doubts[TRY_WIDE] = advises_wide(doubts, spec)
    reason = reason_from(doubts)
    return Judgement(confidence, "review" if reason else "ok", reason)


def doubts_of_empty_mask(
    pixels: Pixels, small_photo: Pixels, probabilities: NDArray[Any], spec: ModelSpec
) -> dict[str, bool]:
    grain = np.median(cv2.absdiff(pixels, cv2.blur(pixels, (3, 3))))
    doubts = {UNSURE_OF_NOTHING: float(probabilities.max()) > POSSIBLE, TOO_GRAINY: bool(grain > MOST_GRAIN)}
    if spec.target == "lesion":
        lab = to_lab(small_photo)
        lightness = cv2.medianBlur(lab[..., 0], 3)  # This takes out hairs.
        doubts[DARK_SPOT] = bool(np.median(lightness) - lightness.min() > DARKEST_SPOT)
        more_than_skin = MORE_THAN_SKIN + (CROP_ADVICE if outlines_one_lesion(spec) else "")
        doubts[more_than_skin] = colour_spread(lab) > MOST_COLOUR_SPREAD
    return doubts


def reason_from(doubts: dict[str, bool]) -> str:
    return "; ".join(doubt for doubt, holds in doubts.items() if holds)


def outlines_one_lesion(spec: ModelSpec) -> bool:
    """Only such a model expects a photo that frames one lesion. Others may find many small regions, or none."""
    return spec.target == "lesion" and spec.cleanup != "none"


def advises_wide(doubts: dict[str, bool], spec: ModelSpec) -> bool:
    """The advice joins other doubts, and never sends a photo to review by itself."""
    return outlines_one_lesion(spec) and any(doubts.values()) and not doubts[SWAPPED_CHANNELS]


def share_of_edge(mask: Mask) -> float:
    """How much of the frame's edge the mask covers."""
    return float(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean())


def has_swapped_channels(pixels: Pixels, small_photo: Pixels, mask: Mask) -> bool:
    """A blue lamp makes only the skin blue, and a blue naevus only the lesion. With red and blue swapped, both are.

    This catches 489 of 500 swapped real photos, and wrongly doubts 23 of 13,012.
    """
    if not is_blue(small_photo):
        return False
    if mask.any():
        return is_blue(pixels, mask)
    is_red = small_photo[..., 0] > small_photo[..., 2].astype(int) + CLEARLY_RED
    return bool(is_red.mean() < MOST_RED)


def is_bgr_array(source: object, region: Region) -> bool:
    """Whether a caller's array is blue, and so is its lesion if it has one. Only an array lacks a declared order."""
    if not isinstance(source, np.ndarray) or source.shape[2:] not in ((3,), (4,)):
        return False
    if not is_blue(sample_of(source, SAMPLED)):
        return False
    if not region.patch.size:
        return True
    return is_blue(sample_of(source[region.window], SAMPLED), sample_of(region.patch, SAMPLED) > 0)


def is_blue(pixels: Pixels, mask: Mask | None = None) -> bool:
    """Whether the picture, or its part under `mask`, has more blue than red."""
    red, _, blue, _ = cv2.mean(pixels, None if mask is None else mask.view(np.uint8))
    return blue > red + LEAST_BLUE
