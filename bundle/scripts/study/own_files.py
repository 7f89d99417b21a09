"""Answers "did dermseg write this file?" for every kind of output.

A folder's record is a set of logs. Each job adds its own, so copying one folder over another loses none. A log is JSON
lines, each written before the files that it lists. A file is ours only while its checksum is one that a log lists.
"""

import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import DermsegError, UsageError
from ..formats.masks import read_region
from ..imaging.outline import Region
from ..storage.checksums import checksum, checksum_of
from ..storage.locks import locked
from ..storage.safe_writes import MARK, flush_to_disk, write_bytes
from .photo_identity import digest

FORMAT = 4
RECORD = "dermseg-record"
LESION_TABLE = "lesions.csv"
SUBFOLDERS = ("overlays", "crops", "crop_masks", "probabilities", "dicom")  # of an output folder; they hold no masks
LogLine = dict[str, Any]


def pixel_digest(region: Region) -> str:
    """The same for the same mask, however its file was saved."""
    box = (region.top, region.left, *region.patch.shape) if region.patch.size else ()
    bits = np.packbits(region.patch, axis=1).tobytes()
    return digest(" ".join(map(str, (*region.shape, *box, checksum_of(bits)))).encode())


def pixels_in(mask: Path) -> str | None:
    with suppress(DermsegError):
        return pixel_digest(read_region(mask))
    return None


def time_text(seconds: float | None = None) -> str:
    return datetime.fromtimestamp(seconds or time.time(), UTC).isoformat(timespec="seconds")


def stays_inside(name: str) -> bool:
    """A record may come from someone else, so its names must not reach outside the folder."""
    parts = name.replace("\\", "/").split("/")
    return not (name.startswith(("/", "\\")) or (os.name == "nt" and ":" in name) or ".." in parts)


def has_record(names: Iterable[str]) -> bool:
    return any(
        name == RECORD or (name.startswith(MARK) and name.endswith((".jsonl", "-export.json"))) for name in names
    )


def logs_in(folder: Path) -> list[Path]:
    """Oldest first. The hidden ones are those of earlier releases, and of exports to one file."""
    hidden = [*folder.glob(f"{MARK}-export.json"), *folder.glob(f"{MARK}*.jsonl")]
    return [*sorted(hidden, key=os.path.getmtime), *sorted((folder / RECORD).glob("[0-9]*.jsonl"))]


def finished_name(log: Path) -> Path:
    return log.with_stem(f"{log.stem}-done")


def read_log(log: Path) -> Iterator[tuple[str, str, LogLine]]:
    """Each line, after the command and the key of the job that wrote it."""
    command = {"-scores": "score", "-evaluation": "evaluation", "-measures": "measures", "-adapt": "adapt"}
    job = command.get(log.stem.removeprefix(MARK), ""), ""
    if log.suffix == ".json":  # an export of release 0.3.0
        for name, (value, key, predicted) in json.loads(log.read_bytes())["files"].items():
            yield "export", key, {"files": {name: value}, "predicted_files": [name] * predicted}
        return
    try:
        texts = log.open("rb")
    except FileNotFoundError:  # Its job has just ended.
        texts = finished_name(log).open("rb")
    with texts:
        for text in texts:
            try:
                line = json.loads(text)
            except ValueError:  # A killed job can leave half a line.
                continue
            if line.get("format", 1) > FORMAT:
                raise DermsegError(f"{log}: written by a later release of dermseg; upgrade dermseg to use it")
            job = (line["command"], line["key"]) if "command" in line else job
            yield *job, line


def is_output_folder(folder: Path) -> bool:
    return any(
        line.keys() & {"photo", "stem", "settings", "has_cells"}
        for log in logs_in(folder)
        for *_, line in read_log(log)
    )


class Written(NamedTuple):
    checksum: int
    command: str
    key: str
    predicted: bool  # It holds a mask that nobody has reviewed.
    pixels: str | None


