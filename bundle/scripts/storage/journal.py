"""The mark in an output folder: which files are ours, and what they were made from.

Users' masks have the same names as ours, and users correct our masks in place. So a file counts as ours only while its
checksum is one that the journal lists. A journal is JSON lines, each written before the files that it describes.
"""

import json
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from isal import isal_zlib

from ..errors import DermsegError
from .files import MARK, flush_to_disk, write_bytes

Entry = dict[str, Any]
SUBFOLDERS = ("overlays", "crops", "crop_masks", "probabilities", "dicom")  # of an output folder; they hold no masks


def checksum_of(content: bytes) -> int:
    return isal_zlib.crc32(content)


def checksum(path: Path) -> int | None:
    try:
        with path.open("rb") as file:
            value = 0
            while block := file.read(1 << 17):
                value = isal_zlib.crc32(block, value)
            return value
    except FileNotFoundError:
        return None


def read_entries(journal: Path) -> Iterator[Entry]:
    with journal.open("rb") as lines:
        for line in lines:
            try:
                yield json.loads(line)
            except ValueError:  # A killed job can leave half a line.
                continue


def listed_checksums(journals: Iterable[Path]) -> defaultdict[str, list[int]]:
    checksums = defaultdict(list)
    for journal in journals:
        for entry in read_entries(journal):
            for name, value in entry["files"].items():
                checksums[name].append(value)
    return checksums


def is_journal(name: str) -> bool:
    return name.startswith(MARK) and name.endswith(".jsonl")


def journals_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{MARK}*.jsonl"), key=lambda path: path.stat().st_mtime_ns)


def stays_inside(name: str) -> bool:
    """A journal may come from someone else; its names must not reach outside the folder."""
    return not os.path.isabs(name) and ".." not in name.replace("\\", "/").split("/")


def own_files(folder: Path, names: Iterable[str]) -> set[str]:
    """The paths of our files in and below `folder`, whose file names are `names`.

    A mask is ours only while it is unchanged. An overlay or a crop stays a by-product whatever was drawn on it.
    """
    listed = listed_checksums(folder / name for name in names if is_journal(name))
    return {
        str(folder / name)
        for name, values in listed.items()
        if name.partition("/")[0] in SUBFOLDERS or checksum(folder / name) in values
    }


class Journal:
    """Writes files into a folder, and never over one that is not ours. Safe to share between threads."""

    def __init__(self, folder: Path, suffix: str = "") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        # Each shard has its own journal, since appends from several machines can tear on a network file system.
        self.path = folder / f"{MARK}{suffix}.jsonl"
        self.all_paths = journals_in(folder)
        self._earlier = listed_checksums(self.all_paths)
        self._lock = threading.Lock()

    def lists(self, name: str) -> bool:
        return name in self._earlier

    def is_free(self, name: str) -> bool:
        found = checksum(self.folder / name)
        return found is None or found in self._earlier.get(name, ())

    def check_free(self, *names: str) -> None:
        for name in names:
            if not self.is_free(name):
                raise DermsegError(
                    f"{self.folder / name} is not ours, or was edited since, so it stays as it is; "
                    "move it or choose another output folder"
                )

    def note(self, checksums: Mapping[str, int], facts: Mapping[str, Any], durable: bool = False) -> None:
        line = json.dumps({"files": checksums, **facts})
        with self._lock:
            with self.path.open("a", encoding="ascii") as journal:
                journal.write(f"\n{line}")  # The newline comes first, to end whatever a killed job left.
            for name, value in checksums.items():
                self._earlier[name].append(value)
        if durable:
            flush_to_disk(self.path)

    def put(self, name: str, content: bytes, durable: bool = False) -> None:
        """For a file that `note` has listed, whose place the caller knows to be free."""
        if "/" in name:
            (self.folder / name).parent.mkdir(exist_ok=True)
        write_bytes(self.folder / name, content, durable)

    def write(self, files: Mapping[str, bytes]) -> None:
        self.check_free(*files)
        self.note({name: checksum_of(content) for name, content in files.items()}, {})
        for name, content in files.items():
            self.put(name, content)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            if stays_inside(name) and self.is_free(name):
                (self.folder / name).unlink(missing_ok=True)
