"""Whose each mask of an output folder is, from the folder's journals.

Every mask that dermseg wrote has a record, with the mask's checksum. The record that counts is the latest whose mask is
the file on disk. So a job that is killed between record and mask leaves the earlier state, and a mask that matches no
record was edited in another program.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from ..errors import DermsegError
from .journal import Entry, checksum, journals_in, read_entries, stays_inside
from .origins import Origin

FORMAT = 2
Decision = Literal["", "accepted", "corrected", "unusable"]
Standing = Literal["predicted", "accepted", "corrected", "unusable"]


class Method(NamedTuple):
    """How a prediction was made."""

    model: str
    threshold: float | None = None
    all_lesions: bool = False


class Record(NamedTuple):
    stem: str
    serial: int  # counts this photo's records
    origin: Origin
    method: Method
    mask: str | None = None  # None for a photo that was marked unusable before it had one
    checksum: int | None = None
    rows: str = "[]"  # as JSON, which takes a fifth of the dictionaries' memory
    extras: Mapping[str, Any] = MappingProxyType({})
    pictures: Sequence[str] = ()  # the overlay, crops and so on that belong to this mask
    mm_per_pixel: float | None = None
    by_ruler: bool = False  # A person measured this photo's scale, so a call's scale does not replace it.
    predicted: bool = True  # The mask is the model's own, accepted or not.
    decision: Decision = ""
    reviewer: str = ""
    decided_at: str = ""
    aside: bool = False  # an edit that lost a race: it can be brought back, but never was the mask

    def facts(self) -> dict[str, Any]:
        """For the journal, without what is at its default."""
        defaults = self._field_defaults
        given = {name: value for name, value in self._asdict().items() if value != defaults.get(name, ...)}
        return {"format": FORMAT, **given, "rows": json.loads(self.rows)}


def from_format_1(entry: Entry, serial: int) -> Record:
    row = entry["row"]
    name, mask = row.pop("image"), row.pop("mask")
    if PureWindowsPath(name).root:  # Namesakes were listed by their whole paths.
        name = "/".join(PureWindowsPath(name).parts[-2:])
    model = row.pop("model")
    _, scale, stamp = entry["key"].removeprefix(f"{model} ").split(" ", 2)
    doubt = "confidence is under 0.75" if row["confidence"] <= 0.75 else "the picture may not show skin"
    row["reason"] = {"review": doubt, "no lesion": "the mask is empty"}.get(row["status"], "")
    return Record(
        entry["stem"],
        serial,
        Origin(name, entry["place"], entry["content"], stamp),
        Method(model),
        mask,
        entry["files"][mask],
        json.dumps([row]),
        dict.fromkeys(entry["extras"], True),
        [name for name in entry["files"] if name != mask],
        None if scale == "None" else float(scale),
    )


def from_entry(entry: Entry) -> Record:
    fields = {name: value for name, value in entry.items() if name in Record._fields}
    fields |= {
        "origin": Origin(*entry["origin"]),
        "method": Method(*entry["method"]),
        "rows": json.dumps(entry["rows"]),
    }
    return Record(**fields)


def read_histories(folder: Path) -> dict[str, list[Record]]:
    """Each photo's records, oldest first, by the stem of its files."""
    histories: defaultdict[str, list[Record]] = defaultdict(list)
    for journal in journals_in(folder):
        for entry in read_entries(journal):
            if entry.get("format", 1) > FORMAT:
                raise DermsegError(f"{folder}: written by a later release of dermseg; upgrade to use it")
            if "stem" not in entry:
                continue
            history = histories[entry["stem"]]
            try:
                # Format 1 had no serials. Below 0, its records stay before all later ones.
                record = from_entry(entry) if "format" in entry else from_format_1(entry, len(history) - 10**6)
            except (KeyError, TypeError, ValueError) as error:
                raise DermsegError(f"{journal}: damaged ({error!r})") from None
            if "/" in record.stem or not all(map(stays_inside, (record.stem, record.mask or "", *record.pictures))):
                raise DermsegError(f"{journal}: names a file outside its folder")
            history.append(record)
    # Threads write in any order.
    return {stem: sorted(histories[stem], key=lambda record: record.serial) for stem in sorted(histories)}


class State(NamedTuple):
    record: Record
    on_disk: int | None  # the checksum of the mask's file

    @property
    def edited(self) -> bool:
        return self.on_disk != self.record.checksum

    @property
    def standing(self) -> Standing:
        return "corrected" if self.edited else self.record.decision or "predicted"


def state_of(folder: Path, history: Sequence[Record]) -> State | None:
    """None if the photo has no mask here, nor a mark that it is unusable."""
    records = [record for record in reversed(history) if not record.aside]
    if not records:
        return None
    if records[0].mask is None:
        return State(records[0], None)
    on_disk = checksum(folder / records[0].mask)
    if on_disk is None:
        return State(records[0]._replace(mask=None, checksum=None), None) if records[0].decision == "unusable" else None
    return State(next((record for record in records if record.checksum == on_disk), records[0]), on_disk)


def __getattr__(name: str) -> Any:
    """Until its last importers have moved to `study.reading`."""
    if name not in ("is_output_folder", "StoredMask", "stored_masks"):
        raise AttributeError(name)
    return getattr(__import__("importlib").import_module("..study.reading", __package__), name)
