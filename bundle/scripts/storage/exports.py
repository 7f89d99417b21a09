"""The record of what `export` wrote into a folder.

It is no journal, whose files are passed over as by-products: an export may well be someone's dataset.
"""

import json
from pathlib import Path

from ..errors import DermsegError
from .files import MARK
from .journal import checksum, stays_inside

RECORD = f"{MARK}-export.json"  # by file name: its checksum, and the key of the export that wrote it


def read_record(path: Path) -> dict[str, tuple[int, str]]:
    if not path.exists():
        return {}
    try:
        listed = json.loads(path.read_bytes())["files"].items()
        return {name: (int(value), str(key)) for name, (value, key) in listed if stays_inside(name)}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DermsegError(f"{path}: damaged; delete it, or choose another place for the export") from None


def exported_files(record: Path) -> dict[Path, bool]:
    """Each file that a record lists, and whether it is as it was written."""
    listed = ((record.parent / name, value) for name, (value, _) in read_record(record).items())
    return {path: checksum(path) == value for path, value in listed}
