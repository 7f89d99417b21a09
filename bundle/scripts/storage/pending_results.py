"""Results that wait on disk until a job has all of them."""

import os
import pickle
import tempfile
import threading
from collections.abc import Hashable
from pathlib import Path
from typing import Generic

from ..errors import Item


class PendingResults(Generic[Item]):
    """The file has no name, so a killed job leaves nothing behind. Safe for threads."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._offsets: dict[Hashable, int] = {}
        self._lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._offsets

    def __setitem__(self, key: Hashable, item: Item) -> None:
        with self._lock:
            self._offsets[key] = self._file.seek(0, os.SEEK_END)
            pickle.dump(item, self._file)

    def __getitem__(self, key: Hashable) -> Item:
        with self._lock:
            self._file.seek(self._offsets[key])
            item: Item = pickle.load(self._file)
        return item

    def close(self) -> None:
        self._file.close()
