"""lesions.csv, with any columns that a user added to it."""

import csv
import io
import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from ..errors import DermsegError
from ..imaging.measures import COSTLY, QUICK
from ..storage.checksums import checksum, checksum_of
from ..storage.csv_files import as_cell, column_name, read_cells
from .entries import Case, Entry, Record, Row, as_typed
from .own_files import RECORD, logs_in
from .photo_identity import stamp

FIRST = ("image", "status", "confidence", *QUICK)
FILES = ("mask", "model", "error")
DECIDED = ("reason", "decision", "reviewer", "decided_at", "lesion")
LAST = ("mm_per_pixel", "scale_source", "review_seconds", "review_clicks")
OUTLINE_FROM = "outline_from"  # only in a folder that started from other masks
PLACE = ("area", "box_x", "box_y", "box_width", "box_height")
EARLIER_PHOTO = " (earlier photo)"


def columns(costly: bool) -> list[str]:
    return [*FIRST, *(COSTLY if costly else ()), *FILES, *DECIDED, *LAST]


def line(cells: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def lesion_number(cell: str) -> int | str:
    with suppress(ValueError, OverflowError):
        return int(float(cell.replace(",", ".") or 1))  # pandas and spreadsheets may write 1 as 1.0
    return cell


class UsersRow(NamedTuple):
    ours: dict[str, str]
    cells: list[str]  # in the user's own columns
    case: Case | None
    replacements: int  # those of the case when the row was written


class LesionTable:
    """Writes the table. The cells of added columns are passed on exactly as they were typed. Safe for threads."""

    def __init__(self, record: Record, name: str) -> None:
        self._record, self._files, self.path = record, record.files, record.path / name
        self._added_key = f"columns added to {name}"
        self.remarks: list[str] = []
        self.statuses: dict[Case, str] = {}  # as last written
        # Each photo's lines are remembered, so that writing the table after one decision takes milliseconds.
        self._lines: dict[Case, tuple[object, list[tuple[int, str]]]] = {}
        self._lock = threading.Lock()
        if name not in self._files.listed:
            if not logs_in(record.path) and self.path.is_file() and b"decided_at" in self.path.read_bytes():
                raise DermsegError(
                    f"{record.path} has a table of dermseg's but no record, which holds the decisions. If this is a "
                    f"copy of an output folder, copy {RECORD}/ too. Otherwise choose another output folder"
                )
            self._files.check_free(name)
        self._read()

    def _read(self) -> None:
        self._stamp = stamp(str(self.path))
        header, rows = read_cells(self.path, ["image", "mask"]) if self.path.exists() else ([], [])
        header += [""] * (max(map(len, rows), default=0) - len(header))
        names = [column_name(cell) for cell in header]
        # A lone `reviewer` or `diameter` is the user's: we write those only with the rest of their group.
        groups = [group for group in (COSTLY, DECIDED, LAST) if 2 * len(set(group) & set(names)) > len(group)]
        places = {name: names.index(name) for name in chain(FIRST, FILES, *groups, [OUTLINE_FROM]) if name in names}
        added = [at for at in range(len(header)) if at not in places.values()]
        self._added = [f"{header[at]} (yours)" if names[at] in columns(True) else header[at] for at in added]
        if lost := [name for name in self._record.settings.get(self._added_key, ()) if name not in self._added]:
            self.remarks.append(
                f"{self.path.name} no longer has your columns {', '.join(lost)}. If another table was copied over it, "
                f"you find yours in {self.path.parent / RECORD / 'edited'}"
            )
        telling = [*added, *(places[name] for name in ("error", "decision", "decided_at") if name in places)]
        rows = [
            row for row in (row + [""] * (len(header) - len(row)) for row in rows) if any(row[at] for at in telling)
        ]
        # The table may be older than a renaming, so each name that a photo or its mask ever had counts.
        by_name: defaultdict[str, list[tuple[Case, Entry]]] = defaultdict(list)
        for case in self._record.cases if rows else ():
            for one in case.history:
                for name in filter(None, (one.mask, case.name if one is case.entry else one.origin.name)):
                    by_name[as_typed(name)].append((case, one))
        self.rows: list[UsersRow] = []
        for row in rows:
            ours = {name: row[places[name]].strip() if name in places else "" for name in (*FIRST, *FILES, *DECIDED)}
            named = by_name[as_typed(ours["mask"])] or by_name[as_typed(ours["image"])]
            self.rows.append(UsersRow(ours, [row[at] for at in added], *self._owner(ours, named)))
        if not self._files.is_free(self.path.name):
            copy = self._files.keep_edited(self.path.name)
            if typed := {row.case.name: None for row in self.rows if row.case and is_typed(row.ours, row.case)}:
                self.remarks.append(
                    f"The decision typed into {self.path.name} was not taken for {len(typed)} photos, such as "
                    f"{next(iter(typed))}. Decide in `dermseg review` or with dermseg.Study. A copy is in {copy}"
                )

    def _owner(self, ours: Mapping[str, str], named: Sequence[tuple[Case, Entry]]) -> tuple[Case | None, int]:
        """Of the pictures that have had a row's name, the one that its measures and decision were written for."""

        def fit(candidate: tuple[Case, Entry]) -> tuple[bool, ...]:
            case, one = candidate
            place = [lesion_number(ours[name] or "0") for name in PLACE]
            last_written = self._record.settings.get(self.path.name, {}).get(case.key, first_label(case))
            return (
                any(row["area"] and [row[name] for name in PLACE] == place for row in json.loads(one.rows)),
                bool(one.decision) and (one.decision, one.decided_at) == (ours["decision"], ours["decided_at"]),
                last_written == [one.origin.name, one.replacements],
                one is case.entry,
            )

        if not named:
            return None, 0
        case, entry = max(named, key=fit) if len({(case, one.replacements) for case, one in named}) > 1 else named[0]
        return case, entry.replacements

    def _with_users_cells(self, lines: Mapping[tuple[Case, int | str], str], names: Sequence[str]) -> Iterator[str]:
        """A row of the user's that fits none of ours stays as a row of its own."""
        by_name = {as_typed(case.name): case for case, _ in lines} if self._added else {}
        found, strays = {}, []
        for ours, cells, case, replacements in (row for row in self.rows if any(row.cells)):
            kept: Row = {name: ours[name] for name in ("image", "mask", "lesion", "error")}
            if case and case.entry and case.entry.replacements != replacements:
                cause = "another photo has taken this name; if it shows the same lesion, move these cells to its row"
                kept |= {"image": as_cell(case.name + EARLIER_PHOTO), "mask": "", "error": cause}
            elif case := case or by_name.get(as_typed(ours["image"])):
                if (place := (case, lesion_number(ours["lesion"]))) in lines and place not in found:
                    found[place] = cells
                    continue
                kept |= {"image": as_cell(case.name), "mask": as_cell(case.entry and case.entry.mask), "error": ""}
            kept["status"] = kept["error"] and "error"
            strays.append(line([*map(kept.get, names), *cells]))
        blank = "," * len(self._added)
        yield from (text + (line(["", *found[place]]) if place in found else blank) for place, text in lines.items())
        yield from strays

    def _encode(self, cases: Sequence[Case], costly: bool) -> bytes:
        names = columns(costly or any(case.entry and "measure" in case.entry.extras for case in cases))
        names += [OUTLINE_FROM] if any(case.from_others for case in cases) else []
        usual = self._record.usual_scale()
        lines: dict[tuple[Case, int | str], str] = {}
        for case in cases:
            shown = case.heads, case.file, case.error, case.name, len(names), case.entry and case.entry.scale and usual
            if case not in self._lines or self._lines[case][0] != shown:
                rows = case.rows(usual)
                self.statuses[case] = rows[0]["status"]
                self._lines[case] = shown, [(row["lesion"], line(map(as_cell, map(row.get, names)))) for row in rows]
            for number, text in self._lines[case][1]:
                lines[case, number] = text
        text = "\r\n".join([line([*names, *self._added]), *self._with_users_cells(lines, names), ""])
        # Without a byte order mark, Excel takes UTF-8 for the computer's own code page.
        return text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace")

    def write(self, costly: bool) -> None:
        with self._lock:
            try:
                if stamp(str(self.path)) != self._stamp:
                    self._read()
                cases = self._record.listed()
                # This says which picture each row is about, in case another takes its name before the next write.
                now = ((case, [case.entry.origin.name, case.entry.replacements]) for case in cases if case.entry)
                labels = {case.key: label for case, label in now if label != first_label(case)}
                content = self._encode(cases, costly)
                if checksum(self.path) != checksum_of(content):
                    self._files.note({"files": {self.path.name: checksum_of(content)}})
                    self._files.put(self.path.name, content, durable=True)
            except PermissionError:
                raise DermsegError(
                    f"{self.path} cannot be written. If it is open in Excel or another program, close it there and "
                    "run the command again. All masks and decisions are saved"
                ) from None
            self._record.set(**{self.path.name: labels, self._added_key: dict.fromkeys(filter(None, self._added))})
            self._stamp = stamp(str(self.path))


def first_label(case: Case) -> list[str | int]:
    return [case.history[0].origin.name, 0]


def is_typed(ours: Mapping[str, str], case: Case) -> bool:
    """Whether a row's decision is none that dermseg ever wrote for this photo."""
    written = [("", ""), *((one.decision, one.decided_at) for one in case.history)]
    written += [("corrected", "")] if case.file == "edited" else []
    return (ours["decision"], ours["decided_at"]) not in written
