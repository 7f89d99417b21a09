import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cv2

from ..inference.outputs import Extras
from ..predictions.measuring import TABLE, measure
from .arguments import add_label, add_output, add_pictures, count


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        type=Path,
        metavar="DATA",
        help="a dataset, a file of polygons, or a folder that predict or review wrote",
    )
    add_output(parser, "where to write lesions.csv, overlays and crops")
    add_pictures(parser)
    add_label(parser)
    add("--threads", type=count, metavar="N", help="cores to use (default: all)")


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
