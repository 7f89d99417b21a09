"""An output folder as it is on disk: the record's steps, and how each mask's file compares with them."""

import os
import re
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import DermsegError
from ..imaging.scales import usual_scale
from ..storage.checksums import checksum
from ..storage.csv_files import as_cell, column_name, read_cells
from .case import Case, mask_name_of
from .facts import DECISIONS, Row, StoredOutline, Verdict, check_file_name, parse_step, step_line
from .format_3 import steps_from_format_3
from .formats_1_and_2 import older_lines
from .history import Entry, Step
from .mask_files import is_marked_as_predicted
from .own_files import LESION_TABLE, LogLine, OwnFiles, pixels_in, time_text
from .photo_identity import Origin, Trails

OUR_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00")


def name_in_table(name: str) -> str:
    """A name as it reads back from a table that any program saved."""
    return unicodedata.normalize("NFC", str(as_cell(name)).strip().encode(errors="backslashreplace").decode())


def folded(stem: str) -> str:
    """A name as a file system that ignores letter case compares it."""
    return unicodedata.normalize("NFC", stem).casefold()


def shows_verdict(row: Mapping[str, str], entry: Entry[Verdict]) -> bool:
    """Whether a row of the table was written for this verdict. A time that a spreadsheet rewrote is not compared."""
    time = row.get("decided_at", "")
    is_same_time = time == entry.at or (bool(time) and not OUR_TIME.fullmatch(time))
    return row.get("decision") == entry.value.word and is_same_time


def table_order(case: Case) -> tuple[list[str], str, str]:
    """By name, with a folder's own photos before those of its subfolders."""
    folders, _, name = case.name.rpartition("/")
    return folders.split("/"), name, case.key


def new_id() -> str:
    return os.urandom(8).hex()


