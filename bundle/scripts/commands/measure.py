"""The work of `dermseg measure`."""

import sys
from argparse import Namespace

import cv2

from ..inference.photo_outputs import Extras
from ..predictions.measuring import TABLE, measure


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    crop_shape = {"crop_margin": call.crop_margin, "crop_square": call.crop_square, "crop_size": call.crop_size}
    extras = Extras(overlay=call.overlay, crop=call.crop, measure=True, **crop_shape)
    rows, errors, notes = measure(
        call.data, call.output, extras, call.mm_per_pixel, call.ruler, call.label, call.threads
    )
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    lesions, photos = sum(bool(row.get("area")) for row in rows), len({row["image"] for row in rows})
    summary = f"{photos} photos: {lesions} lesions, {len(errors)} errors. See {call.output / TABLE}"
    print("\n  ".join([summary, *notes]))
    return 1 if errors else 0
