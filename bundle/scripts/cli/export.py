import sys
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

import cv2

from ..predictions.export import FORMATS, Export
from .arguments import add_label, count


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    masks = "a folder that predict or review wrote, a dataset, or a folder that holds only masks"
    add("masks", type=Path, metavar="MASKS", help=masks)
    add("--to", choices=FORMATS, required=True, help="the format to write; png gives plain black and white masks")
    place = "the folder to write to; or one file: .json for coco, .xml for cvat, .geojson for geojson"
    add("-o", "--output", type=Path, required=True, metavar="PATH", help=place)
    add("--reviewed-only", action="store_true", help="leave out the predictions that nobody has accepted or corrected")
    add("--with-photos", action="store_true", help="also copy each photo to images/, upright and without metadata")
    add("--photos", type=Path, metavar="DIR", help="the folder of the photos, if MASKS does not lead to them")
    add_label(parser)
    add("--threads", type=count, metavar="N", help="the number of cores to use (default: all)")


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each thread works on a mask of its own.
    photos, outlines, errors, notes = Export(*(getattr(call, field.name) for field in fields(Export))).run()
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    print("\n  ".join([f"{photos} photos: {outlines} outlines, {len(errors)} errors. See {call.output}", *notes]))
    return 1 if errors else 0
