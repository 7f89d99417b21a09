import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cv2

from ..datasets.names import first_few
from ..reports.agreeing import Agreeing, agree
from ..reports.agreement import agreement_text
from ..reports.pages import PAGE
from .arguments import add_label, add_output, scale


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    masks = "each reader's output folder, folder of masks or file of polygons; or one dataset with several annotators"
    add("masks", type=Path, nargs="+", metavar="MASKS", help=masks)
    add_output(parser, "the folder for the tables, the figures, the report and the majority masks")
    add("--photos", type=Path, metavar="DIR", help="the photos to draw the outlines on, if MASKS does not lead to them")
    table = "a table with the columns image and patient_id, so that the intervals resample patients"
    add("--table", type=Path, metavar="CSV", help=table)
    millimetres = "the scale of masks that have none: one number, or a CSV with the columns image and mm_per_pixel"
    add("--mm-per-pixel", type=scale, metavar="MM_OR_CSV", help=millimetres)
    add_label(parser)


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each photo has its own thread already.
    agreement, errors = agree(Agreeing(call.masks, call.photos, call.table, call.label, call.mm_per_pixel), call.output)
    for line in (*(f"error: {error}" for error in first_few(errors)), *(f"note: {note}" for note in agreement.notes)):
        print(line, file=sys.stderr)
    print(agreement_text(agreement), f"See {call.output / PAGE}", sep="\n")
    return 1 if errors else 0
