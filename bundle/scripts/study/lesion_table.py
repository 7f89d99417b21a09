"""lesions.csv: the rows of each photo, with any columns that a user added."""

import csv
import io
import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import DermsegError
from ..imaging.measures import COSTLY, QUICK
from ..storage.checksums import checksum, checksum_of
from ..storage.csv_files import as_cell, column_name, read_cells
from ..wording import counted
from .added_cells import (
    EARLIER_PHOTO,
    LesionNumber,
    RowKey,
    RowOwners,
    TableBasis,
    UsersRow,
    cell_text,
    edited_cells,
    first_label,
    label_of,
    lesion_number,
    store_cells,
    unknown_cells,
)
from .case import Case
from .facts import Row
from .history import History
from .own_files import RECORD, logs_in
from .photo_identity import stamp
from .record import Record, name_in_table

FIRST = ("image", "status", "confidence", *QUICK)
FILES = ("mask", "model", "error")
DECIDED = ("reason", "decision", "reviewer", "decided_at", "lesion")
LAST = ("mm_per_pixel", "scale_source", "review_seconds", "review_clicks")
OPTIONAL = ("outline_from", "scale_by")  # only where some photo has a value
TOOK_ITS_NAME = "another photo has taken this name; if it shows the same lesion, move these cells to its row"


def columns(costly: bool) -> list[str]:
    """`costly` adds the measures of shape and colour."""
    return [*FIRST, *(COSTLY if costly else ()), *FILES, *DECIDED, *LAST]


