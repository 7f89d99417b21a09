"""One pass over some photos into an output folder, taking up what an earlier pass finished."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..datasets.listing import fold
from ..errors import DermsegError, UsageError
from ..inference.lesion import Lesion
from ..parts import parse_part
from ..storage.journal import Entry, Journal, read_entries
from ..storage.models import SHIPPED, version
from ..storage.tables import table_bytes
from .inputs import Input, content_id, find_inputs, place_id, stamp, unique_stems
from .outputs import Extras, Row, columns, files_of, row_of


class Task(NamedTuple):
    path: str
    name: str
    stem: str
    stamp: str


def model_label(path: Path) -> str:
    """Names a model in the table, and tells it from every other set of weights."""
    shipped = {stem: name for name, stem in SHIPPED.items()} if path.parent.name == "models" else {}
    name = shipped.get(path.stem) or (path.resolve().parent.name if path.stem == "model" else path.stem)
    return f"{name} {zlib.crc32(path.read_bytes()):08x}"


class Job:
    """Give each of `todo` to `save` or `fail`, from any thread; then call `finish`."""

    def __init__(
        self, given: Sequence[Path], folder: Path, model: str, extras: Extras, shard: str | None = None
    ) -> None:
        number, shards = parse_part(shard or "1/1", "shard")
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder}: not a folder")
        inputs, self.skipped_masks = find_inputs(given)
        self.suffix = f"-{number}-of-{shards}" if shard else ""
        self.journal, self.model, self.extras = Journal(folder, self.suffix), model, extras
        self.table = f"lesions{self.suffix}.csv"
        self.journal.check_free(self.table)
        self._key = f"{model} {version()} {extras.mm_per_pixel}"
        self._earlier = self._read_earlier()
        self._rows: dict[str, str] = {}  # by stem; as JSON, which takes a fifth of a dictionary's memory

        # Every shard names all the photos, so that they agree on the names.
        stems = self._name(inputs)
        pairs = list(zip(inputs, stems, strict=True))[number - 1 :: shards]
        self.tasks = [Task(*photo, stem, stamp(photo.path)) for photo, stem in pairs]
        self.todo = [task for task in self.tasks if not self._take_up(task)]

    def _read_earlier(self) -> dict[str, list[Entry]]:
        earlier = defaultdict(list)
        for path in self.journal.all_paths:
            for entry in read_entries(path):
                if "stem" in entry:
                    earlier[fold(entry["stem"])].append({**entry, "row": json.dumps(entry["row"])})
        return dict(earlier)

    def _name(self, inputs: list[Input]) -> list[str]:
        """A photo keeps the name that it had here before, and never gets one that another photo had."""
        owners = {entries[-1]["place"]: entries[-1]["stem"] for entries in self._earlier.values()}
        kept = [owners.get(place_id(photo.path)) if owners else None for photo in inputs]
        in_use = {fold(stem) for stem in kept if stem}

        def is_taken(stem: str, path: str) -> bool:
            entries = self._earlier.get(fold(stem))
            return fold(stem) in in_use or bool(entries and entries[-1]["content"] != content_id(path))

        fresh = unique_stems([photo.path for photo in inputs], is_taken)
        return [old if old and Path(old).name == old else new for old, new in zip(kept, fresh, strict=True)]

    def _take_up(self, task: Task) -> bool:
        for entry in self._earlier.get(fold(task.stem), [])[-1:]:
            same = entry["key"] == f"{self._key} {task.stamp}" and set(self.extras.names()) <= set(entry["extras"])
            if same and self.journal.is_intact(entry):
                self._rows[task.stem] = json.dumps({**json.loads(entry["row"]), "image": task.name})
        return task.stem in self._rows

    def _remove_outdated(self, task: Task, key: str | None, kept: Sequence[str] = ()) -> None:
        """What another model or an earlier state of the photo left must not stand beside the new result."""
        entries = self._earlier.get(fold(task.stem), [])
        current = {name for entry in entries if entry["key"] == key for name in entry["files"]}
        stale = entries and entries[-1]["key"] != key
        self.journal.remove(
            {name for entry in entries for name in entry["files"] if stale or name not in current} - {*kept}
        )

    def save(self, task: Task, lesion: Lesion) -> None:
        files = files_of(lesion, Path(task.path), task.stem, self.extras)
        row = {"image": task.name, **row_of(lesion, self.extras), "mask": next(iter(files)), "model": self.model}
        key = f"{self._key} {task.stamp}"
        origin = {"place": place_id(task.path), "content": content_id(task.path)}
        self.journal.write(files, stem=task.stem, key=key, extras=self.extras.names(), row=row, **origin)
        self._remove_outdated(task, key, list(files))
        self._rows[task.stem] = json.dumps(row)

    def fail(self, task: Task, error: DermsegError) -> None:
        self._remove_outdated(task, None)
        # The table may be passed on, so it names no folder above the photos or the masks.
        cause = str(error).replace(f"{Path(task.path)}: ", "").replace(f"{self.journal.folder}/", "")
        self._rows[task.stem] = json.dumps({"image": task.name, "status": "error", "model": self.model, "error": cause})

    def rows(self) -> Iterator[tuple[Task, Row]]:
        return ((task, json.loads(self._rows[task.stem])) for task in self.tasks)

    def finish(self) -> Counter[str]:
        """Writes the table, with the rows of earlier photos whose masks are here. Counts this job's statuses."""
        ours = {fold(task.stem) for task in self.tasks}
        others = [entries[-1] for stem, entries in self._earlier.items() if stem not in ours and not self.suffix]
        lines = [entry["row"] for entry in others if self.journal.is_intact(entry)]
        lines += [self._rows[task.stem] for task in self.tasks]
        costly = self.extras.measure or any('"diameter":' in line for line in lines)
        self.journal.write({self.table: table_bytes(columns(costly), map(json.loads, lines))})
        return Counter(row["status"] for _, row in self.rows())

    def summary(self, statuses: Counter[str]) -> str:
        counts = ", ".join(f"{statuses[status]} {status}" for status in ("ok", "review", "no lesion", "error"))
        notes = [f"{len(self.tasks) - len(self.todo)} were done before"] * (len(self.todo) < len(self.tasks))
        notes += [f"{self.skipped_masks} masks among the photos were passed over"] * bool(self.skipped_masks)
        return "; ".join([f"{len(self.tasks)} photos: {counts}", *notes]) + f". See {self.journal.folder / self.table}"
