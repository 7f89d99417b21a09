"""The work of `dermseg practice`."""

from argparse import Namespace

from ..datasets.practice import NOTICE, write_practice_set


def run(call: Namespace) -> int:
    write_practice_set(call.output, call.count, visits=call.visits, readers=call.readers)
    print(f"{call.output}: {NOTICE}", end="")
    return 0
