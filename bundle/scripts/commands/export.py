"""The work of `dermseg export`."""

import sys
from argparse import Namespace
from dataclasses import fields

import cv2

from ..predictions.export import Export


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each thread works on a mask of its own.
    photos, outlines, errors, notes = Export(*(getattr(call, field.name) for field in fields(Export))).run()
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    print("\n  ".join([f"{photos} photos: {outlines} outlines, {len(errors)} errors. See {call.output}", *notes]))
    return 1 if errors else 0
