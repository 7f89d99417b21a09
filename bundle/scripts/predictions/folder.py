"""An output folder, held by one job: its masks, their earlier versions, and its table."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..storage.files import MARK, write_bytes
from ..storage.journal import Journal, checksum, checksum_of
from ..storage.ledger import Record, State, read_histories, state_of
from ..storage.locks import locked_share, share_suffix
from ..storage.origins import digest, stamp
from .outputs import Row
from .table import AddedColumns, Listing, TableText

VERSIONS = f"{MARK}-versions"


class ConflictError(DermsegError):
    """The mask changed after the caller last saw it."""


class OutputFolder:
    """Safe to share between threads."""

    def __init__(self, path: Path, share: tuple[int, int] | None = None) -> None:
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path}: not a folder")
        self.path, self.suffix = path, share_suffix(share)
        self.table = path / f"lesions{self.suffix}.csv"
        with ExitStack() as opening:
            opening.enter_context(locked_share(path, share))
            self.journal = Journal(path, self.suffix)
            if not self.journal.lists(self.table.name):
                self.journal.check_free(self.table.name)
            self.histories = read_histories(path)
            self._added, self._table_stamp = AddedColumns(self.table), stamp(str(self.table))
            self._held = opening.pop_all()
        self.listings: dict[str, Listing] = {}  # by stem, in the table's order
        self._text = TableText()
        self._table_lock = threading.Lock()
        self._photo_locks = [threading.RLock() for _ in range(256)]

    def close(self) -> None:
        self._held.close()

    def lock_of(self, stem: str) -> threading.RLock:
        return self._photo_locks[hash(stem) % len(self._photo_locks)]

    def state(self, stem: str) -> State | None:
        """As it is on disk now."""
        return state_of(self.path, self.histories.get(stem, ()))

    def next_serial(self, stem: str) -> int:
        return max([0, *(record.serial for record in self.histories.get(stem, ()))]) + 1

    def version_path(self, name: str, value: int) -> Path:
        """Where a copy of the file `name` with that checksum is kept."""
        ending = ".nii.gz" if name.endswith(".nii.gz") else Path(name).suffix
        return self.path / VERSIONS / f"{digest(name.encode(errors='backslashreplace'))}-{value:08x}{ending}"

    def keep_version(self, name: str, content: bytes | None = None) -> None:
        """Keeps `content`, or else what is on disk, beyond the reach of any later write."""
        if content is None and not (self.path / name).exists():
            return
        content = content or (self.path / name).read_bytes()
        copy = self.version_path(name, checksum_of(content))
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            write_bytes(copy, content, durable=True)

    def commit(self, before: State | None, record: Record, mask: bytes | None, pictures: Mapping[str, bytes]) -> None:
        """Makes `record` the photo's state. `mask` is None where the file stays as it is.

        The mask is written last, since its checksum says which record counts.
        """
        with self.lock_of(record.stem):
            history = self.histories.setdefault(record.stem, [])
            if self.state(record.stem) != before:
                raise ConflictError(f"{record.mask} was changed meanwhile, so it stays as it is")
            if record.mask and not (before and before.record.mask):
                self.journal.check_free(record.mask)
            # From a person's first touch on, every mask of the photo is kept.
            precious = any(earlier.decision for earlier in (record, *history))
            if precious and record.mask and (mask or not record.predicted):
                self.keep_version(record.mask)
                self.keep_version(record.mask, mask)
            record = record._replace(serial=self.next_serial(record.stem))
            free = {name: content for name, content in pictures.items() if self.journal.is_free(name)}
            checksums = {name: checksum_of(content) for name, content in free.items()}
            if record.mask and record.checksum is not None:
                checksums[record.mask] = record.checksum
            self.journal.note(checksums, record.facts(), durable=precious)
            history.append(record)
            for name, content in free.items():
                self.journal.put(name, content)
            if mask and record.mask:
                self.journal.put(record.mask, mask, durable=precious)
            self.journal.remove({name for earlier in history for name in earlier.pictures} - set(record.pictures))
            self.listings[record.stem] = Listing(record.origin.name, State(record, record.checksum))

    def set_aside(self, record: Record, mask: bytes) -> None:
        """Keeps an edit that cannot become the mask, as one of the photo's versions."""
        assert record.mask
        self.keep_version(record.mask, mask)
        with self.lock_of(record.stem):
            record = record._replace(serial=self.next_serial(record.stem), aside=True, pictures=())
            self.journal.note({}, record.facts(), durable=True)
            self.histories.setdefault(record.stem, []).append(record)

    def _listed(self) -> dict[str, Listing]:
        return {stem: listing for stem, listing in self.listings.copy().items() if listing.state or listing.error}

    def rows(self) -> list[Row]:
        """The whole table, without the user's own columns."""
        return [row for listing in self._listed().values() for row in listing.rows()]

    def write_table(self, costly: bool = False) -> None:
        with self._table_lock:
            if stamp(str(self.table)) != self._table_stamp:
                self._added = AddedColumns(self.table)
            if not self.journal.is_free(self.table.name):
                self.keep_version(self.table.name)  # Only added columns are carried on; other edits stay here.
            listings = self._listed()
            costly = costly or any(one.state and one.state.record.extras.get("measure") for one in listings.values())
            content = self._text.encode(listings, self._added, costly)
            if checksum(self.table) != checksum_of(content):
                self.journal.note({self.table.name: checksum_of(content)}, {})
                self.journal.put(self.table.name, content, durable=True)
            self._table_stamp = stamp(str(self.table))
