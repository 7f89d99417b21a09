"""What the record says of each photo, and how the mask file on disk compares with that.

An entry is one whole state of a photo. Each thing that a person decides is an act, which names the acts that it knew of
and overrules. Two acts that nothing overrules were made in different copies of the folder.
"""

import json
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..errors import DermsegError
from ..imaging.scales import Scale, usual_scale, with_scale_doubts
from ..storage.checksums import checksum
from ..storage.csv_files import as_cell, column_name, read_cells
from .older_formats import older_lines
from .own_files import RECORD, Line, OwnFiles, pixels_in, stays_inside, time_text
from .photo_identity import Origin, Trails, digest

Row = dict[str, Any]
Decision = Literal["", "accepted", "corrected", "unusable"]
Standing = Literal["predicted", "accepted", "corrected", "unusable", "conflict"]


def as_typed(name: str) -> str:
    return unicodedata.normalize("NFC", str(as_cell(name)).strip().encode(errors="backslashreplace").decode())


class Method(NamedTuple):
    """How a prediction was made."""

    model: str = ""
    threshold: float | None = None
    all_lesions: bool = False


class Entry(NamedTuple):
    origin: Origin
    stem: str
    photo: str = ""  # the key of its case, which no renaming changes
    id: str = ""
    serial: int = 0  # higher than that of each entry of this photo that its job knew
    replacements: int = 0  # how often another picture took this photo's place
    method: Method = Method()
    source: str = ""  # of the mask: "model", "drawn", or the label of other masks that were given
    mask: str | None = None
    checksum: int | None = None
    pixels: str = ""
    rows: str = "[]"  # as JSON, which takes a fifth of the dictionaries' memory
    notes: Mapping[str, Any] = {}  # whatever came with a given mask
    extras: Mapping[str, Any] = {}
    pictures: Sequence[str] = ()  # the overlay, crops and so on that belong to this mask
    outdated: bool = False  # The rows and pictures must be made again.
    scale: Scale | None = None
    scale_by_hand: bool = False  # A person set or cleared the scale, so a call's scale does not replace it.
    scale_serial: int = 0  # when a person last changed the scale
    ruler_mm: float | None = None  # with which a ruler was looked for
    act: str = ""
    overrules: Sequence[str] = ()  # acts
    before: Sequence[str] = ()  # the entries that taking this one back restores
    decision: Decision = ""
    reviewer: str = ""
    decided_at: str = ""
    needs_correction: bool = False
    review_seconds: float = 0
    review_clicks: int = 0
    aside: bool = False  # an edit that can be brought back, but never was the mask

    @classmethod
    def of(cls, line: Line) -> "Entry":
        fields = {name: value for name, value in line.items() if name in FIELDS}
        fields |= {"origin": Origin(*line["origin"]), "rows": json.dumps(line["rows"])}
        fields["method"] = Method(*line.get("method", ()))
        if scale := line.get("scale"):
            fields["scale"] = Scale(scale[0], scale[1], scale[2] and tuple(map(tuple, scale[2])))
        entry = cls(**fields)
        names = (entry.stem, entry.photo + entry.pixels, entry.mask or "")
        if "/" in "".join(names) or not all(map(stays_inside, (*names, *entry.pictures))):
            raise ValueError("it names a file outside its folder")
        return entry

    def line(self) -> Line:
        given = {name: value for (name, default), value in zip(FIELDS.items(), self, strict=True) if value != default}
        return given | {"rows": json.loads(self.rows)}

    @property
    def numbers(self) -> list[int]:
        """The lasting number of each lesion, in the order of `Region.parts`."""
        return [row["lesion"] for row in json.loads(self.rows)]

    @property
    def version(self) -> str:
        """Where the record keeps a copy of the mask."""
        return f"{RECORD}/versions/{self.photo}-{self.pixels}{'.nii.gz' if str(self.mask).endswith('.gz') else '.png'}"


FIELDS = {name: Entry._field_defaults.get(name, ...) for name in Entry._fields}
SCALE_FIELDS = ("scale", "scale_by_hand", "scale_serial", "ruler_mm")