class OwnFiles:
    """Writes files into a folder, but never over one that is the user's or another command's. Safe for threads.

    `key` tells apart several outputs of one command in a folder. `on_line` is given each line of the record.
    """

    def __init__(
        self,
        path: Path,
        command: str = "",
        key: str = "",
        hidden: bool = False,
        on_line: Callable[[LogLine], None] | None = None,
    ) -> None:
        self.path, self._job, self._hidden = path, (command, key), hidden
        self.listed: defaultdict[str, list[Written]] = defaultdict(list)
        self.earlier: set[str] = set()  # the names that this command wrote here before, with this key
        for log in logs_in(path):
            try:
                for by, its_key, line in read_log(log):
                    self._take(by, its_key, line)
                    if (by or command, its_key) == self._job:
                        self.earlier.update(line.get("files", ()))
                    if on_line:
                        on_line(line)
            except DermsegError:
                raise
            except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
                raise DermsegError(f"{log}: this file is damaged ({error!r}); restore it from a copy") from None
        self._written: set[str] = set()
        self._log: Path | None = None
        self._lock = threading.Lock()

    def _take(self, command: str, key: str, line: LogLine) -> None:
        predicted, pixels = set(line.get("predicted_files", ())), line.get("file_pixels", {})
        for name, value in line.get("files", {}).items():
            self.listed[name].append(Written(value, command, key, name in predicted, pixels.get(name)))

    def facts(self) -> list[LogLine]:
        return [line for log in logs_in(self.path) for by, _, line in read_log(log) if by == self._job[0]]

    def find(self, name: str) -> Written | None:
        """What the record says of the file that is on disk now. None if it is gone, or was edited."""
        newest_first = self.listed.get(name, [])[::-1]
        on_disk = checksum(self.path / name)
        same = [one for one in newest_first if one.checksum == on_disk]
        if not same and any(one.pixels for one in newest_first):
            pixels = pixels_in(self.path / name)
            same = [one for one in newest_first if pixels and one.pixels == pixels]
        return same[0] if same else None

    def is_free(self, name: str) -> bool:
        if not os.path.exists(self.path / name):
            return True
        written = self.find(name)
        return written is not None and written.command in ("", self._job[0])

    def check_free(self, *names: str) -> None:
        for name in names:
            if self.is_free(name):
                continue
            advice = "so it was left as it is. Move it, or choose another folder"
            if self.find(name):
                raise UsageError(f"{self.path / name} was written by another dermseg command, {advice}")
            raise DermsegError(f"{self.path / name} was not written by dermseg, or was edited since, {advice}")

    def _new_log(self) -> tuple[Path, str]:
        """A name that no other job has, here or in a copy of the folder; and the log's first line."""
        name = f"{RECORD}/{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{os.urandom(4).hex()}.jsonl"
        log = self.path / (f"{MARK}-{self._job[0]}.jsonl" if self._hidden else name)
        log.parent.mkdir(parents=True, exist_ok=True)
        return log, json.dumps({"format": FORMAT, "command": self._job[0], "key": self._job[1]})

    def note(self, *lines: LogLine, durable: bool = False) -> None:
        """`durable` lines get a file of their own, which appears whole and outlasts a power cut."""
        text = "".join(f"\n{json.dumps(line)}" for line in lines)  # The newline ends whatever a full disk cut off.
        if durable:
            log, header = self._new_log()
            write_bytes(log, f"{header}{text}\n".encode(), durable=True)
        with self._lock:
            if not durable:
                log, header = (self._log, "") if self._log else self._new_log()
                with log.open("a", encoding="ascii") as file:
                    file.write(f"\n{header}{text}" if header else text)
                self._log = log
            for line in lines:
                self._take(*self._job, line)

    def close(self) -> None:
        """Renames the log, so that a copy that was taken while the job ran can never replace it."""
        with self._lock, suppress(OSError):
            log, self._log = self._log, None
            if log:
                log.rename(finished_name(log))

    def flush(self) -> None:
        if self._log:
            flush_to_disk(self._log)

    def put(self, name: str, content: bytes, durable: bool = False) -> None:
        """Writes a file that `note` has listed, and whose place the caller knows to be free."""
        if "/" in name:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(self.path / name, content, durable)

    def write(
        self, files: Mapping[str, bytes], predicted: Collection[str] = (), pixels: Mapping[str, str] | None = None
    ) -> None:
        """`predicted` names the files that hold unreviewed masks. With `pixels`, a mask is known when saved again."""
        checksums = {name: checksum_of(content) for name, content in files.items()}
        self.check_free(*(name for name in files if checksum(self.path / name) != checksums[name]))
        line = {"files": checksums, "predicted_files": [name for name in files if name in predicted]}
        self.note({name: value for name, value in (line | {"file_pixels": pixels}).items() if value})
        for name, content in files.items():
            self.put(name, content)
        self._written.update(files)

    def keep_edited(self, name: str) -> Path:
        """Keeps a copy of a user's edit that the record cannot take in."""
        content = (self.path / name).read_bytes()
        copy = f"{RECORD}/edited/{checksum_of(content):08x}-{name}"
        self.put(copy, content, durable=True)
        return self.path / copy

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            if stays_inside(name) and self.is_free(name):
                (self.path / name).unlink(missing_ok=True)

    def remove_earlier(self) -> None:
        """Removes the files of an earlier call that this one did not write again."""
        self.remove(self.earlier - self._written)
        self.forget_missing()

    def forget_missing(self) -> None:
        """Takes the files that are gone out of this command's logs, since an old name may be a patient's."""
        names = (name for name, listed in self.listed.items() if listed[-1].command == self._job[0])
        gone = {name for name in names if not os.path.lexists(self.path / name)}
        for log in logs_in(self.path) if gone else ():
            if log.suffix == ".json":
                content = json.loads(log.read_bytes())
                write_bytes(log, json.dumps(without_names(content, gone) or {"files": {}}).encode())
                continue
            lines = [(command, line) for command, _, line in read_log(log)]
            kept = [without_names(line, gone) if command == self._job[0] else line for command, line in lines]
            if kept != [line for _, line in lines]:
                write_bytes(log, "".join(f"{json.dumps(line)}\n" for line in kept if line).encode(), durable=True)


def without_names(line: LogLine, names: Collection[str]) -> LogLine | None:
    """None if the line was only about these files."""
    kept = dict(line)
    for key, value in line.items():
        if isinstance(value, dict):
            kept[key] = {name: fact for name, fact in value.items() if name not in names}
        elif isinstance(value, list):
            kept[key] = [name for name in value if not isinstance(name, str) or name not in names]
    is_emptied = any(line.get(key) and not kept[key] for key in ("files", "pictures"))
    return None if is_emptied else kept


@contextmanager
def result_folder(path: Path, command: str, names: Iterable[str] = ()) -> Iterator[OwnFiles]:
    """Holds a folder that `command` writes anew each time. `names` must be free before the work starts."""
    if is_output_folder(path):
        raise UsageError(f"{path} holds the masks and the table of `predict` or `review`; choose another output folder")
    with locked(path):
        files = OwnFiles(path, command)
        files.check_free(*names)
        yield files
