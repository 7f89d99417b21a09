"""The arguments of `check` and `practice`."""

from argparse import ArgumentParser
from pathlib import Path

from .arguments import add_data, add_include_predicted, add_label, add_output, count


def add_check_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_include_predicted(parser)
    add_label(parser)
    meaning = "save how the photos and masks were paired, as a list that you can correct and then give as DATA"
    parser.add_argument("--write-list", type=Path, metavar="FILE.csv", help=meaning)


def add_practice_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "a new folder")
    add = parser.add_argument
    add("--count", type=count, metavar="N", help="the number of photos (default: 60, or 6 with --wide)")
    visits = "draw each lesion at four visits, with a millimetre ruler, and list them in visits.csv; to try `track`"
    add("--visits", action="store_true", help=visits)
    readers = "draw the masks of three made-up readers, in masks/A, masks/B and masks/C; to try `agree`"
    add("--readers", action="store_true", help=readers)
    wide = "draw whole backs with many moles, each at three visits, and list them in visits.csv; to try --wide"
    add("--wide", action="store_true", help=wide)