@dataclass(eq=False, slots=True)
class Case:
    """One photo of an output folder."""

    name: str
    stem: str
    key: str = ""
    history: list[Entry] = field(default_factory=list)
    heads: Sequence[Entry] = ()  # the last entry of each act that nothing overrules
    entry: Entry | None = None  # the one that counts
    file: Literal["saved", "missing", "stale", "edited"] = "missing"  # how the mask file compares with `entry`
    on_disk: int | None = None  # the checksum of that file
    unseen: Sequence[Entry] = ()  # the decisions that whoever edited that file did not know of
    error: str = ""
    # These are known once a job or the trail has found the photo.
    path: str = ""
    batch: str | None = None
    given_scale: float | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)

    def add(self, *entries: Entry) -> None:
        self.history += entries
        overruled = {act for entry in self.history for act in entry.overrules}
        latest = {entry.act: entry for entry in self.history if entry.act not in overruled and not entry.aside}
        self.heads = sorted(latest.values(), key=lambda entry: (bool(entry.decision), entry.serial, entry.id))
        self.entry = self.heads[-1] if self.heads else None

    @property
    def next_serial(self) -> int:
        return self.history[-1].serial + 1 if self.history else 1

    @property
    def rivals(self) -> list[Entry]:
        """The decisions that contradict each other, if any do."""
        decided = [entry for entry in self.heads if entry.decision]
        return decided if len({entry.decision == "unusable" or entry.pixels for entry in decided}) > 1 else []

    @property
    def standing(self) -> Standing:
        if (len(self.heads) > 1 and self.rivals) or (self.file == "edited" and self.unseen):
            return "conflict"
        return "corrected" if self.file == "edited" else (self.entry and self.entry.decision) or "predicted"

    @property
    def has_mask(self) -> bool:
        return bool(self.entry and self.entry.mask and (self.entry.decision or self.file in ("saved", "edited")))

    @property
    def from_others(self) -> bool:
        """Whether its review started from masks that were given."""
        return any(one.source not in ("", "model", "drawn") for one in self.history)

    @property
    def revision(self) -> str:
        """Changes with all that a person sees or decides, and outlasts a restart."""
        facts = [
            (one.act, one.pixels, one.scale_serial, one.origin.content)
            for one in self.heads
            if one.act or one.mask or one.scale_serial
        ]
        return digest(ascii((facts, self.file == "edited" and self.on_disk)).encode()) if facts else ""

    def photo_changed(self) -> bool:
        return bool(self.entry and self.path and not self.entry.origin.is_unchanged(self.path))

    def rows(self, usual_scale: float | None = None) -> list[Row]:
        """Its rows of lesions.csv."""
        return with_scale_doubts(self.plain_rows(), usual_scale)

    def plain_rows(self) -> list[Row]:
        shared: Row = {"status": "error", "error": self.error, "reason": self.error} if self.error else {}
        if not (entry := self.entry) or not (self.has_mask or entry.decision):
            return [{"image": self.name, "status": "", "lesion": 1, **shared}]
        rows = sorted(json.loads(entry.rows), key=lambda row: row["lesion"]) or [{"lesion": 1}]
        decided = {name: getattr(entry, name) for name in ("decision", "reviewer", "decided_at")}
        if entry.review_seconds or entry.review_clicks:
            decided |= {"review_seconds": round(entry.review_seconds, 1), "review_clicks": entry.review_clicks}
        doubt, standing = "", self.standing
        if standing == "conflict":
            told = (f"{one.decision} by {one.reviewer or 'someone'}" for one in self.rivals or self.unseen)
            doubt, decided = f"conflict: {', and '.join(told)}; decide again in `dermseg review`", {}
        elif self.file == "edited":
            doubt, decided = "the mask was edited; predict this photo again to measure it", {"decision": "corrected"}
        elif standing == "unusable":
            doubt = "the photo was marked unusable"
        if doubt:
            rows = [{"status": "review", "reason": doubt, "lesion": rows[0]["lesion"]}]
        elif standing == "accepted":  # A person has answered the model's doubts.
            empty = {"status": "no lesion", "reason": "the mask is empty"}
            rows = [row | ({"status": "ok", "reason": ""} if row["area"] else empty) for row in rows]
        elif entry.needs_correction:
            rows = [row | {"status": "review", "reason": "marked as needing correction"} for row in rows]
        if self.from_others:
            decided["outline_from"] = "redrawn" if entry.source == "drawn" else entry.source
        shared = {"image": self.name, "mask": entry.mask, "model": entry.method.model, **decided, **shared}
        return [row | shared for row in rows]


