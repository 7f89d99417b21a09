"""Takes the cells that a user typed into lesions.csv into the record, where each is a fact of its own.

A cell was edited if it differs from the table that the user started from. That table is not always the newest: it may
have come with another copy of the folder. So a small file says what the table was written from. It is replaced whenever
the table is, by dermseg or by a copy.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..storage.safe_writes import write_bytes
from .case import Case, mask_name_of
from .facts import cell_fact
from .history import History, Step
from .lesion_numbers import PLACE
from .own_files import time_text
from .record import Record, name_in_table, new_id, shows_verdict

EARLIER_PHOTO = " (earlier photo)"
LesionNumber = int | str  # A user can type anything into that column.
# For each photo and cell: the new text, and the steps whose text the user saw there and replaced.
Edits = dict[Case, dict[str, tuple[str, list[str]]]]


class TableBasis(NamedTuple):
    """What a table was written from."""

    columns: Sequence[str] = ()  # the user's
    steps: Sequence[str] = ()  # the ids of the steps that changed cells
    labels: Mapping[str, Sequence[str]] = {}  # by photo's key: its name and picture, unless those are its first
    checksum: int | None = None  # of the table

    @classmethod
    def read(cls, path: Path) -> "TableBasis | None":
        with suppress(FileNotFoundError, TypeError, ValueError):
            return cls(**json.loads(path.read_bytes()))
        return None

    def write(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        write_bytes(path, json.dumps(self._asdict()).encode())


class RowKey(NamedTuple):
    case: Case
    picture: str
    lesion: LesionNumber


class UsersRow(NamedTuple):
    ours: dict[str, str]
    cells: dict[str, str]  # by the user's own headings


def lesion_number(cell: str) -> LesionNumber:
    with suppress(ValueError, OverflowError):
        return int(float(cell.replace(",", ".") or 1))  # pandas and spreadsheets may write 1 as 1.0
    return cell


def cell_text(history: History[str]) -> str:
    """If two people typed different values, the cell shows both, until someone types another."""
    values = sorted({entry.value for entry in history.current})
    if len(values) < 2:
        return "".join(values)
    return f"conflict: {' | '.join(value or '(empty)' for value in values)}"


def label_of(case: Case) -> list[str]:
    return [case.origin.name, case.picture]


def first_label(case: Case) -> list[str]:
    first = case.history("photo").entries[0].value
    return [first.origin.name, first.picture]


class RowOwners:
    """Finds the picture that a row is about. The table may be older than a renaming, so every earlier name counts."""

    def __init__(self, cases: Iterable[Case], labels: Mapping[str, Sequence[str]]) -> None:
        self._labels = labels
        self._by_name: defaultdict[str, list[tuple[Case, str, str]]] = defaultdict(list)
        for case in cases:
            if not case.outline:
                continue
            photos = [entry.value for entry in case.history("photo").entries]
            known = {(photo.origin.name, photo.stem, photo.picture) for photo in photos}
            for name, stem, picture in sorted(known | {(case.name, case.stem, case.picture)}):
                for cell in (name, mask_name_of(stem, case.outline)):
                    self._by_name[name_in_table(cell)].append((case, picture, name))

    def of(self, ours: Mapping[str, str], taken: Mapping[RowKey, object]) -> RowKey | None:
        lesion = lesion_number(ours["lesion"])
        if ours["image"].endswith(EARLIER_PHOTO):
            named = self._by_name.get(name_in_table(ours["image"].removesuffix(EARLIER_PHOTO)))
            earlier = (
                RowKey(case, picture, lesion)
                for case in dict.fromkeys(case for case, _, _ in named or ())
                for picture, number, _ in sorted(case.cells(), key=str)
                if picture != case.picture and number == lesion
            )
            return next((key for key in earlier if key not in taken), None)
        named = self._by_name.get(name_in_table(ours["mask"])) or self._by_name.get(name_in_table(ours["image"]))
        if not named:
            return None
        is_ambiguous = len({(case, picture) for case, picture, _ in named}) > 1
        case, picture, _ = max(named, key=lambda one: self._fit(ours, *one)) if is_ambiguous else named[0]
        return RowKey(case, picture, lesion)

    def _fit(self, ours: Mapping[str, str], case: Case, picture: str, name: str) -> tuple[bool, ...]:
        """The signs that a row was written for this picture, the surest first."""
        place = [lesion_number(ours[column] or "0") for column in PLACE]
        measures = (case.measures_of(outline) for outline in case.outlines if outline.picture == picture)
        rows = (row for one in measures if one for row in json.loads(one.rows) if row["area"])
        verdicts = (entry for entry in case.history("verdict").entries if entry.value.picture == picture)
        return (
            any([row[column] for column in PLACE] == place for row in rows),
            any(entry.value.word and shows_verdict(ours, entry) for entry in verdicts),
            list(self._labels.get(case.key, first_label(case))) == [name, picture],
            (name, picture) == (case.name, case.picture),
        )


def edited_cells(rows: Mapping[RowKey, UsersRow], basis: TableBasis) -> Edits:
    """A lesion's cells stay if its row is missing, as in a table that was filtered. Other rows can be deleted."""
    known_steps = set(basis.steps)
    edits: Edits = defaultdict(dict)
    typed = {
        (key, column): row.cells.get(column, "") for key, row in rows.items() for column in (*row.cells, *basis.columns)
    }
    for case in {key.case for key in rows}:
        lesions = {(case.picture, row["lesion"]) for row in case.plain_rows()}
        for picture, lesion, column in case.cells():
            if (picture, lesion) not in lesions:
                typed.setdefault((RowKey(case, picture, lesion), column), "")
    for (key, column), text in typed.items():
        fact = cell_fact(key.picture, key.lesion, column)
        history = key.case.history(fact)
        seen = history.known_from(known_steps)
        if text not in (cell_text(seen), cell_text(history)):
            edits[key.case][fact] = text, [entry.step.id for entry in seen.current]
    return edits


def unknown_cells(rows: Mapping[RowKey, UsersRow]) -> Edits:
    """For a table whose basis is unknown, such as an earlier release's. No stored cell is replaced."""
    edits: Edits = defaultdict(dict)
    for key, row in rows.items():
        for column, text in row.cells.items():
            fact = cell_fact(key.picture, key.lesion, column)
            history = key.case.history(fact)
            if text and text != cell_text(history) and all(text != entry.value for entry in history.entries):
                edits[key.case][fact] = text, []
    return edits


def store_cells(record: Record, edits: Edits) -> str:
    """Returns the id that all the steps share."""
    step_id, now = new_id(), time_text()
    steps = {}
    for case, cells in edits.items():
        facts: dict[str, Any] = {fact: text for fact, (text, _) in cells.items()}
        replaces = {fact: seen for fact, (_, seen) in cells.items() if seen}
        steps[case] = [Step(step_id, case.serial + 1, facts, replaces, "", now)]
    record.write_steps(steps, durable=True)
    return step_id
