from argparse import ArgumentParser, Namespace

from ..datasets.practice import NOTICE, write_practice_set
from .arguments import add_output, count


def add_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "a new folder")
    add = parser.add_argument
    add("--count", type=count, default=60, metavar="N", help="the number of photos (default: 60)")
    visits = "draw each lesion at four visits, with a millimetre ruler, and list them in visits.csv; to try `track`"
    add("--visits", action="store_true", help=visits)
    readers = "draw the masks of three made-up readers, in masks/A, masks/B and masks/C; to try `agree`"
    add("--readers", action="store_true", help=readers)


def run(call: Namespace) -> int:
    write_practice_set(call.output, call.count, visits=call.visits, readers=call.readers)
    print(f"{call.output}: {NOTICE}", end="")
    return 0