def csv_line(cells: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def sort_headings(header: Sequence[str]) -> tuple[dict[str, int], dict[str, int]]:
    """The place of each of our columns, and of each of the user's."""
    names = [column_name(cell) for cell in header]
    # A lone `reviewer` or `diameter` is the user's: we write those only with the rest of their group.
    groups = [group for group in (COSTLY, DECIDED, LAST) if 2 * len(set(group) & set(names)) > len(group)]
    ours = {
        name: header.index(name) if name in header else names.index(name)
        for name in chain(FIRST, FILES, *groups, OPTIONAL)
        if name in names
    }
    reserved = {*columns(costly=True), *OPTIONAL}
    users: dict[str, int] = {}
    for place, heading in enumerate(header):
        if place not in ours.values():
            key = f"{heading} (yours)" if names[place] in reserved else heading
            while key in users:  # Spaces tell equal or empty headings apart. They are not written.
                key += " "
            users[key] = place
    return ours, users


class PhotoLines(NamedTuple):
    """A photo's part of the table, as text."""

    state: object  # The lines hold for as long as this is the same.
    lesions: list[tuple[LesionNumber, str, Mapping[str, str]]]  # the number, our cells, and the user's
    orphans: list[str]  # the user's rows for lesions that are gone


class LesionTable:
    """Safe for threads. The cells of added columns are passed on exactly as they were typed."""

    def __init__(self, record: Record, name: str) -> None:
        self._record, self._files, self.path = record, record.files, record.path / name
        self._basis_path = record.path / RECORD / f"basis-of-{name}.json"
        self.statuses: dict[Case, str] = {}  # as last written
        self._edited_copy: Path | None = None
        self._edited_rows: dict[RowKey, UsersRow] = {}
        # Each photo's lines are remembered, so that writing the table after one decision takes milliseconds.
        self._lines: dict[Case, PhotoLines] = {}
        self._lock = threading.Lock()
        if not any(written.command in ("", "study") for written in self._files.listed.get(name, ())):
            if not logs_in(record.path) and self.path.is_file() and b"decided_at" in self.path.read_bytes():
                raise DermsegError(
                    f"{record.path} has a table of dermseg's but no record, which holds the decisions. If this is a "
                    f"copy of an output folder, copy {RECORD}/ too. Otherwise choose another output folder"
                )
            self._files.check_free(name)
        histories = [history for case in record.cases for history in case.cells().items()]
        self._columns: list[str] = []  # the user's
        self._cell_steps = {entry.step.id for _, history in histories for entry in history.entries}
        self._read()

    @property
    def notes(self) -> list[str]:
        return [*self._notes_on_our_columns(), *self._notes_on_conflicts()]

    def _notes_on_our_columns(self) -> Iterator[str]:
        checks = {
            "decision": (has_typed_decision, "Decide in `dermseg review` or with dermseg.Study"),
            "scale": (has_typed_scale, "Give it with --mm-per-pixel, which also takes a table"),
        }
        for what, (was_typed, advice) in checks.items():
            names = [key.case.name for key, row in self._edited_rows.items() if was_typed(row.ours, key.case)]
            if names:
                yield (
                    f"The {what} typed into {self.path.name} was not taken for {counted(len(set(names)), 'photo')}, "
                    f"such as {names[0]}. {advice}. A copy is in {self._edited_copy}"
                )

    def _notes_on_conflicts(self) -> Iterator[str]:
        conflicts = [
            f"{column} of {case.name}"
            for case, column, history in self._stored_cells()
            if len({entry.value for entry in history.current}) > 1
        ]
        if conflicts:
            yield (
                f"{counted(len(conflicts), 'cell is', 'cells are')} in conflict between copies of the folder, such as "
                f"{conflicts[0]}. The table shows both values; type the right one"
            )

    def _stored_cells(self) -> Iterator[tuple[Case, str, History[str]]]:
        """Each with its photo and its column."""
        if not self._cell_steps:
            return
        for case in self._record.cases:
            for (_, _, column), history in case.cells().items():
                yield case, column, history

    def errors(self) -> Iterator[tuple[str, Case | None, str]]:
        """The name, the case and the error of each row that has one."""
        rows = [row.ours for row in self._users_rows()[1] if row.ours["error"]] if self.path.exists() else []
        owners = RowOwners(self._record.cases if rows else (), self._basis.labels)
        for ours in rows:
            if not ours["image"].endswith(EARLIER_PHOTO):
                key = owners.of(ours, {})
                yield ours["image"], key.case if key else None, ours["error"]

    def cells_of_ours(self, row: Row) -> Row:
        return {name: row[name] for name in (*columns(costly=True), *OPTIONAL) if name in row}

    def _read(self) -> None:
        self._take_in_edits()
        # The table may have come from a copy of the folder that lacks some of the user's columns.
        filled = {column for _, column, history in self._stored_cells() if cell_text(history)}
        self._columns = [*self._columns, *sorted(filled.difference(self._columns))]

    def _take_in_edits(self) -> None:
        self._stamp = stamp(str(self.path))
        basis = TableBasis.read(self._basis_path)
        self._basis = basis or TableBasis()
        self._columns = list(self._basis.columns)
        self._owned: dict[RowKey, UsersRow] = {}
        self._strays: list[UsersRow] = []  # They fit no photo, and are passed on from table to table.
        on_disk = checksum(self.path)
        is_as_written = on_disk == self._basis.checksum
        if on_disk is None or (is_as_written and not self._columns):
            return
        self._columns, rows = self._users_rows()
        self._sort_rows(rows)
        if is_as_written:
            return
        if not self._files.is_free(self.path.name):
            self._edited_copy = self._files.keep_edited(self.path.name)
            self._edited_rows = dict(self._owned)
        if basis and on_disk not in self._record.older_tables:
            edits = edited_cells(self._owned, basis)
        else:
            edits = unknown_cells(self._owned)
        if edits:
            step_id = store_cells(self._record, edits)
            self._cell_steps.add(step_id)
            # The user may edit the table again before it is next written.
            steps = [*self._basis.steps, step_id]
            self._set_basis(TableBasis(self._columns, steps, self._basis.labels, on_disk))

    def _users_rows(self) -> tuple[list[str], list[UsersRow]]:
        header, lines = read_cells(self.path, ["image", "mask"], repeats=True)
        header += [""] * (max(map(len, lines), default=0) - len(header))
        our_places, users_places = sort_headings(header)
        has_users_columns = bool(users_places or self._basis.columns)
        telling = [our_places[name] for name in ("error", "decision", "mm_per_pixel") if name in our_places]
        rows = []
        for line in lines:
            line.extend([""] * (len(header) - len(line)))
            if has_users_columns or any(line[place] for place in telling):
                ours = dict.fromkeys((*FIRST, *FILES, *DECIDED, *LAST), "")
                ours |= {name: line[place].strip() for name, place in our_places.items()}
                rows.append(UsersRow(ours, {heading: line[place] for heading, place in users_places.items()}))
        return list(users_places), rows

    def _sort_rows(self, rows: Sequence[UsersRow]) -> dict[RowKey, UsersRow]:
        """Adds each row to the owned ones or to the strays. Returns those that found their owner."""
        owners = RowOwners(self._record.cases if rows else (), self._basis.labels)
        found: dict[RowKey, UsersRow] = {}
        for row in rows:
            key = owners.of(row.ours, found)
            if key and key not in found and key not in self._owned:
                found[key] = row
            else:
                self._strays.append(row)
        self._owned |= found
        return found

    def _adopt_strays(self) -> None:
        """A row that a user wrote for a photo before its first mask becomes that photo's."""
        strays, self._strays = [row for row in self._strays if any(row.cells.values())], []
        edits = unknown_cells(self._sort_rows(strays))
        if edits:
            self._cell_steps.add(store_cells(self._record, edits))

    def _set_basis(self, basis: TableBasis) -> None:
        if basis != self._basis or not self._basis_path.exists():
            basis.write(self._basis_path)
            self._basis = basis

    def _photo_lines(self, case: Case, names: Sequence[str], usual_scale: float | None) -> PhotoLines:
        scale_to_compare = usual_scale if case.scale else None
        state = case.facts, case.mask_state, case.error, case.name, names, self._columns, scale_to_compare
        if case in self._lines and self._lines[case].state == state:
            return self._lines[case]
        rows = case.rows(usual_scale)
        self.statuses[case] = rows[0]["status"]
        typed: dict[tuple[str, LesionNumber], dict[str, str]] = {}
        for (picture, lesion, column), history in sorted(case.cells().items(), key=str) if self._columns else ():
            typed.setdefault((picture, lesion), {})[column] = cell_text(history)
        lesions: list[tuple[LesionNumber, str, Mapping[str, str]]] = []
        for row in rows:
            text = csv_line([as_cell(row[name]) if name in row else None for name in names])
            lesions.append((row["lesion"], text, typed.pop((case.picture, row["lesion"]), {})))
        orphans = []
        for (picture, lesion), cells in typed.items():
            ours = {"image": as_cell(case.name), "mask": as_cell(case.mask_name), "lesion": lesion, "error": ""}
            if picture != case.picture:
                ours |= {"image": as_cell(case.name + EARLIER_PHOTO), "mask": "", "error": TOOK_ITS_NAME}
            if any(cells.values()):
                orphans.append(self._users_line(ours, cells, names))
        self._lines[case] = PhotoLines(state, lesions, orphans)
        return self._lines[case]

    def _users_line(self, ours: Mapping[str, Any], cells: Mapping[str, str], names: Sequence[str]) -> str:
        kept = {name: ours[name] for name in ("image", "mask", "lesion", "error")}
        kept["status"] = "error" if kept["error"] else ""
        return csv_line([*map(kept.get, names), *map(cells.get, self._columns)])

    def _encode(self, cases: Sequence[Case]) -> bytes:
        names = columns(costly=any("measure" in (*case.extras, *case.request.extras) for case in cases))
        names += ["outline_from"] if any(case.from_others for case in cases) else []
        names += ["scale_by"] if any(case.scale_by for case in cases) else []
        usual_scale = self._record.usual_scale()
        # A photo that failed before its first mask is not in the record, so its cells are still strays.
        strays = {
            (name_in_table(row.ours["image"]), lesion_number(row.ours["lesion"]), at): row
            for at, row in enumerate(self._strays)
        }
        first_stray = {key[:2]: key for key in reversed(strays)}
        lines = [csv_line([*names, *(column.rstrip(" ") for column in self._columns)])]
        orphans = []
        for case in cases:
            own = self._photo_lines(case, names, usual_scale)
            orphans += own.orphans
            for number, text, cells in own.lesions:
                stray = None if case.outline else first_stray.get((name_in_table(case.name), number))
                users = strays.pop(stray).cells if stray else cells
                lines.append(text + csv_line(["", *map(users.get, self._columns)]) if self._columns else text)
        orphans += [self._users_line(row.ours, row.cells, names) for row in strays.values()]
        text = "\r\n".join([*lines, *orphans, ""])
        # Without a byte order mark, Excel takes UTF-8 for the computer's own code page.
        return text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace")

    def write(self) -> None:
        with self._lock:
            try:
                if stamp(str(self.path)) != self._stamp:
                    self._read()
                self._adopt_strays()
                cases = self._record.listed()
                # These say which picture each row is about, in case another takes its name before the next write.
                labels = {
                    case.key: label_of(case) for case in cases if case.photo and label_of(case) != first_label(case)
                }
                content = self._encode(cases)
                value = checksum_of(content)
                if all(written.checksum != value for written in self._files.listed.get(self.path.name, ())):
                    self._files.note({"files": {self.path.name: value}, "has_cells": True})
                if checksum(self.path) != value:
                    self._files.put(self.path.name, content, durable=True)
            except PermissionError:
                raise DermsegError(
                    f"{self.path} cannot be written. If it is open in Excel or another program, close it there and "
                    "run the command again. All masks and decisions are saved"
                ) from None
            self._set_basis(TableBasis(self._columns, sorted(self._cell_steps), labels, value))
            self._stamp = stamp(str(self.path))


def has_typed_decision(ours: Mapping[str, str], case: Case) -> bool:
    """Whether a row's decision is none that dermseg ever wrote for this photo."""
    written = {"", *(entry.value.word for entry in case.history("verdict").entries)}
    return ours["decision"] not in written and not (ours["decision"] == "corrected" and case.mask_state == "edited")


def has_typed_scale(ours: Mapping[str, str], case: Case) -> bool:
    """Whether a row's scale is none that the photo has ever had. The table and spreadsheets round it."""
    if not ours["mm_per_pixel"]:
        return False
    try:
        typed = float(ours["mm_per_pixel"].replace(",", "."))
    except ValueError:
        return True
    histories = [history for fact, history in case.facts.items() if fact.startswith("scale ")]
    known = [entry.value.mm_per_pixel for history in histories for entry in history.entries if entry.value]
    return not any(math.isclose(typed, size, rel_tol=1e-3, abs_tol=1e-6) for size in known)
