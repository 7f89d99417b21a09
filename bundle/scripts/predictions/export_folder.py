"""Writes an export's files, and never over one that is not an earlier export's, unedited."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from ..errors import UsageError
from ..parallel import in_order
from ..storage.exports import RECORD, Exported, read_record
from ..storage.files import write_bytes, write_json
from ..storage.journal import checksum, checksum_of
from ..storage.locks import locked

Content = bytes | Callable[[], bytes]


def made(content: Content) -> bytes:
    return content if isinstance(content, bytes) else content()


def write_export(
    folder: Path, files: Mapping[str, Content], key: str, predicted: Collection[str], threads: int | None
) -> None:
    """Checks every name before it writes. What an export with the same key wrote here, and this one does not, goes."""
    with locked(folder, "-export"):
        record = read_record(folder / RECORD)

        def is_unedited(name: str) -> bool:
            return name in record and checksum(folder / name) == record[name].checksum

        def is_free(name: str) -> bool:
            path = folder / name
            if not path.exists() or is_unedited(name):
                return True
            return path.is_file() and path.read_bytes() == made(files[name])

        def write(name: str) -> None:
            content = made(files[name])
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_bytes(folder / name, content)
            record[name] = Exported(checksum_of(content), key, name in predicted)

        if taken := [name for name in files if not is_free(name)]:
            others = f", and likewise {len(taken) - 1} more" if len(taken) > 1 else ""
            raise UsageError(
                f"{folder / taken[0]} is not an earlier export, or was edited since{others}. "
                "Nothing was written; move it or choose another place"
            )
        outdated = [name for name, earlier in record.items() if earlier.key == key and name not in files]
        try:
            list(in_order(write, files, threads))
            for name in filter(is_unedited, outdated):
                (folder / name).unlink()
                del record[name]
        finally:
            write_json(folder / RECORD, {"format": 1, "files": record})
