import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cv2

from ..formats.annotations import WRITERS
from ..predictions.export import export
from .arguments import count


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    masks = "a folder that predict or review wrote, a dataset, or a folder of masks alone"
    add("masks", type=Path, metavar="MASKS", help=masks)
    add("--to", choices=WRITERS, required=True, help="the format")
    place = "a folder; or one file: .json for coco, .xml for cvat, .geojson for geojson"
    add("-o", "--output", type=Path, required=True, metavar="PATH", help=place)
    add("--photos", type=Path, metavar="DIR", help="where the photos are, if MASKS does not know")
    add("--with-photos", action="store_true", help="also write each photo to images/, upright and without metadata")
    add("--threads", type=count, metavar="N", help="cores to use (default: all)")


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to masks.
    tracings, errors, notes = export(call.masks, call.to, call.output, call.photos, call.with_photos, call.threads)
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    lesions = sum(len(tracing.parts) for tracing in tracings)
    summary = f"{len(tracings)} photos: {lesions} outlines, {len(errors)} errors. See {call.output}"
    print("\n  ".join([summary, *notes]))
    return 1 if errors else 0
