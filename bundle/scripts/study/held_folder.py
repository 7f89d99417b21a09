"""An output folder that one job holds. It adds to the record, and keeps the masks and the table in step with it."""

import os
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..errors import DermsegError
from ..formats.masks import read_region
from ..imaging.scales import Scale
from ..parallel import in_order
from ..storage.checksums import checksum, checksum_of
from ..storage.locks import entrance, locked_share, share_suffix
from .entries import SCALE_FIELDS, Case, Entry, Record, Row
from .lesion_rows import Change, stored_lesion, with_rows
from .lesion_table import LesionTable
from .older_formats import migrate
from .own_files import RECORD, pixel_digest, pixels_in, time_text
from .photo_identity import Origin, digest, stamp

UNDECIDED: dict[str, Any] = {"decision": "", "reviewer": "", "decided_at": "", "needs_correction": False}


class ConflictError(DermsegError):
    """The photo's mask or decision changed after the caller last saw it."""


def new_act(case: Case) -> dict[str, Any]:
    """The fields that make an entry overrule all that is known of its photo."""
    acts, ids = [head.act for head in case.heads], [head.id for head in case.heads]
    return {"act": os.urandom(8).hex(), "overrules": acts or [""], "before": ids}


class HeldFolder(Record):
    """Safe to share between threads."""

    def __init__(self, path: Path, share: tuple[int, int] | None = None) -> None:
        self.suffix, self.table = share_suffix(share), path / f"lesions{share_suffix(share)}.csv"
        self.counts: Counter[str] = Counter()  # of photos, by what was done about them
        self.asked: dict[str, Any] = {}  # the extras that the job wants for its photos
        self._key_lock = threading.Lock()
        with ExitStack() as opening:
            opening.enter_context(locked_share(path, share))
            super().__init__(path)
            if self.older:
                with entrance(path):  # Another shard may be migrating it, or have done so.
                    super().__init__(path)
                    if self.older:
                        migrate(self.files, self.older)
                    super().__init__(path)
            opening.callback(self.files.close)
            self._keys = {case.key for case in self.cases}
            for case in () if share else self.cases:  # A shard looks only at its own.
                self.look(case)
            self.lesion_table = LesionTable(self, self.table.name)
            self._held = opening.pop_all()
        self._claimed = self._part_namesakes()

    def release(self) -> None:
        self._held.close()

    def _part_namesakes(self) -> set[str]:
        """After a merge, two photos may have one name. Returns the stems, as any file system would compare them."""
        stems: set[str] = set()
        names: set[str] = set()
        for case in self.cases:
            case.stem += f"_{case.key[:6]}" if folded(case.stem) in stems else ""
            case.name = f"{case.key[:6]}/{case.name}" if case.name in names else case.name
            stems.add(folded(case.stem))
            names.add(case.name)
        return stems

    def locate(self, case: Case) -> str:
        if not case.path and case.entry and (photo := self.find_photo(case.entry)[0]):
            case.path = str(photo)
        if not case.path:
            raise DermsegError(f"cannot find {case.name}; `dermseg predict PHOTOS -o {self.path}` notes where it is")
        return case.path

    def draft(self, case: Case) -> Entry:
        """The photo's entry, with the names, extras and scale that it should have now."""
        entry = case.entry or Entry(Origin(case.name), case.stem)
        trail = self.trails.to(os.path.dirname(case.path)) if case.path else entry.origin.trail
        origin = entry.origin._replace(name=case.name, batch=case.batch, trail=trail)
        entry = entry._replace(origin=origin, extras={**entry.extras, **self.asked})
        if entry.stem != case.stem:
            mask, *pictures = (name and renamed(name, entry.stem, case.stem) for name in (entry.mask, *entry.pictures))
            entry = entry._replace(stem=case.stem, mask=mask, pictures=tuple(filter(None, pictures)))
        if len(case.history) > 1:  # A scale that was drawn in another copy of the folder
            last = max(case.history, key=lambda one: one.scale_serial * (one.origin.content == origin.content))
            if last.scale_serial > entry.scale_serial and last.origin.content == origin.content:
                entry = entry._replace(**{name: getattr(last, name) for name in SCALE_FIELDS})
        if case.given_scale and not entry.scale_by_hand:
            entry = entry._replace(scale=Scale(case.given_scale, "given"))
        return entry

    def draft_for_new_mask(self, case: Case) -> Entry:
        entry = self.draft(case)
        if case.photo_changed():  # Only a given scale holds for another picture.
            given = entry.scale if entry.scale and entry.scale.source == "given" and not entry.scale_by_hand else None
            given = Scale(case.given_scale, "given") if case.given_scale else given
            return entry._replace(scale=given, scale_by_hand=False, ruler_mm=None)
        return entry

    def keep_version(self, entry: Entry, content: bytes | None = None, durable: bool = True) -> None:
        if not (self.path / entry.version).exists():
            self.files.put(entry.version, content or (self.path / str(entry.mask)).read_bytes(), durable)

    def _is_replaceable(self, mask: str) -> bool:
        return self.files.is_free(mask) or pixels_in(self.path / mask) in self.by_pixels

    def stamped(self, case: Case, entry: Entry) -> Entry:
        with self._key_lock:
            key = entry.stem + entry.origin.content
            while not case.key:  # The same in each folder that meets this photo under this name.
                key = digest(ascii(key).encode())
                case.key = "" if key in self._keys else key
            self._keys.add(case.key)
        return entry._replace(photo=case.key, id=os.urandom(8).hex(), serial=case.next_serial)

    def commit(self, case: Case, change: Change, durable: bool = False) -> None:
        """Hold the case's lock, and `look` first. The mask is written last: until then its file counts as stale."""
        earlier, entry = case.entry, self.stamped(case, change.entry)
        old_name = earlier.mask if earlier else None
        if old_name and checksum(self.path / old_name) != case.on_disk:
            raise ConflictError(f"{old_name} was changed by another program just now, so it was left as it is")
        if entry.mask and entry.mask != old_name and not self._is_replaceable(entry.mask):
            self.files.check_free(entry.mask)
        if old_name and case.file == "edited" and (change.mask or entry.mask != old_name):
            self.files.keep_edited(old_name)
            if not entry.mask:
                (self.path / old_name).unlink()
        if entry.act:  # From a person's first act on, every mask of the photo is kept.
            if earlier and case.file == "saved":
                self.keep_version(earlier)
            if entry.mask and (change.mask or case.on_disk == entry.checksum):
                self.keep_version(entry, change.mask)
        free = {name: content for name, content in (change.pictures or {}).items() if self.files.is_free(name)}
        checksums = {name: checksum_of(content) for name, content in free.items()}
        if entry.mask and entry.checksum is not None:
            checksums[entry.mask] = entry.checksum
        self.files.note({"files": checksums, **entry.line()}, durable=durable)
        if entry.act and not (earlier and earlier.act == entry.act):
            self.new_acts.add(entry.act)
        case.add(entry)
        self._claimed.add(folded(entry.stem))
        try:
            for name, content in free.items():
                self.files.put(name, content)
            if change.mask and entry.mask:
                self.files.put(entry.mask, change.mask, durable)
            self._tidy(case)
        except OSError as error:
            self.look(case)
            if not durable:
                raise
            case.error = f"the decision is saved, but its mask or pictures could not be written ({error.strerror})"
            return
        if change.mask:
            case.file, case.on_disk = "saved", entry.checksum
        else:
            self.look(case)

    def _tidy(self, case: Case) -> None:
        """Removes the files of the photo's earlier names and masks, unless they were edited."""
        entry = case.entry or case.history[-1]
        for one in case.history:
            if one is not entry and (one.stem == entry.stem or folded(one.stem) not in self._claimed):
                self.files.remove(set(one.pictures) - set(entry.pictures))
                if one.mask and one.mask != entry.mask and self._is_replaceable(one.mask):
                    (self.path / one.mask).unlink(missing_ok=True)

    def rename(self, cases: Sequence[Case], others: Iterable[Case] = ()) -> None:
        """Moves files to their photos' new stems. All masks leave before any arrives, since photos may swap names."""
        self._claimed = {folded(case.stem) for case in (*cases, *others)}
        moving = [case for case in cases if case.entry and case.entry.stem != case.stem]
        for case in moving:
            if case.file == "edited":
                stem, case.stem = case.stem, case.history[-1].stem
                self.attempt_refresh(case)
                case.stem = case.stem if case.error else stem
            if case.entry and case.file == "saved":
                self.keep_version(case.entry, durable=bool(case.entry.act))
                (self.path / str(case.entry.mask)).unlink()
        # After a merge, the files that leave may have lain over those of a photo that keeps its name.
        left = {case.entry.stem for case in moving if case.entry}
        covered = [case for case in cases if case.entry and case.entry.stem == case.stem and case.stem in left]
        covered = [case for case in covered if case.file != "edited"]
        for case in (*moving, *covered):
            assert case.entry
            for old, new in zip(case.entry.pictures, self.draft(case).pictures, strict=True):
                if (written := self.files.find(old)) and not (self.path / new).exists():
                    self.files.note({"files": {new: written.checksum}})
                    (self.path / old).rename(self.path / new)
            self.look(case)
            try:
                self._restore(case, self.draft(case)._replace(outdated=bool(case.entry.pictures)))
            except DermsegError as error:
                self.fail(case, error)
        for case in cases:  # A copy of the folder from before a renaming brings the old files back.
            if len(case.history) > 1 and any(one.stem != case.stem for one in case.history) and not case.error:
                self._tidy(case)
        if moving:
            self.counts[f"were renamed, and so were their files. {RECORD}/ still holds the old names"] += len(moving)

    def _restore(self, case: Case, entry: Entry, durable: bool = False) -> None:
        """Commits an entry whose mask comes from the record's copy."""
        copy = self.path / entry.version
        content = copy.read_bytes() if entry.mask and copy.exists() else None
        if entry.mask and entry.decision in ("accepted", "corrected") and not content:
            raise DermsegError(f"its {entry.decision} mask is gone, and so is {entry.version}; restore it from a copy")
        self.commit(
            case, Change(entry._replace(checksum=checksum_of(content)) if content else entry, None, content), durable
        )

    def is_behind(self, case: Case) -> bool:
        """Whether `refresh` has something to do."""
        if not (entry := case.entry):
            return False
        if entry.mask and case.file != "saved":
            # A prediction that was deleted is made anew.
            is_kept = (entry.decision or case.file == "stale") and (self.path / entry.version).exists()
            return bool(case.file == "edited" or is_kept or entry.decision in ("accepted", "corrected"))
        wanted = self.draft(case)
        is_touched = case.path and stamp(case.path) != entry.origin.stamp
        return bool(is_touched or wanted != entry or case.on_disk != entry.checksum or self._needs_rows(entry, wanted))

    def _needs_rows(self, entry: Entry, wanted: Entry) -> bool:
        lacks_ruler = self.settings.get("ruler_mm") not in (None, entry.ruler_mm) and not entry.scale_by_hand
        if entry.decision == "unusable":
            return entry.outdated and bool(entry.mask)
        if entry.outdated or lacks_ruler or (wanted.extras, wanted.scale) != (entry.extras, entry.scale):
            return True
        return bool(self.asked) and not all((self.path / name).exists() for name in entry.pictures)

    def refresh(self, case: Case) -> None:
        """Takes in an edit from another program, restores a stale mask, and brings rows and pictures up to date."""
        with case.lock:
            self.look(case)
            if not self.is_behind(case):
                return
            assert case.entry
            if case.entry.mask and case.file in ("stale", "missing"):
                what = "had an older mask in their file" if case.file == "stale" else "had lost their mask's file"
                self._restore(case, case.entry._replace(outdated=bool(case.entry.pictures)))
                self.counts[f"{what}; the decision stands, and the file was written again"] += 1
            earlier, entry = case.entry, self.draft(case)
            if case.file == "edited":
                mask = self.path / str(earlier.mask)
                self.locate(case)
                region = read_region(mask, strict=True)  # An inverted or unfilled edit must not be measured as it is.
                entry = entry._replace(**UNDECIDED | new_act(case), source="drawn", pixels=pixel_digest(region))
                entry = entry._replace(decision="corrected", decided_at=time_text(mask.stat().st_mtime), outdated=True)
                entry = entry._replace(overrules=[one.act for one in case.heads if one not in case.unseen] or [""])
            change = Change(entry._replace(checksum=case.on_disk))
            if not case.path and (photo := self.find_photo(earlier))[1]:
                case.path = str(photo[0])
            # A changed photo must not pass for the one that the mask was made for.
            if is_same := bool(case.path) and not case.photo_changed():
                change = Change(change.entry._replace(origin=entry.origin.as_now(case.path)))
            if case.file == "edited" or (is_same and self._needs_rows(earlier, entry)):
                lesion = stored_lesion(case.path, self.path / entry.mask if entry.mask else None, entry)
                change = with_rows(change.entry, lesion, case.path, case.history, self.settings.get("ruler_mm"))
            if change.entry != earlier or change.pictures:
                self.commit(case, change, durable=case.file == "edited")

    def fail(self, case: Case, error: DermsegError) -> None:
        """Whatever the photo had here stays. The table may be passed on, so the cause names no folder."""
        cause = str(error)
        for photo in (os.path.abspath(case.path), Path(case.path), case.path) if case.path else ():
            cause = cause.replace(f"{photo}: ", "")
        case.error = cause.replace(f"{self.path}{os.sep}", "")

    def attempt_refresh(self, case: Case) -> None:
        try:
            self.refresh(case)
        except DermsegError as error:
            self.fail(case, error)

    def catch_up(self, cases: Iterable[Case], threads: int | None = None) -> None:
        for _ in in_order(self.attempt_refresh, cases, threads):
            pass

    def rows(self) -> list[Row]:
        """The whole table, without the user's own columns."""
        usual = self.usual_scale()
        return [row for case in self.listed() for row in case.rows(usual)]

    def write_table(self) -> None:
        self.lesion_table.write("measure" in self.asked)


def folded(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()


def renamed(name: str, old_stem: str, new_stem: str) -> str:
    folder, slash, file = name.rpartition("/")
    return f"{folder}{slash}{new_stem}{file.removeprefix(old_stem)}"
