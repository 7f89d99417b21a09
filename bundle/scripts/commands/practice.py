"""The work of `dermseg practice`."""

from argparse import Namespace

from ..datasets.practice_backs import write_practice_backs
from ..datasets.practice_set import NOTICE, write_practice_set
from ..errors import UsageError


def run(call: Namespace) -> int:
    if call.wide and call.readers:
        raise UsageError("--wide draws one mask for each photo, so it cannot be combined with --readers")
    if call.wide:
        write_practice_backs(call.output, call.count or 6)
    else:
        write_practice_set(call.output, call.count or 60, visits=call.visits, readers=call.readers)
    print(f"{call.output}: {NOTICE}", end="")
    return 0
