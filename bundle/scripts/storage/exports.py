"""The record of what `export` wrote into a folder.

It is no journal, whose files are passed over as by-products: an export may well be someone's dataset.
"""

import json
from pathlib import Path
from typing import NamedTuple

from ..errors import DermsegError
from .files import MARK
from .journal import checksum, stays_inside

RECORD = f"{MARK}-export.json"


class Exported(NamedTuple):
    checksum: int
    key: str  # of the export that wrote it
    predicted: bool  # It holds an unreviewed prediction, and cannot say so itself.


def read_record(path: Path) -> dict[str, Exported]:
    if not path.exists():
        return {}
    try:
        listed = json.loads(path.read_bytes())["files"].items()
        return {name: Exported(*entry) for name, entry in listed if stays_inside(name)}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DermsegError(f"{path}: damaged; delete it, or choose another place for the export") from None


def exported_files(record: Path) -> dict[Path, Exported | None]:
    """Each file that a record lists; with None if it is no longer as it was written."""
    listed = ((record.parent / name, entry) for name, entry in read_record(record).items())
    return {path: entry if checksum(path) == entry.checksum else None for path, entry in listed}