class Record:
    """Reading it takes no lock. Only a job that holds the folder may call `set` and `write_steps`."""

    def __init__(self, path: Path) -> None:
        self.path, self.trails = path, Trails(path)
        self.settings: dict[str, Any] = {}
        self.older_tables: set[int] = set()  # the checksums of tables that earlier releases wrote
        self.new_steps: set[str] = set()  # the ids of those that people took since the folder was opened
        self._writing = threading.Lock()
        steps: defaultdict[str, dict[str, Step]] = defaultdict(dict)
        format_3: defaultdict[str, dict[str, LogLine]] = defaultdict(dict)
        formats_1_and_2: list[LogLine] = []

        def take(line: LogLine) -> None:
            if "photo" in line and "facts" in line:
                steps[line["photo"]][line["id"]] = parse_step(line)
            elif "photo" in line:
                format_3[line["photo"]].setdefault(line["id"], line)
            elif "stem" in line:
                formats_1_and_2.append(line)
            elif "files" in line and "has_cells" not in line:
                self.older_tables.update(value for name, value in line["files"].items() if name.endswith(".csv"))
            else:
                self.settings.update(line.get("settings", ()))

        self.files = OwnFiles(path, "study", on_line=take)
        try:
            self.older = older_lines(path, formats_1_and_2, set(format_3))
            for line in self.older:
                take(line)
            while format_3:
                key, lines = format_3.popitem()
                steps[key] |= {step.id: step for step in steps_from_format_3(list(lines.values()))}
            self.cases = [self._case_of(key, own.values()) for key, own in steps.items()]
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise DermsegError(f"{path}: its record is damaged ({error!r}); restore it from a copy") from None
        self.cases.sort(key=table_order)

    def _case_of(self, key: str, steps: Collection[Step]) -> Case:
        check_file_name(key)
        case = Case("", "", key)
        case.add(sorted(steps, key=lambda step: (step.serial, step.id)))
        assert case.photo
        photo = case.photo
        # The newest step may come from a copy of the folder that knew the photo under a name that it no longer has.
        earlier = [entry.value for entry in case.history("photo").entries if entry.value is not photo]
        if any(one.origin.name != photo.origin.name for one in earlier) and not self.find_photo(photo.origin)[1]:
            for one in reversed(earlier):
                path, is_same = self.find_photo(one.origin)
                if is_same and one.origin.content == photo.origin.content:
                    photo, case.path = one, str(path)
                    break
        case.name, case.stem, case.batch = photo.origin.name, photo.stem, photo.origin.batch
        return case

    def set(self, **settings: Any) -> None:
        """Stores settings of the whole folder. None, False, "" and [] change nothing."""
        changed = {name: value for name, value in settings.items() if value and self.settings.get(name) != value}
        if changed:
            self.files.note({"settings": changed}, durable="blind" in changed)
            self.settings |= changed

    def remember_sources(self, sources: Sequence[Path]) -> None:
        """Stores the way to the masks of `review --from`."""
        self.set(sources=[self.trails.to(str(source)) for source in sources])

    def sources(self) -> list[Path | None]:
        """None stands for a source that is no longer found."""
        return [self.trails.end_of(trail) for trail in self.settings.get("sources", ())]

    def next_step(
        self, case: Case, facts: Mapping[str, Any], by: str | None = None, at: str = "", unseen: Collection[str] = ()
    ) -> Step:
        """A step that replaces the facts' current values, except those of the `unseen` steps."""
        replaces = {}
        for fact in facts:
            replaced = [entry.step.id for entry in case.history(fact).current if entry.step.id not in unseen]
            if replaced:
                replaces[fact] = replaced
        return Step(new_id(), case.serial + 1, facts, replaces, by, at or time_text())

    def write_steps(
        self, steps: Mapping[Case, Sequence[Step]], files: Mapping[str, int] | None = None, durable: bool = False
    ) -> None:
        """`files` has the checksums of the files to be written next. `durable` steps are saved all or none."""
        lines = [step_line(case.key, step) for case, own in steps.items() for step in own]
        if files:
            lines[0]["files"] = files
        self.files.note(*lines, durable=durable)
        with self._writing:
            for case, own in steps.items():
                self.new_steps.update(step.id for step in own if step.by is not None)
                case.add(own)

    def listed(self) -> list[Case]:
        """The photos that have rows in the table, in an order that does not depend on the call."""
        is_blind = self.settings.get("blind")
        cases = (case for case in self.cases if case.error or case.has_mask or is_blind or case.standing != "predicted")
        return sorted(cases, key=table_order)

    def usual_scale(self) -> float | None:
        return usual_scale(case.scale.mm_per_pixel for case in self.cases if case.scale)

    def find_photo(self, origin: Origin) -> tuple[Path | None, bool]:
        """The photo's file, and whether it is still the same."""
        found = self.trails.follow(origin)
        for path in found:
            if origin.is_unchanged(str(path)):
                return path, True
        return (found[0] if found else None), False

    @cached_property
    def by_pixels(self) -> dict[str | None, list[tuple[Case, StoredOutline]]]:
        found: dict[str | None, list[tuple[Case, StoredOutline]]] = {}
        for case in self.cases:
            for outline in case.outlines:
                if outline.pixels:
                    found.setdefault(outline.pixels, []).append((case, outline))
        return found

    def check_mask_file(self, case: Case) -> None:
        """Sets `case.mask_state` from what is on disk now. It writes nothing."""
        name, outline = case.mask_name, case.outline
        known_as_stale = case.file_checksum if case.mask_state == "stale" else None
        case.file_checksum = checksum(f"{self.path}/{name}") if name else None
        if not name or not outline or case.file_checksum is None:
            case.mask_state = "missing"
            return
        pixels = outline.pixels if case.file_checksum == outline.checksum else pixels_in(self.path / name)
        if pixels == outline.pixels:
            case.mask_state = "saved"
        elif case.file_checksum == known_as_stale or self._is_no_edit(case, name, pixels):
            case.mask_state, case.unseen = "stale", ()
        else:
            case.mask_state, case.unseen = "edited", self._unseen_by_editor(case, name)

    def _is_no_edit(self, case: Case, name: str, pixels: str | None) -> bool:
        """Whether the file holds an earlier mask, another photo's mask, or a prediction from another folder."""
        if any(pixels == one.pixels or case.file_checksum == one.checksum for one in case.outlines):
            return True
        if pixels and is_marked_as_predicted(self.path / name, pixels):
            return True
        others = self.by_pixels.get(pixels, [])
        for other, outline in others:  # That photo had this name, here or in a copy of the folder.
            if any(mask_name_of(entry.value.stem, outline) == name for entry in other.history("photo").entries):
                return True
        # A person may draw an empty mask, or one outline, on two photos.
        if not others or not others[-1][1].lesions:
            return False
        other, outline = others[-1]
        return outline.source != "drawn" or pixels_in(self.path / str(other.mask_name)) != pixels

    def _unseen_by_editor(self, case: Case, name: str) -> list[Entry[Verdict]]:
        """An edit came from another copy of the folder if it is older than a decision, or if the table lacks that.

        The table is needed because many copy tools give each file the time of the copy.
        """
        decisions = [entry for entry in case.rivals or [case.verdict_entry] if entry.value.word in DECISIONS]
        edited_at = time_text((self.path / name).stat().st_mtime)
        newer = [entry for entry in decisions if entry.at > edited_at]
        if not decisions or any(entry.step.id in self.new_steps for entry in decisions):
            return newer
        row = self._table_rows.get(name_in_table(name), {})
        if case.rivals:
            is_shown = row.get("reason", "").startswith("conflict")
        else:
            is_shown = row.get("reason", "").startswith("the mask was edited") or shows_verdict(row, decisions[0])
        return newer if is_shown or "decided_at" not in row else decisions

    @cached_property
    def _table_rows(self) -> dict[str, Row]:
        """By the mask's name."""
        with suppress(DermsegError, OSError):
            header, lines = read_cells(self.path / LESION_TABLE, ["mask"], repeats=True)
            names = [column_name(cell) for cell in header]
            rows = (dict(reversed([*zip(names, cells, strict=False)])) for cells in lines)  # Our columns come first.
            return {name_in_table(row["mask"]): row for row in rows}
        return {}
