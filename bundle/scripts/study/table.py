"""lesions.csv, with any columns that a user added to it."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..imaging.measures import COSTLY, QUICK
from ..storage.tables import as_cell, column_name, read_cells
from .entries import Case, Row

FIRST = ("image", "status", "confidence", *QUICK)
FILES = ("mask", "model", "error")
DECIDED = ("reason", "decision", "reviewer", "decided_at", "lesion")
LAST = ("mm_per_pixel", "scale_source", "review_seconds", "review_clicks")
OUTLINE_FROM = "outline_from"  # only in a folder that started from other masks
EARLIER_PHOTO = " (earlier photo)"


def columns(costly: bool) -> list[str]:
    return [*FIRST, *(COSTLY if costly else ()), *FILES, *DECIDED, *LAST]


def line(cells: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def as_typed(name: str) -> str:
    return unicodedata.normalize("NFC", str(as_cell(name)).strip().encode(errors="backslashreplace").decode())


def lesion_number(cell: str) -> int | str:
    with suppress(ValueError, OverflowError):
        return int(float(cell.replace(",", ".") or 1))  # pandas and spreadsheets may write 1 as 1.0
    return cell


class UsersRow(NamedTuple):
    ours: dict[str, str]
    cells: list[str]  # in the user's own columns
    case: Case | None
    replacements: int  # those of the case when the row was written


class TableOnDisk:
    """The table as a user may have left it. The cells of added columns are passed on exactly as they were typed."""

    def __init__(self, table: Path, cases: Iterable[Case], replacements: Mapping[str, int]) -> None:
        header, rows = read_cells(table, ["image", "mask"]) if table.exists() else ([], [])
        header += [""] * (max(map(len, rows), default=0) - len(header))
        names = [column_name(cell) for cell in header]
        # A lone `reviewer` or `diameter` is the user's: we write those only with the rest of their group.
        groups = [group for group in (COSTLY, DECIDED, LAST) if 2 * len(set(group) & set(names)) > len(group)]
        ours = {name for group in (FIRST, FILES, *groups, [OUTLINE_FROM]) for name in group}
        added = [at for at, name in enumerate(names) if name not in ours]
        self.header = [f"{header[at]} (yours)" if names[at] in columns(True) else header[at] for at in added]
        read = {name: names.index(name) for name in ("image", *FILES, *DECIDED) if name in ours and name in names}
        self.rows: list[UsersRow] = []
        by_name: dict[str, Case] = {}
        for row in rows:
            row += [""] * (len(header) - len(row))
            cells = [row[at] for at in added]
            if not (any(cells) or any(row[read[name]] for name in ("error", "decision", "decided_at") if name in read)):
                continue
            if not by_name:  # A table from another copy of the folder may have earlier names.
                names_had = [
                    (name, case) for case in cases for one in case.history for name in (one.origin.name, one.mask)
                ]
                names_now = [(name, case) for case in cases for name in (case.name, case.entry and case.entry.mask)]
                by_name = {as_typed(name): case for name, case in (*names_had, *names_now) if name}
            known = dict.fromkeys((*FILES, *DECIDED, "image"), "") | {
                name: row[at].strip() for name, at in read.items()
            }
            case = by_name.get(as_typed(known["mask"])) or by_name.get(as_typed(known["image"]))
            self.rows.append(UsersRow(known, cells, case, replacements.get(case.key, 0) if case else 0))

    def typed_decisions(self) -> list[str]:
        """The photos whose `decision` cell is none that the record ever held."""
        return [
            case.name
            for ours, _, case, _ in self.rows
            if case
            and (typed := (ours["decision"], ours["decided_at"]))
            not in (("", ""), (case.file == "edited" and "corrected", ""))
            if all(typed != (one.decision, one.decided_at) for one in case.history)
        ]

    def extend(self, lines: Mapping[tuple[Case, int | str], str], names: Sequence[str]) -> Iterator[str]:
        """Each of our lines with the user's cells. A row of theirs that fits none of ours stays as a row of its own."""
        by_name = {as_typed(case.name): case for case, _ in lines} if self.header else {}
        found, strays = {}, []
        for ours, cells, case, replacements in (row for row in self.rows if any(row.cells)):
            kept: Row = {name: ours[name] for name in ("image", "mask", "lesion", "error")}
            if case and case.entry and case.entry.replacements != replacements:
                cause = "another photo has taken this name; if it shows the same lesion, move these cells to its row"
                kept |= {"image": ours["image"] + EARLIER_PHOTO, "mask": "", "error": cause}
            elif case := case or by_name.get(as_typed(ours["image"])):
                if (place := (case, lesion_number(ours["lesion"]))) in lines and place not in found:
                    found[place] = cells
                    continue
                kept |= {"image": as_cell(case.name), "mask": as_cell(case.entry and case.entry.mask), "error": ""}
            kept["status"] = kept["error"] and "error"
            strays.append(line([*map(kept.get, names), *cells]))
        blank = "," * len(self.header)
        yield from (text + (line(["", *found[place]]) if place in found else blank) for place, text in lines.items())
        yield from strays


class TableText:
    """Remembers each photo's lines, so that writing the table after one decision takes milliseconds."""

    def __init__(self) -> None:
        self.statuses: dict[Case, str] = {}
        self._lines: dict[Case, tuple[object, list[tuple[int, str]]]] = {}

    def encode(self, cases: Iterable[Case], earlier: TableOnDisk, names: list[str], usual: float | None) -> bytes:
        lines: dict[tuple[Case, int | str], str] = {}
        for case in cases:
            shown = case.heads, case.file, case.error, case.name, len(names), case.entry and case.entry.scale and usual
            if case not in self._lines or self._lines[case][0] != shown:
                rows = case.rows(usual)
                self.statuses[case] = rows[0]["status"]
                self._lines[case] = shown, [(row["lesion"], line(map(as_cell, map(row.get, names)))) for row in rows]
            for number, text in self._lines[case][1]:
                lines[case, number] = text
        text = "\r\n".join([line([*names, *earlier.header]), *earlier.extend(lines, names), ""])
        # Without a byte order mark, Excel takes UTF-8 for the computer's own code page.
        return text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace")
