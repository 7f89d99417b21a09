"""Decides once for a dataset which side is the lesion, in masks whose values and colours disagree."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..formats.mask_polarity import may_be_inverted, plain_polarity
from .candidates import FoundMask
from .rows import Dataset, Painted

MOST_ASKED = 40  # masks, spread over the whole dataset
AGREEMENT = 0.9  # With less, the masks are of several origins, and each is read by itself.


def files_in_doubt(mask: FoundMask) -> list[Path]:
    source = mask.source
    if not mask.is_picture or (isinstance(source, Painted) and source.values):  # --label gave the lesion's value.
        return []
    files = source.files if isinstance(source, Painted) else [source]
    return [file for file in files if isinstance(file, Path) and may_be_inverted(file)]


def agreed_polarity(files: Sequence[Path]) -> bool | None:
    """Whether the plain masks among these show their lesions brighter than the skin."""
    votes = Counter(map(plain_polarity, files[:: 1 + len(files) // MOST_ASKED]))
    bright, dark = votes[True], votes[False]
    if not bright + dark or max(bright, dark) < AGREEMENT * (bright + dark):
        return None
    return bright > dark


def with_polarity(masks_by_photo: Mapping[int, list[FoundMask]], dataset: Dataset) -> Mapping[int, list[FoundMask]]:
    in_doubt = {
        mask.source: files_in_doubt(mask) for masks in masks_by_photo.values() for mask in masks if mask.is_picture
    }
    files = [file for own in in_doubt.values() for file in own]
    is_bright = agreed_polarity(files)
    if is_bright is None:
        return masks_by_photo
    side = "brighter" if is_bright else "darker"
    dataset.readings.append(
        f"{len(files)} masks have an inverting palette. Took the side that a viewer shows {side} as the lesion, "
        "as it is in the clear ones"
    )

    def decided(mask: FoundMask) -> FoundMask:
        if not mask.is_picture or not in_doubt[mask.source]:
            return mask
        painted = mask.source if isinstance(mask.source, Painted) else Painted(tuple(in_doubt[mask.source]))
        return mask._replace(source=replace(painted, lesion_is_bright=is_bright))

    return {number: list(map(decided, masks)) for number, masks in masks_by_photo.items()}
