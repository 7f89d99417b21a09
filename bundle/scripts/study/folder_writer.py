"""Writes to an output folder: it adds steps to the record, and keeps the masks and the table in step with them."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ..errors import DermsegError
from ..formats.masks import read_region
from ..formats.photos import read_photo
from ..formats.snapshots import snapshot_of
from ..imaging.polygons import union
from ..inference.photo_outline import SMALL_COPY, Outline
from ..inference.status import Status
from ..parallel import in_order
from ..storage.checksums import checksum, checksum_of
from ..storage.locks import entrance, locked_share, share_suffix
from ..wording import counted
from .case import Case, mask_name_of
from .facts import Row, StoredOutline, StoredPhoto
from .formats_1_and_2 import migrate
from .history import Step
from .lesion_numbers import drawn_lesions, earlier_lesions
from .lesion_table import LesionTable
from .mask_files import lesions_of
from .merge_notes import notes_on_conflicts, notes_on_unused_copies
from .out_of_date import is_behind, needs_the_photo
from .own_files import LESION_TABLE, pixels_in, time_text
from .photo_identity import digest, stamp
from .record import Record, folded
from .updates import Update, UpdateMaker


class ConflictError(DermsegError):
    """The photo's mask or decision changed after the caller last saw it."""


class FolderWriter(Record):
    """Locks the folder, or one shard's `share` of it, until `release`. Safe to share between threads."""

    def __init__(self, path: Path, share: tuple[int, int] | None = None) -> None:
        self.suffix = share_suffix(share)
        self.table = path / LESION_TABLE.replace(".", f"{self.suffix}.")
        self.done: defaultdict[str, list[Case]] = defaultdict(list)  # by what was done to them, such as "renamed"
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
            if not share:  # A shard looks only at its own photos.
                for case in self.cases:
                    self.check_mask_file(case)
            self.lesion_table = LesionTable(self, self.table.name)
            self._held = opening.pop_all()
        self.claimed_stems = tell_namesakes_apart(self.cases)

    def release(self) -> None:
        self._held.close()

    @property
    def notes(self) -> list[str]:
        """Sentences on what was found in the folder and done about it."""
        counts = {what: sum(not case.error for case in cases) for what, cases in self.done.items()}
        lines = [counted(count, f"was {what}", f"were {what}") for what, count in counts.items() if count]
        return [*lines, *notes_on_conflicts(self), *self.lesion_table.notes, *notes_on_unused_copies(self, self.table)]

    def update_maker(self, case: Case) -> UpdateMaker:
        return UpdateMaker.of(case, self.trails)

    # Reading

    def locate(self, case: Case) -> str:
        if not case.path and case.photo:
            case.path = str(self.find_photo(case.origin)[0] or "")
        if not case.path:
            raise DermsegError(f"cannot find {case.name}; `dermseg predict PHOTOS -o {self.path}` notes where it is")
        return case.path

    def mask_path(self, case: Case, outline: StoredOutline) -> Path:
        is_on_disk = case.mask_state == "saved" and case.outline and case.outline.pixels == outline.pixels
        return self.path / (str(case.mask_name) if is_on_disk else outline.copy_in_record(case.key))

    def read_outline(self, case: Case, stored: StoredOutline) -> Outline:
        """A stored outline on its photo, with the status and the confidence that it came with."""
        photo = read_photo(snapshot_of(self.locate(case)), SMALL_COPY)  # Its pixels may be needed much later.
        if not stored.pixels:
            return Outline.from_region(photo, union([], photo.shape))
        lesions = lesions_of(stored, read_region(self.mask_path(case, stored), photo.shape), case.last_number)
        outline = Outline.from_lesions(photo, lesions)
        return replace(outline, confidence=stored.confidence, status=cast(Status, stored.status), reason=stored.reason)

    # Writing

    def commit(self, case: Case, update: Update, decision: Sequence[Step] = (), durable: bool = False) -> None:
        """Stores what a command found out, and the steps of a person's `decision`.

        Hold the case's lock, and call `check_mask_file` first. The mask is written last. Until then, its file counts
        as stale.
        """
        self._give_key(case, update)
        changed = {fact: value for fact, value in update.facts.items() if is_news(case, fact, value)}
        steps = [self.next_step(case, changed)] if changed else []
        steps += decision
        new_facts = {fact: value for step in steps for fact, value in step.facts.items()}
        outline: StoredOutline = new_facts.get("outline") or case.outline  # type: ignore[assignment]
        photo: StoredPhoto = new_facts.get("photo") or case.photo  # type: ignore[assignment]
        mask_name = mask_name_of(photo.stem, outline) if outline.pixels else None
        self._make_room(case, mask_name, writes_mask=bool(update.mask))
        if "outline" in new_facts and (decision or (case.mask_name and case.outline != outline)):
            self._keep_both_masks(case, outline, update.mask, durable)

        pictures = {name: content for name, content in update.pictures.items() if self.files.is_free(name)}
        checksums = {name: checksum_of(content) for name, content in pictures.items()}
        if mask_name and update.mask:
            checksums[mask_name] = checksum_of(update.mask)
        if case.is_decided and case.scale_fact in changed:
            self.done["reviewed before, and got another scale from this call"].append(case)
        if steps:
            self.write_steps({case: steps}, checksums, durable)
        elif checksums:
            self.files.note({"files": checksums})
        self.claimed_stems.add(folded(photo.stem))
        try:
            self._write_files(case, pictures, update.mask, durable)
        except OSError as error:
            self.check_mask_file(case)
            if not durable:
                raise
            case.error = f"the decision is saved, but its mask or pictures could not be written ({error.strerror})"

    def _give_key(self, case: Case, update: Update) -> None:
        """A photo gets the same key in each folder that meets it under this name, so those folders can be merged."""
        if case.key:
            return
        photo: StoredPhoto = update.facts["photo"]
        with self._key_lock:
            key = digest(ascii(photo.stem + photo.origin.content).encode())
            while key in self._keys:
                key = digest(ascii(key).encode())
            case.key = key
            self._keys.add(key)

    def _make_room(self, case: Case, new_name: str | None, writes_mask: bool) -> None:
        """Makes sure that no one's work is lost when the mask is written, moved or removed."""
        old_name = case.mask_name
        if old_name and checksum(self.path / old_name) != case.file_checksum:
            raise ConflictError(f"{old_name} was changed by another program just now, so it was left as it is")
        if new_name and new_name != old_name and not self._is_replaceable(new_name):
            self.files.check_free(new_name)
        is_foreign = case.mask_state == "edited" or (
            case.mask_state == "stale" and not self._is_replaceable(str(old_name))
        )
        if old_name and is_foreign and (writes_mask or new_name != old_name):
            self.files.keep_edited(old_name)
            if not new_name:
                (self.path / old_name).unlink()

    def _is_replaceable(self, mask: str) -> bool:
        return self.files.is_free(mask) or pixels_in(self.path / mask) in self.by_pixels

    def _keep_both_masks(self, case: Case, new: StoredOutline, content: bytes | None, durable: bool) -> None:
        """From a photo's second mask or first decision on, the record has copies. A merge may overwrite the file."""
        if case.outline and case.mask_state == "saved":
            self.keep_copy(case, case.outline, durable=durable)
        if content or (new.pixels and new.checksum == case.file_checksum):
            self.keep_copy(case, new, content, durable)

    def keep_copy(self, case: Case, outline: StoredOutline, content: bytes | None = None, durable: bool = True) -> None:
        """Without `content`, the mask's file is copied."""
        copy = outline.copy_in_record(case.key)
        if not (self.path / copy).exists():
            self.files.put(copy, content or (self.path / str(case.mask_name)).read_bytes(), durable)

    def _write_files(self, case: Case, pictures: Mapping[str, bytes], mask: bytes | None, durable: bool) -> None:
        for name, content in pictures.items():
            self.files.put(name, content)
        if mask and case.mask_name:
            self.files.put(case.mask_name, mask, durable)
            case.mask_state, case.file_checksum = "saved", checksum_of(mask)
        else:
            self.check_mask_file(case)
        if case.serial > 1:
            self.remove_old_files(case)

    def remove_old_files(self, case: Case) -> None:
        """Removes the files of the photo's earlier names and outlines, unless someone edited them."""
        assert case.photo
        own_stem = case.photo.stem

        def is_still_ours(stem: str) -> bool:
            return stem == own_stem or folded(stem) not in self.claimed_stems

        stems = {entry.value.stem for entry in case.history("photo").entries}
        masks = {
            mask_name_of(stem, one) for stem in filter(is_still_ours, stems) for one in case.outlines if one.pixels
        }
        for name in masks - {str(case.mask_name)}:
            if self._is_replaceable(name):
                (self.path / name).unlink(missing_ok=True)

        kept = case.extra_files.checksums if case.extra_files and case.mask_name else {}
        pictures = {name for entry in case.history("pictures").entries for name in entry.value.checksums}
        for name in pictures.difference(kept):
            # The longest stem that fits is the one that it was named after.
            stem = max((one for one in stems if name.partition("/")[2].startswith(f"{one}_")), key=len, default="")
            if is_still_ours(stem):
                self.files.remove([name])

    def copied_mask(self, case: Case, outline: StoredOutline, is_decided: bool) -> bytes | None:
        """The record's copy of a mask. Only an unchecked one may be missing, since it can be predicted again."""
        copy = outline.copy_in_record(case.key)
        if outline.pixels and (self.path / copy).exists():
            return (self.path / copy).read_bytes()
        if outline.pixels and is_decided:
            raise DermsegError(f"its reviewed mask is gone, and so is {copy}; restore it from a copy of the folder")
        return None

    def write_mask_again(self, case: Case, photo: StoredPhoto | None = None) -> None:
        assert case.outline
        mask = self.copied_mask(case, case.outline, case.verdict.word in ("accepted", "corrected"))
        self.commit(case, Update({"photo": photo} if photo else {}, mask=mask))

    # Keeping the files in step

    def refresh(self, case: Case) -> None:
        """Takes in an edit from another program, restores a stale mask, and brings rows and pictures up to date."""
        with case.lock:
            self.check_mask_file(case)
            if not is_behind(self, case):
                return
            if case.mask_state == "edited":
                self._take_in_edit(case)
                return
            if case.mask_name and case.mask_state != "saved":
                what = "another mask in the file" if case.mask_state == "stale" else "no mask file"
                self.write_mask_again(case)
                self.done[f"found with {what}; the stored mask was written again"].append(case)
            if not case.path:
                path, is_same = self.find_photo(case.origin)
                case.path = str(path) if is_same else ""
            maker = self.update_maker(case)
            # A changed photo must not pass for the one that the mask was made for.
            if not case.path or case.photo_changed():
                self.commit(case, Update({"photo": maker.photo}))
                return
            if stamp(case.path) != case.origin.stamp:
                maker = maker._replace(photo=maker.photo._replace(origin=maker.photo.origin.as_now(case.path)))
            if case.outline and needs_the_photo(self, case):
                self.commit(case, maker.measured(self.read_outline(case, case.outline)))
            else:
                self.commit(case, maker.plain_update())

    def _take_in_edit(self, case: Case) -> None:
        """The user's file stays as it is."""
        assert case.outline
        path = self.path / str(case.mask_name)
        photo = read_photo(self.locate(case), SMALL_COPY)
        try:
            mask = read_region(path, photo.shape, strict=True)  # An inverted or unfilled edit must not be measured.
        except DermsegError as error:
            raise DermsegError(f"{error}. To get the earlier mask back, delete the file") from None
        outline = Outline.from_lesions(photo, drawn_lesions(mask, earlier_lesions(case)))
        template = case.outline._replace(source="drawn", name="", edited_outside=True)
        update = self.update_maker(case).with_outline(outline, template)
        stored = update.facts.pop("outline")._replace(checksum=case.file_checksum)
        facts = {"outline": stored, "verdict": case.next_verdict("corrected", stored)._replace(mm_per_pixel=None)}
        unseen = [entry.step.id for entry in case.unseen]
        step = self.next_step(case, facts, by="", at=time_text(path.stat().st_mtime), unseen=unseen)
        self.commit(case, update._replace(mask=None), [step], durable=True)

    def fail(self, case: Case, error: DermsegError) -> None:
        """Whatever the photo had here stays. The table may be passed on, so the cause names no folder."""
        cause = str(error)
        if case.path:
            for photo in (os.path.abspath(case.path), Path(case.path), case.path):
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
        self.lesion_table.write()


def is_news(case: Case, fact: str, value: Any) -> bool:
    """Whether a command's value is to be stored. It never replaces a scale that a person set meanwhile."""
    if fact == case.scale_fact and case.scale_by is not None:
        return False
    current = case.history(fact).current
    return len(current) != 1 or bool(current[0].value != value)


def tell_namesakes_apart(cases: Iterable[Case]) -> set[str]:
    """After a merge, two photos may have one name. Returns the stems, as any file system would compare them."""
    stems: set[str] = set()
    names: set[str] = set()
    for case in cases:
        if folded(case.stem) in stems:
            case.stem += f"_{case.key[:6]}"
        if case.name in names:
            case.name = f"{case.key[:6]}/{case.name}"
        stems.add(folded(case.stem))
        names.add(case.name)
    return stems
