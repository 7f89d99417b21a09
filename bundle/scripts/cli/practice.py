from argparse import ArgumentParser, Namespace

from ..datasets.practice import NOTICE, write_practice_set
from .arguments import add_output, count


def add_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "a new folder")
    add = parser.add_argument
    add("--count", type=count, default=60, metavar="N", help="default: 60")


def run(call: Namespace) -> int:
    write_practice_set(call.output, call.count)
    print(f"{call.output}: {NOTICE}", end="")
    return 0
