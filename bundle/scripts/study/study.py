"""A person's decisions on the photos of an output folder."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from ..errors import DermsegError, UsageError
from ..formats.masks import read_region
from ..imaging.arrays import Size
from ..imaging.lesion_list import LesionList
from ..imaging.outline import Region
from ..imaging.scales import Scale
from ..inference.lesion import Lesion, outline_of
from ..inference.photo_outline import Outline
from .entries import SCALE_FIELDS, Case, Decision, Entry
from .held_folder import UNDECIDED, ConflictError, HeldFolder, folded, new_act, renamed
from .lesion_rows import Change, stored_lesion, with_mask, with_verdict
from .lesion_table import EARLIER_PHOTO
from .own_files import is_output_folder, pixel_digest, time_text

__all__ = ["ConflictError", "Study"]

AnyMask = Lesion | Outline | Region | str | os.PathLike[str] | ArrayLike
IN_MILLIMETRES = {"area_mm2": ("area", 2), "diameter_mm": ("diameter", 1), "perimeter_mm": ("perimeter", 1)}


class Study(HeldFolder):
    """An output folder of `predict` or `review`, open for decisions. No other job can use it meanwhile.

    A decision is on disk when its call returns. lesions.csv is written when the study is closed, or by `write_table`.
    A study can be shared between threads.

    Each method takes a photo by its name in the `image` column. Those that change something also take `seen`, the
    `case(photo).revision` that the person was looking at. If the photo has changed since, they raise `ConflictError`.
    Those that decide also take `seconds` and `clicks`, which are added to `review_seconds` and `review_clicks`.

    Args:
        folder: the output folder.
        share, for_job: for dermseg's own commands, which may start a new folder and work on a shard of it.

    >>> import numpy as np
    >>> with dermseg.Study("masks") as study:
    ...     study.accept("a.jpg", reviewer="reader 1")
    ...     study.correct("b.jpg", np.roll(study.lesion("b.jpg").mask, 5, axis=1), reviewer="reader 1")
    ...     study.mark_unusable("c.jpg", reviewer="reader 1")
    ...     print([study.case(photo).standing for photo in study.photos])
    ...     for photo in study.photos:
    ...         study.take_back(photo)
    ['accepted', 'corrected', 'unusable']
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, share: tuple[int, int] | None = None, for_job: bool = False
    ) -> None:
        if not for_job and not is_output_folder(Path(folder)):
            raise UsageError(f"{folder} is not an output folder; make one with `dermseg predict` or `dermseg review`")
        super().__init__(Path(folder), share)
        self._by_name: dict[str, Case] = {}
        self._is_open = True
        if not for_job:  # A job finds out again which photos fail.
            for ours, _, case, _ in self.lesion_table.rows:
                if case:
                    case.error = ours["error"]
                elif ours["error"] and not ours["image"].endswith(EARLIER_PHOTO):
                    self.cases.append(Case(ours["image"], "", error=ours["error"]))
            self.rename(self.cases)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Writes lesions.csv, and frees the folder for other jobs."""
        if self._is_open:
            try:
                self.catch_up([case for case in self.cases if self.is_behind(case)])
                self.write_table()
            finally:
                self._is_open = False
                self.release()

    @property
    def photos(self) -> list[str]:
        """The names of the photos, in the table's order."""
        return [case.name for case in self.cases]

    @property
    def blind(self) -> bool:
        return bool(self.settings.get("blind"))

    @property
    def by_hand(self) -> bool:
        return bool(self.settings.get("by_hand"))

    @property
    def notes(self) -> list[str]:
        """Sentences on what was found in the folder and done about it."""
        lines = [*(f"{count} {what}" for what, count in self.counts.items()), *self.lesion_table.remarks]
        if waiting := [case.name for case in self.cases if case.standing == "conflict"]:
            lines.append(
                f"{len(waiting)} photos, such as {waiting[0]}, have decisions in conflict, which were made in "
                "different copies of the folder. All are kept. Choose between them in `dermseg review`"
            )
        return lines

    def case(self, photo: str | Case) -> Case:
        """Where the photo stands now: its `standing`, `revision`, `entry`, `rivals` in a conflict, and `rows()`."""
        self.refresh(case := self._find(photo))
        return case

    def versions(self, photo: str | Case) -> list[Entry]:
        """Each mask that the photo has had and that is still kept, oldest first, with the last entry on it."""
        case = self._find(photo)
        latest = {entry.pixels: entry for entry in (*case.history, *case.heads) if entry.mask}
        return [entry for entry in latest.values() if self._file(case, entry).exists()]

    def region(self, photo: str | Case, version: str | None = None, shape: Size | None = None) -> Region:
        """The current mask, or that of the version with this `id`. The photo is not read."""
        case = self._find(photo)
        return read_region(self._file(case, self._version(case, version)), shape)

    def lesion(self, photo: str | Case, version: str | None = None) -> Lesion:
        """The photo with its current mask, or with that of the version with this `id`."""
        case = self._find(photo)
        entry = self._version(case, version)
        return Lesion(stored_lesion(self.locate(case), self._file(case, entry), entry))

    def accept(
        self, photo: str | Case, *, reviewer: str, seen: str | None = None, seconds: float = 0, clicks: int = 0
    ) -> None:
        """Takes the current mask as right. If someone has done so before, that person's name stays."""
        with self._deciding(photo, seen) as case:
            entry = self._version(case, None)
            if case.photo_changed():
                self.correct(case, self.lesion(case), reviewer=reviewer, seconds=seconds, clicks=clicks)
            elif case.standing not in ("accepted", "corrected") or not entry.reviewer:
                decision: Decision = "corrected" if entry.source == "drawn" else "accepted"
                self._decide(case, Change(self.draft(case)), decision, reviewer, seconds, clicks)

    def correct(
        self,
        photo: str | Case,
        mask: AnyMask,
        *,
        reviewer: str,
        source: str = "",
        seen: str | None = None,
        seconds: float = 0,
        clicks: int = 0,
    ) -> None:
        """Makes `mask` the photo's mask: a lesion, a file, or an (H, W) array of the photo's size.

        The decision is `corrected`. It is `accepted` if the mask is exactly the prediction or a mask that the review
        started from, or if `source` names whose outline it is.
        """
        with self._deciding(photo, seen, mask, reviewer) as case:
            change = self._drawn(case, mask, source)
            is_decided = case.standing in ("accepted", "corrected") and not case.photo_changed()
            if not (is_decided and case.entry and case.entry.reviewer and case.entry.pixels == change.entry.pixels):
                decision: Decision = "corrected" if change.entry.source == "drawn" else "accepted"
                self._decide(case, change, decision, reviewer, seconds, clicks)

    def mark_unusable(
        self,
        photo: str | Case,
        *,
        reviewer: str,
        seen: str | None = None,
        seconds: float = 0,
        clicks: int = 0,
        mask: AnyMask | None = None,
    ) -> None:
        """Leaves the photo out of every result. Its mask stays. `mask` is an unsaved edit, to keep as a version."""
        with self._deciding(photo, seen, mask, reviewer) as case:
            if mask is not None:
                self.set_aside(case, mask, reviewer)
            if (is_another := case.photo_changed()) or case.standing != "unusable":
                entry = self.draft(case) if case.file == "saved" and not is_another else without_mask(self.draft(case))
                if is_another:
                    entry = entry._replace(
                        origin=entry.origin.as_now(case.path), replacements=entry.replacements + case.has_mask
                    )
                self._decide(case, Change(entry), "unusable", reviewer, seconds, clicks)

    def set_aside(self, photo: str | Case, mask: AnyMask, reviewer: str) -> None:
        """Keeps an edit among the photo's versions, without making it the mask."""
        with (case := self._find(photo)).lock:
            entry, _, content = self._drawn(case, mask, "")
            entry = entry._replace(aside=True, pictures=(), decision="corrected", reviewer=reviewer)
            entry = self.stamped(case, entry._replace(decided_at=time_text()))
            self.keep_version(entry, content)
            self.files.note(entry.line(), durable=True)
            case.add(entry)

    def mark_for_correction(self, photo: str | Case, *, reviewer: str, seen: str | None = None) -> None:
        """Notes that an unchecked mask is not right. The photo stays unchecked, with the status `review`."""
        with self._deciding(photo, seen) as case:
            if case.standing == "predicted" and not self._version(case, None).needs_correction:
                entry = self.draft(case)._replace(**new_act(case), needs_correction=True, reviewer=reviewer)
                self.commit(case, Change(entry), durable=True)

    def reopen(self, photo: str | Case, *, seen: str | None = None) -> None:
        """Makes the photo unchecked, with the mask that it had before any decision. Corrections stay as versions."""
        with self._deciding(photo, seen) as case:
            now = self.draft(case)
            first = (one for one in case.history[::-1] if one.source != "drawn" and not (one.decision or one.aside))
            entry = next(first, None) or without_mask(now)
            entry = entry._replace(**UNDECIDED, before=new_act(case)["before"], outdated=entry.scale != now.scale)
            self._bring_back(case, [entry._replace(**{name: getattr(now, name) for name in SCALE_FIELDS})])

    def take_back(self, photo: str | Case, *, seen: str | None = None) -> None:
        """Undoes the photo's last decision or change of scale. Each further call goes one step further back."""
        with self._deciding(photo, seen) as case:
            if not case.entry or not (case.entry.before or case.entry.decision):
                raise DermsegError(f"{case.name} has no decision to take back")
            if earlier := [one for one in case.history if one.id in case.entry.before]:
                self._bring_back(case, earlier)
            else:
                self.reopen(case)

    def set_scale(
        self, photos: str | Case | Iterable[str | Case], scale: Scale | float | None, *, seen: str | None = None
    ) -> None:
        """Gives one photo or several a scale in millimetres a pixel; None clears it. No later call replaces it."""
        size = scale.mm_per_pixel if isinstance(scale, Scale) else scale
        if size is not None and not (is_amount(size) and size > 0):
            raise UsageError(f"a scale must be above 0, not {size!r}")
        scale = scale if scale is None or isinstance(scale, Scale) else Scale(float(scale), "given")
        named = [photos] if isinstance(photos, str | Case) or not isinstance(photos, Iterable) else photos
        cases = [self._find(photo) for photo in named]  # A wrong name changes no photo.
        for photo in cases:
            with self._deciding(photo, seen) as case:
                entry = self.draft(case)
                # Pictures have a scale bar, and a file's own pixels may not be square.
                outdated = bool(entry.outdated or entry.pictures or (entry.scale and entry.scale.source == "file"))
                rows = json.dumps([rescaled(row, scale) for row in json.loads(entry.rows)])
                entry = entry._replace(rows=rows, outdated=outdated, before=new_act(case)["before"])
                entry = entry._replace(scale=scale, scale_by_hand=True, scale_serial=case.next_serial)
                self.commit(case, Change(entry), durable=len(cases) == 1)
        self.files.flush()

    def _find(self, photo: str | Case) -> Case:
        if not self._is_open:
            raise UsageError("this study is closed")
        if not isinstance(photo, Case):
            if not self._by_name:
                cases = [case for case in self.cases if case.stem]
                self._by_name = {folded(case.name): case for case in cases} | {case.name: case for case in cases}
            name = Path(str(photo)).as_posix()
            if not (found := self._by_name.get(name) or self._by_name.get(folded(name))):
                raise UsageError(f"{self.path} has no mask for {name}; give the photo's name as in the `image` column")
            photo = found
        with suppress(DermsegError):  # Much can be done without the photo.
            self.locate(photo)
        return photo

    def _version(self, case: Case, version: str | None) -> Entry:
        if version is None:
            if not self.case(case).has_mask or not case.entry:
                raise DermsegError(f"{case.name} has no mask yet")
            return case.entry
        if not (entry := next((one for one in case.history if one.id == version and one.mask), None)):
            raise DermsegError(f"{case.name} has no version {version}")
        return entry

    def _file(self, case: Case, entry: Entry) -> Path:
        is_current = case.entry and case.file == "saved" and case.entry.pixels == entry.pixels
        return self.path / (str(case.entry.mask) if case.entry and is_current else entry.version)

    @contextmanager
    def _deciding(
        self, photo: str | Case, seen: str | None, edit: AnyMask | None = None, reviewer: str = ""
    ) -> Iterator[Case]:
        case = self._find(photo)
        with case.lock:
            self.look(case)
            is_stale = seen not in (None, case.revision)
            with suppress(DermsegError):  # A mask that another program spoilt can still be replaced.
                if case.file != "saved":
                    self.refresh(case)
            if is_stale:
                if edit is not None:
                    self.set_aside(case, edit, reviewer)
                kept = "" if edit is None else "; your edit is kept among its versions"
                raise ConflictError(f"{case.name} was saved from elsewhere since you opened it{kept}")
            if not case.entry:  # Taking back the first step leads to this state.
                blank = self.draft(case)
                self.commit(case, Change(blank._replace(origin=blank.origin.as_now(case.path))))
            yield case

    def _drawn(self, case: Case, mask: AnyMask, source: str) -> Change:
        path = self.locate(case)
        if isinstance(mask, Lesion):
            mask = outline_of(mask)
        if isinstance(mask, Outline) and not (
            isinstance(mask.photo.source, str | Path) and str(mask.photo.source) == path
        ):
            mask = mask.region  # The measures and pictures must be this photo's.
        if not isinstance(mask, Outline):
            mask = Outline.from_mask(path, mask.mask() if isinstance(mask, Region) else mask)
        lesion, pixels = mask.with_lesions(LesionList.from_mask(mask.region, "given")), pixel_digest(mask.region)
        entry = self.draft_for_new_mask(case)._replace(source=source or "drawn")
        taken = (one for one in reversed(case.history) if one.pixels == pixels and one.source != "drawn")
        if not source and (same := next(taken, None)):
            entry, lesion = entry._replace(source=same.source, method=same.method), with_verdict(lesion, same)
        return with_mask(entry, lesion, path, case.history, self.settings.get("ruler_mm"))

    def _decide(
        self, case: Case, change: Change, decision: Decision, reviewer: str, seconds: float, clicks: int
    ) -> None:
        if not isinstance(reviewer, str):
            raise UsageError(f"`reviewer` must be a name, not {reviewer!r}")
        if not (is_amount(seconds) and is_amount(clicks)):
            raise UsageError(f"`seconds` and `clicks` must be numbers of 0 or more, not {seconds!r} and {clicks!r}")
        entry = change.entry._replace(**new_act(case), decision=decision, reviewer=reviewer, decided_at=time_text())
        # The time that went into a decision counts even if that was taken back.
        seconds = seconds if isinstance(seconds, int) else float(seconds)  # JSON takes no NumPy number.
        seconds += max((one.review_seconds for one in case.history), default=0)
        clicks = int(clicks) + max((one.review_clicks for one in case.history), default=0)
        entry = entry._replace(needs_correction=False, review_seconds=seconds, review_clicks=clicks)
        case.error = ""
        self.commit(case, change._replace(entry=entry), durable=True)

    def _bring_back(self, case: Case, entries: list[Entry]) -> None:
        """Makes copies of earlier entries the photo's state. Several are a conflict again."""
        now, overrules = self.draft(case), new_act(case)["overrules"]
        for entry in entries:
            entry = entry._replace(
                act=new_act(case)["act"],
                overrules=overrules,
                stem=case.stem,
                extras=now.extras,
                mask=entry.mask and renamed(entry.mask, entry.stem, case.stem),
                pictures=now.pictures if entry.mask else (),
                outdated=entry.outdated or bool(now.extras),
                scale_serial=case.next_serial if entry.scale_serial != now.scale_serial else now.scale_serial,
            )
            is_same_photo = entry.origin.content == now.origin.content
            origin = now.origin if is_same_photo else entry.origin._replace(name=case.name)
            self._restore(case, entry._replace(origin=origin), durable=True)
        with suppress(DermsegError):  # The rows and pictures can follow later.
            self.refresh(case)


def is_amount(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def without_mask(entry: Entry) -> Entry:
    return entry._replace(source="", mask=None, checksum=None, pixels="", rows="[]", pictures=())


def rescaled(row: dict[str, Any], scale: Scale | None) -> dict[str, Any]:
    row = {name: value for name, value in row.items() if name not in (*IN_MILLIMETRES, "mm_per_pixel", "scale_source")}
    if not scale:
        return row
    sizes = {
        name: round(row[of] * scale.mm_per_pixel**power, 3) for name, (of, power) in IN_MILLIMETRES.items() if of in row
    }
    return row | sizes | {"mm_per_pixel": scale.mm_per_pixel, "scale_source": scale.source}
