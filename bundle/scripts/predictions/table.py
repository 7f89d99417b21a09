"""lesions.csv, with any columns that a user added to it."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..imaging.measures import COSTLY, QUICK
from ..inference.lesion import EMPTY_MASK
from ..storage.ledger import State
from ..storage.tables import as_cell, column_name, read_cells
from .outputs import Row

FIRST = ("image", "status", "confidence", *QUICK)
FILES = ("mask", "model", "error")
LAST = ("reason", "decision", "reviewer", "decided_at", "lesion")
NO_LESION = {"status": "no lesion", "reason": EMPTY_MASK}


def columns(costly: bool) -> list[str]:
    return [*FIRST, *(COSTLY if costly else ()), *FILES, *LAST]


class Listing(NamedTuple):
    """What the table says of one photo."""

    name: str
    state: State | None
    error: str = ""

    def rows(self) -> list[Row]:
        failure = {"status": "error", "error": self.error, "reason": self.error} if self.error else {}
        if self.state is None:
            return [{"image": self.name, **failure, "lesion": 1}]
        record = self.state.record
        rows = json.loads(record.rows)
        decided = {"decision": record.decision, "reviewer": record.reviewer, "decided_at": record.decided_at}
        if self.state.edited:
            rows = [{"status": "review", "reason": "the mask was edited; predict this photo again to measure it"}]
            decided = {"decision": "corrected"}
        elif record.decision == "unusable":
            rows = [{"status": "review", "reason": "the photo was marked unusable"}]
        elif record.decision == "accepted":  # A person has answered the model's doubts.
            rows = [row | {"status": "ok", "reason": ""} if row["area"] else row | NO_LESION for row in rows]
        shared = {"image": self.name, "mask": record.mask, "model": record.method.model, **decided, **failure}
        return [{**row, **shared, "lesion": number} for number, row in enumerate(rows, 1)]


def line(cells: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


class Key(NamedTuple):
    """Says whose row this is, as the cells spell it."""

    image: str
    mask: str
    lesion: str


class AddedColumns:
    """The columns of a table on disk that are not ours. Their cells are passed on exactly as the user wrote them."""

    def __init__(self, table: Path) -> None:
        header, rows = read_cells(table, ["image", "mask"]) if table.exists() else ([], [])
        header += [""] * (max(map(len, rows), default=0) - len(header))
        names = [column_name(cell) for cell in header]
        # A lone `reviewer` or `diameter` is the user's: we write those only with the rest of their group.
        groups = [group for group in (COSTLY, LAST) if 2 * len(set(group) & set(names)) > len(group)]
        ours = {name: names.index(name) for group in (FIRST, FILES, *groups) for name in group if name in names}
        added = [at for at in range(len(header)) if at not in ours.values()]
        self.header = [f"{header[at]} (yours)" if names[at] in columns(True) else header[at] for at in added]
        self._rows: list[tuple[Key, list[str]]] = []
        for row in rows if added else ():
            cells = [*row, *[""] * len(header)]
            image, mask, lesion = (cells[ours[name]].strip() if name in ours else "" for name in Key._fields)
            if any(cells[at] for at in added):
                self._rows.append((Key(image, mask, lesion or "1"), [cells[at] for at in added]))

    def extend(self, lines: Sequence[tuple[Key, str]], names: Sequence[str]) -> Iterator[str]:
        """Each of our lines with the user's cells. A row of theirs that fits none of ours stays as a row of its own."""
        if not self.header:
            yield from (text for _, text in lines)
            return
        places = {(key.mask, key.lesion): at for at, (key, _) in enumerate(lines) if key.mask}
        places_by_name = {(key.image, key.lesion): at for at, (key, _) in enumerate(lines)}
        found: dict[int, list[str]] = {}
        strays = []
        for key, cells in self._rows:
            at = places.get((key.mask, key.lesion), places_by_name.get((key.image, key.lesion)))
            if at is None or at in found:
                strays.append(line([*(key._asdict().get(name) for name in names), *cells]))
            else:
                found[at] = cells
        for at, (_, text) in enumerate(lines):
            yield text + line(["", *(found.get(at) or [""] * len(self.header))])
        yield from strays


class TableText:
    """Remembers each photo's lines, so that writing the table after one decision takes milliseconds."""

    def __init__(self) -> None:
        self._costly = False
        self._lines: dict[str, tuple[Listing, list[tuple[Key, str]]]] = {}

    def encode(self, listings: dict[str, Listing], added: AddedColumns, costly: bool) -> bytes:
        if costly != self._costly:
            self._costly, self._lines = costly, {}
        names, lines = columns(costly), []
        for stem, listing in listings.items():
            if stem not in self._lines or self._lines[stem][0] is not listing:
                self._lines[stem] = listing, [encode_row(row, names) for row in listing.rows()]
            lines += self._lines[stem][1]
        text = "\r\n".join([line([*names, *added.header]), *added.extend(lines, names), ""])
        return text.encode(errors="backslashreplace")


def encode_row(row: Row, names: Sequence[str]) -> tuple[Key, str]:
    key = Key(*(str(as_cell(row.get(name) or "")).strip() for name in Key._fields))
    return key, line(as_cell(row.get(name)) for name in names)
