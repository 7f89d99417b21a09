"""The work of `dermseg practice`."""

import filecmp
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..datasets.practice_backs import write_practice_backs
from ..datasets.practice_set import NOTICE, write_practice_set
from ..errors import UsageError


def draw(call: Namespace, folder: Path) -> None:
    if call.wide:
        write_practice_backs(folder, call.count or 6)
    else:
        write_practice_set(folder, call.count or 60, visits=call.visits, readers=call.readers)


def names_in(folder: Path) -> set[Path]:
    """Without hidden files, such as those that a file manager leaves."""
    return {path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file()}


def is_drawn_already(call: Namespace) -> bool:
    """Several guides begin with the same call, so a user who follows two of them repeats it."""
    if not (call.output / "README.txt").is_file():
        return False
    with TemporaryDirectory() as scratch:
        fresh = Path(scratch)
        draw(call, fresh)
        names = names_in(fresh)
        if names != names_in(call.output):
            return False
        return all(filecmp.cmp(fresh / name, call.output / name, shallow=False) for name in names)


def run(call: Namespace) -> int:
    if call.wide and call.readers:
        raise UsageError("--wide draws one mask for each photo, so it cannot be combined with --readers")
    if not is_drawn_already(call):
        draw(call, call.output)
    print(f"{call.output}: {NOTICE}", end="")
    return 0
