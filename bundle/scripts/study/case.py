"""One photo of an output folder: the history of each of its facts, and which values count now."""

import json
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..imaging.scales import Scale, scale_doubt, with_scale_doubts
from .facts import (
    DECISIONS,
    ExtraFiles,
    FoundRuler,
    Row,
    StoredMeasures,
    StoredOutline,
    StoredPhoto,
    Verdict,
    VerdictWord,
)
from .history import Entry, History, Step
from .photo_identity import Origin, digest

Standing = Literal["predicted", "accepted", "corrected", "unusable", "conflict"]
# The mask's file holds the outline, is gone, holds an earlier or another photo's mask, or holds a person's edit.
MaskState = Literal["saved", "missing", "stale", "edited"]
IN_MILLIMETRES = {"area_mm2": ("area", 2), "diameter_mm": ("diameter", 1), "perimeter_mm": ("perimeter", 1)}
NO_VERDICT = Entry(Verdict(), Step("", 0, {}, {}))
NO_HISTORY = History[Any]("")


class Request(NamedTuple):
    """What the running call asks for one photo."""

    extras: Mapping[str, Any] = {}
    mm_per_pixel: float | None = None
    tick_mm: float | None = None  # of the ruler to look for


NO_REQUEST = Request()


class Case:
    def __init__(self, name: str, stem: str, key: str = "") -> None:
        self.name, self.stem = name, stem  # as they should be now; `photo` has the stored ones
        self.key = key  # No renaming changes it.
        self.facts: dict[str, History[Any]] = {}
        self.serial = 0  # of its newest step
        self.lock = threading.RLock()

        # The values that count. `add` chooses them.
        self.photo: StoredPhoto | None = None
        self.outline: StoredOutline | None = None
        self.verdict_entry: Entry[Verdict] = NO_VERDICT
        self.rivals: Sequence[Entry[Verdict]] = ()  # verdicts in conflict
        self.scale: Scale | None = None
        self.scale_by: str | None = None  # who set it; None if a command did
        self.scale_rivals: Sequence[Entry[Scale | None]] = ()

        # `Record.check_mask_file` finds these out.
        self.mask_state: MaskState = "missing"
        self.file_checksum: int | None = None  # the checksum of that file
        self.unseen: Sequence[Entry[Verdict]] = ()  # decisions that whoever edited that file did not know of

        # What only the running job knows.
        self.path = ""
        self.batch: str | None = None
        self.request = NO_REQUEST
        self.error = ""

    def history(self, fact: str) -> History[Any]:
        return self.facts.get(fact, NO_HISTORY)

    def add(self, steps: Iterable[Step]) -> None:
        """The steps come oldest first."""
        added: dict[str, list[Entry[Any]]] = {}
        for step in steps:
            self.serial = max(self.serial, step.serial)
            for fact, value in step.facts.items():
                added.setdefault(fact, []).append(Entry(value, step))
        facts = dict(self.facts)  # A copy, since other threads may be reading it.
        for fact, entries in added.items():
            facts[fact] = History(fact, [*facts[fact].entries, *entries] if fact in facts else entries)
        self.facts = facts
        self._choose_outline_and_verdict()
        self._choose_photo()
        self._choose_scale()

    def _choose_outline_and_verdict(self) -> None:
        """A person's decision counts before a prediction. If two people decided differently, they are in conflict."""
        outlines: Sequence[Entry[StoredOutline]] = self.history("outline").current
        verdicts: Sequence[Entry[Verdict]] = self.history("verdict").current
        if not verdicts:
            self.outline = outlines[-1].value
            return
        decisions = [entry for entry in verdicts if entry.value.word in DECISIONS]
        decided = [one for entry in decisions for one in outlines if entry.value.is_about(one.value)]
        by_a_person = [one for one in outlines if one.by is not None]
        outline = (decided or by_a_person or outlines)[-1].value

        # A verdict lapses when its outline is replaced, as a "needs correction" does by the correction.
        marks = [one for one in verdicts if one.value.word == "needs correction" and one.value.is_about(outline)]
        decisions = [entry for entry in decisions if any(entry.value.is_about(one.value) for one in outlines)]
        valid = [*marks, *decisions]
        opinions = {opinion_of(entry.value) for entry in valid}
        self.outline = outline
        self.verdict_entry = valid[-1] if valid else NO_VERDICT
        self.rivals = valid if len(opinions) > 1 else ()

    def _choose_photo(self) -> None:
        """The newest names, with the file that the outline was made for."""
        history: History[StoredPhoto] = self.history("photo")
        photo = history.current[-1].value
        if photo.picture != self.picture:
            own = [entry.value.origin for entry in history.entries if entry.value.picture == self.picture][-1]
            origin = photo.origin._replace(content=own.content, stamp=own.stamp, checksum=own.checksum)
            photo = StoredPhoto(origin, photo.stem, self.picture)
        self.photo = photo

    def _choose_scale(self) -> None:
        """Between copies of a folder, a person's scale counts before a call's. Scales in conflict give none."""
        current: Sequence[Entry[Scale | None]] = self.history(self.scale_fact).current
        if not current:
            self.scale, self.scale_by, self.scale_rivals = None, None, ()
            return
        by_a_person = [entry for entry in current if entry.by is not None]
        by_a_call = [entry for entry in current if entry.value and entry.value.source != "file"]
        equals = by_a_person or by_a_call or current[-1:]
        sizes = {entry.value.mm_per_pixel if entry.value else None for entry in equals}
        self.scale_rivals = equals if len(sizes) > 1 else ()
        self.scale = None if self.scale_rivals else equals[-1].value
        self.scale_by = equals[-1].by

    @property
    def picture(self) -> str:
        return self.outline.picture if self.outline else ""

    @property
    def scale_fact(self) -> str:
        return f"scale {self.picture}"

    @property
    def origin(self) -> Origin:
        return self.photo.origin if self.photo else Origin(self.name)

    @property
    def mask_name(self) -> str | None:
        if not (self.photo and self.outline and self.outline.pixels):
            return None
        return mask_name_of(self.photo.stem, self.outline)

    @property
    def outlines(self) -> list[StoredOutline]:
        """Each that was once its outline, oldest first."""
        return [entry.value for entry in self.history("outline").entries]

    @property
    def start(self) -> StoredOutline | None:
        """The outline that its review started from: a prediction, or a mask that was given."""
        entries = self.history("outline").entries
        starts = [entry.value for entry in entries if entry.by is None and entry.value.pixels]
        return starts[-1] if starts else None

    @property
    def verdict(self) -> Verdict:
        return self.verdict_entry.value

    @property
    def reviewer(self) -> str:
        return self.verdict_entry.by or ""

    @property
    def is_decided(self) -> bool:
        return self.verdict.word in DECISIONS

    @property
    def decided_at(self) -> str:
        return self.verdict_entry.at if self.is_decided else ""

    @property
    def needs_correction(self) -> bool:
        return self.verdict.word == "needs correction"

    @property
    def flag(self) -> str:
        return self.history("flag").value or ""

    @property
    def ruler(self) -> FoundRuler | None:
        return self.history(f"ruler {self.picture}").value

    @property
    def extras(self) -> dict[str, Any]:
        """After a merge, a photo has the extras of both copies."""
        return {name: value for entry in self.history("extras").current for name, value in entry.value.items()}

    @property
    def extra_files(self) -> ExtraFiles | None:
        return self.history("pictures").value

    @property
    def standing(self) -> Standing:
        """The verdict, together with what has happened since: a conflict, or an edit in another program."""
        if self.rivals or (self.mask_state == "edited" and self.unseen):
            return "conflict"
        if self.mask_state == "edited":
            return "corrected"
        word = self.verdict.word
        return "predicted" if word == "" or word == "needs correction" else word

    @property
    def has_mask(self) -> bool:
        """A prediction is gone with its file. A decided mask has a copy in the record."""
        return bool(self.outline and self.outline.pixels) and (
            self.mask_state in ("saved", "edited") or self.is_decided
        )

    @property
    def from_others(self) -> bool:
        """Whether its review started from masks that were given."""
        return any(outline.source in ("given", "reader", "majority") for outline in self.outlines)

    @property
    def settles(self) -> bool:
        """Whether its review was a choice between several readers' masks."""
        return any(outline.source in ("reader", "majority") for outline in self.outlines)

    @property
    def last_number(self) -> int:
        """The highest number that a lesion of this picture has had."""
        own = (outline for outline in self.outlines if outline.picture == self.picture)
        return max((lesion["number"] for outline in own for lesion in outline.lesions), default=0)

    @property
    def revision(self) -> str:
        """Changes with all that a person sees or decides, and outlasts a restart."""
        scales = self.history(self.scale_fact).current
        seen = [
            *((entry.value.picture, entry.value.pixels) for entry in self.history("outline").current if entry.value.id),
            *(entry.step.id for entry in self.history("verdict").current),
            *(entry.step.id for entry in scales if entry.by is not None or entry.step.back_to is not None),
        ]
        edit = self.file_checksum if self.mask_state == "edited" else None
        return digest(ascii((seen, edit)).encode()) if seen else ""

    def next_verdict(self, word: VerdictWord, outline: StoredOutline, seconds: float = 0, clicks: int = 0) -> Verdict:
        """The time that went into earlier verdicts counts, even if they were taken back."""
        earlier = [entry.value for entry in self.history("verdict").entries]
        seconds += max((verdict.seconds for verdict in earlier), default=0)
        clicks += max((verdict.clicks for verdict in earlier), default=0)
        mm_per_pixel = self.scale.mm_per_pixel if self.scale else None
        return Verdict(word, outline.picture, outline.pixels, mm_per_pixel, seconds, clicks, outline.notes)

    def photo_changed(self) -> bool:
        return bool(self.photo and self.path and not self.photo.origin.is_unchanged(self.path))

    def cells(self) -> dict[tuple[str, int | str, str], History[str]]:
        """What users typed, by picture, lesion and column."""
        typed = (history for fact, history in self.facts.items() if fact.startswith("cell "))
        return {tuple(json.loads(history.fact.removeprefix("cell "))): history for history in typed}

    def measures_of(self, outline: StoredOutline | None) -> StoredMeasures | None:
        return self.history(f"measures {outline.id}").value if outline else None

    def measured_rows(self) -> list[Row]:
        """The measures of each lesion, by its number, at the photo's scale. An empty mask has one row."""
        measures = self.measures_of(self.outline)
        if not measures:
            return []
        rows = sorted(json.loads(measures.rows), key=lambda row: row["lesion"])
        return rows if measures.scale == self.scale else [rescaled(row, self.scale) for row in rows]

    def scale_facts(self) -> Row:
        """What `scale_doubt` needs beside a row's measures."""
        if not self.scale:
            return {}
        ruler = self.ruler.scale if self.ruler else None
        is_accepted = self.standing in ("accepted", "corrected")
        return {
            "scale_by": self.scale_by,
            "scale_is_accepted": is_accepted and self.verdict.mm_per_pixel == self.scale.mm_per_pixel,
            "ruler_mm_per_pixel": ruler.mm_per_pixel if ruler else None,
        }

    def scale_doubt(self, usual_scale: float | None) -> str:
        if self.scale_rivals:
            told = (f"{entry.value.mm_per_pixel:g}" if entry.value else "none" for entry in self.scale_rivals)
            return f"conflict between the scales {' and '.join(told)} mm a pixel; set the scale again"
        facts = self.scale_facts()
        rows = [row | facts for row in self.measured_rows()] if facts else []
        return scale_doubt(rows, usual_scale) if rows else ""

    def rows(self, usual_scale: float | None = None) -> list[Row]:
        """Its rows of lesions.csv."""
        return with_scale_doubts(self.plain_rows(), usual_scale)

    def plain_rows(self) -> list[Row]:
        """Its rows, before the scale is judged."""
        failure: Row = {"status": "error", "error": self.error, "reason": self.error} if self.error else {}
        if not self.outline or not (self.has_mask or self.is_decided):
            return [{"image": self.name, "status": "", "lesion": 1, **failure}]
        shared = {"image": self.name, "mask": self.mask_name, "model": self.outline.method.model}
        shared |= self._decision_cells() | self.scale_facts() | failure
        if self.from_others:
            source = self.outline.source
            shared["outline_from"] = "redrawn" if source == "drawn" else self.outline.name or source
        return [row | shared for row in self._rows_with_status()]

    def _decision_cells(self) -> Row:
        if self.standing == "conflict":
            return {}
        if self.mask_state == "edited":
            return {"decision": "corrected"}
        if self.verdict_entry is NO_VERDICT:
            return {}
        verdict = self.verdict
        cells: Row = {"decision": verdict.word if self.is_decided else ""}
        cells |= {"reviewer": self.reviewer, "decided_at": self.decided_at}
        if verdict.seconds or verdict.clicks:
            cells |= {"review_seconds": round(verdict.seconds, 1), "review_clicks": verdict.clicks}
        return cells

    def _rows_with_status(self) -> list[Row]:
        rows = self.measured_rows() or [{"lesion": 1}]
        why_unmeasured = self._why_unmeasured()
        if why_unmeasured:
            return [{"status": "review", "reason": why_unmeasured, "lesion": rows[0]["lesion"]}]
        if self.verdict_entry is NO_VERDICT and not self.scale_rivals and not self.flag:
            return rows
        doubts = [
            "marked as needing correction" if self.needs_correction else "",
            self.flag,
            self.scale_doubt(None) if self.scale_rivals else "",
        ]
        if any(doubts):
            status = {"status": "review", "reason": "; ".join(filter(None, doubts))}
        elif rows[0]["area"]:  # A person has answered the model's doubts.
            status = {"status": "ok", "reason": ""}
        else:
            status = {"status": "no lesion", "reason": "the mask is empty"}
        return [row | status for row in rows]

    def _why_unmeasured(self) -> str:
        standing = self.standing
        if standing == "conflict":
            told = (f"{entry.value.word} by {entry.by or 'someone'}" for entry in self.rivals or self.unseen)
            return f"conflict: {', and '.join(told)}; decide again in `dermseg review`"
        if self.mask_state == "edited":
            return "the mask was edited; predict this photo again to measure it"
        return "the photo was marked unusable" if standing == "unusable" else ""


def opinion_of(verdict: Verdict) -> tuple[str, ...]:
    """Two verdicts agree if this is the same: one person may accept the very outline that another drew."""
    return (verdict.picture, verdict.pixels) if verdict.word in ("accepted", "corrected") else (verdict.word,)


def mask_name_of(stem: str, outline: StoredOutline) -> str:
    return f"{stem}_segmentation{outline.suffix}"


def rescaled(row: Row, scale: Scale | None) -> Row:
    row = {name: value for name, value in row.items() if name not in (*IN_MILLIMETRES, "mm_per_pixel", "scale_source")}
    if not scale:
        return row
    for name, (in_pixels, power) in IN_MILLIMETRES.items():
        if in_pixels in row:
            row[name] = round(row[in_pixels] * scale.mm_per_pixel**power, 3)
    return row | {"mm_per_pixel": scale.mm_per_pixel, "scale_source": scale.source}