class Record:
    """An output folder as it is on disk. Reading it takes no lock."""

    def __init__(self, path: Path) -> None:
        self.path, self.trails = path, Trails(path)
        self.settings: dict[str, Any] = {}
        found: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        self.new_acts: set[str] = set()  # those made since the folder was opened
        older: list[Line] = []

        def take(line: Line) -> None:
            if "photo" in line:
                found[line["photo"]].setdefault(line["id"], Entry.of(line))
            elif "stem" in line:
                older.append(line)
            self.settings.update(line.get("settings", ()))

        self.files = OwnFiles(path, "study", reader=take)
        try:
            self.older = older_lines(path, older, set(found))
            for line in self.older:
                take(line)
        except (KeyError, TypeError, ValueError) as error:
            raise DermsegError(f"{path}: its hidden .dermseg files are damaged ({error!r})") from None
        self.cases: list[Case] = []
        for key, entries in found.items():
            case = Case("", "", key)
            case.add(*sorted(entries.values(), key=lambda entry: (entry.serial, entry.id)))
            last = case.entry or case.history[-1]
            # A decision from another copy of the folder may be under a name that the photo no longer has.
            if any(one.origin.name != last.origin.name for one in case.history) and not self.find_photo(last)[1]:
                for one in reversed(case.history):
                    if one.origin.content == last.origin.content and (photo := self.find_photo(one))[1]:
                        last, case.path = one, str(photo[0])
                        break
            case.name, case.stem, case.batch = last.origin.name, last.stem, last.origin.batch
            self.cases.append(case)
        self.cases.sort(key=lambda case: (case.name, case.key))

    @cached_property
    def by_pixels(self) -> dict[str | None, list[Entry]]:
        found: dict[str | None, list[Entry]] = {}
        for entry in (entry for case in self.cases for entry in case.history if entry.pixels):
            found.setdefault(entry.pixels, []).append(entry)
        return found

    def set(self, **settings: Any) -> None:
        """Notes settings of the whole folder, for a job that holds it. None, False and [] change nothing."""
        given = {name: value for name, value in settings.items() if value or (value == {} and name in self.settings)}
        if changed := {name: value for name, value in given.items() if self.settings.get(name) != value}:
            self.files.note({"settings": changed}, durable="blind" in changed)
            self.settings |= changed

    def listed(self) -> list[Case]:
        """The photos that have rows in the table."""
        is_blind = self.settings.get("blind")
        return [case for case in self.cases if case.error or case.has_mask or is_blind or case.standing != "predicted"]

    def usual_scale(self) -> float | None:
        return usual_scale(case.entry.scale.mm_per_pixel for case in self.cases if case.entry and case.entry.scale)

    def look(self, case: Case) -> None:
        """Sets `case.file` from what is on disk now."""
        entry, was_stale = case.entry, case.file == "stale" and case.on_disk
        case.on_disk = checksum(f"{self.path}/{entry.mask}") if entry and entry.mask else None
        if not entry or case.on_disk is None:
            case.file = "missing"
        elif case.on_disk == entry.checksum or (pixels := pixels_in(self.path / str(entry.mask))) == entry.pixels:
            case.file = "saved"
        else:
            is_older = any(pixels == one.pixels or case.on_disk == one.checksum for one in case.history)
            is_stale = is_older or case.on_disk == was_stale or self._is_misplaced(pixels, entry.mask)
            case.file = "stale" if is_stale else "edited"
            case.unseen = () if is_stale else self._unseen_by_editor(case, str(entry.mask))

    def _unseen_by_editor(self, case: Case, mask: str) -> list[Entry]:
        """An edit came from another copy of the folder if it is older than a decision, or if the table lacks that.

        The table is needed because many copy tools give each file the time of the copy.
        """
        decided, edited_at = [one for one in case.heads if one.decision], time_text((self.path / mask).stat().st_mtime)
        if not decided or self.new_acts.intersection(one.act for one in decided):
            return [one for one in decided if one.decided_at > edited_at]
        row = self._table_rows.get(as_typed(mask), {})
        is_shown = row.get("reason", "").startswith("conflict" if case.rivals else "the mask was edited") or (
            not case.rivals and row.get("decided_at") in [one.decided_at for one in decided]
        )
        return [one for one in decided if one.decided_at > edited_at or ("decided_at" in row and not is_shown)]

    @cached_property
    def _table_rows(self) -> dict[str, Row]:
        with suppress(DermsegError, OSError):
            header, rows = read_cells(self.path / "lesions.csv", ["mask"])
            names = list(map(column_name, header))
            return {as_typed(row["mask"]): row for row in (dict(zip(names, cells, strict=False)) for cells in rows)}
        return {}

    def _is_misplaced(self, pixels: str | None, mask: str | None) -> bool:
        """Whether the file is another photo's mask. A person may draw an empty mask, or one outline, on two photos."""
        others = self.by_pixels.get(pixels, [])
        if any(other.mask == mask for other in others):  # That photo had this name, here or in a copy of the folder.
            return True
        if not others or not any(row["area"] for row in json.loads(others[-1].rows)):
            return False
        return others[-1].source != "drawn" or pixels_in(self.path / str(others[-1].mask)) != pixels

    def find_photo(self, entry: Entry) -> tuple[Path | None, bool]:
        """The photo's file, and whether it is still the one that the entry was made for."""
        found = self.trails.follow(entry.origin)
        same = next((path for path in found if entry.origin.is_unchanged(str(path))), None)
        return same or next(iter(found), None), same is not None
