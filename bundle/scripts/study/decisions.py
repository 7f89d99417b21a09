"""Saves what a person decides about the photos of an output folder. The review page and `Study` both use it."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, NotRequired, TypeAlias, TypedDict, Unpack, cast

from numpy.typing import ArrayLike

from ..errors import DermsegError, UsageError
from ..formats.masks import given_region, read_region
from ..formats.photos import read_photo
from ..imaging.arrays import Size
from ..imaging.lesion_list import LesionList
from ..imaging.outline import Region
from ..imaging.scales import Scale
from ..inference.photo_outline import SMALL_COPY, Outline
from ..inference.status import Status
from .case import Case
from .facts import OutlineSource, StoredOutline, Verdict, VerdictWord
from .folder_writer import ConflictError, FolderWriter
from .history import Step
from .lesion_numbers import drawn_lesions, earlier_lesions
from .mask_files import lesions_of
from .own_files import pixel_digest
from .record import folded
from .undo import steps_to_restore, steps_to_take_back
from .updates import Update
from .versions import Version, all_outlines, version_of

AnyMask: TypeAlias = Outline | LesionList | Region | str | os.PathLike[str] | ArrayLike


class Signature(TypedDict):
    """Who decides, and the work that it took."""

    reviewer: str
    seconds: NotRequired[float]
    clicks: NotRequired[int]
    notes: NotRequired[Mapping[str, Any] | None]  # whatever the review wants to keep with the verdict


class Decisions(FolderWriter):
    """Each method takes a case or a photo's name. A decision is on disk when its call returns.

    `seen` is the revision that the person was looking at. If the photo has changed since, ConflictError is raised.
    """

    def __init__(self, path: Path, share: tuple[int, int] | None = None) -> None:
        super().__init__(path, share)
        self._by_name: dict[str, Case] = {}

    @property
    def blind(self) -> bool:
        return bool(self.settings.get("blind"))

    @property
    def by_hand(self) -> bool:
        return bool(self.settings.get("by_hand"))

    def case(self, photo: str | Case) -> Case:
        """The photo, brought up to date."""
        case = self._find(photo)
        self.refresh(case)
        return case

    def versions(self, photo: str | Case) -> list[Version]:
        """Each mask that the photo has had and that is still kept, oldest first."""
        case = self._find(photo)
        entries = sorted(all_outlines(case), key=lambda entry: entry.step.serial)
        entries += case.history("outline").current
        newest = {entry.value.pixels: entry for entry in entries if entry.value.pixels}
        return [version_of(case, entry) for entry in newest.values() if self.mask_path(case, entry.value).exists()]

    def region(self, photo: str | Case, version: str | None = None, shape: Size | None = None) -> Region:
        """The current mask, or that of the version with this id. The photo is not read."""
        case = self._find(photo)
        return read_region(self.mask_path(case, self._stored(case, version)), shape)

    def lesions(self, photo: str | Case, version: str | None = None) -> LesionList:
        """As `region`, with the lesions in it."""
        case = self._find(photo)
        return lesions_of(self._stored(case, version), self.region(case, version), case.last_number)

    def outline(self, photo: str | Case, version: str | None = None) -> Outline:
        """As `lesions`, on the photo."""
        case = self._find(photo)
        return self.read_outline(case, self._stored(case, version))

    def accept(self, photo: str | Case, *, seen: str | None = None, **signature: Unpack[Signature]) -> None:
        """Takes the current mask and scale as right. If someone has done so before, that person's name stays."""
        with self._deciding(photo, seen) as case:
            outline = self._stored(case, None)
            if case.photo_changed():
                self.correct(case, self.lesions(case), **signature)
            else:
                self._approve(case, Update({"outline": outline}), signature)

    def correct(
        self,
        photo: str | Case,
        mask: AnyMask,
        *,
        source: OutlineSource = "",
        name: str = "",
        seen: str | None = None,
        **signature: Unpack[Signature],
    ) -> None:
        """Makes `mask` the photo's. `source` and `name` say whose outline it is, if the person took it unchanged.

        A LesionList is stored as it is. The lesions of any other mask take the numbers of those in their places.
        """
        with self._deciding(photo, seen, mask, signature["reviewer"]) as case:
            self._approve(case, self._update_for(case, mask, source, name), signature)

    def mark_unusable(
        self, photo: str | Case, *, mask: AnyMask | None = None, seen: str | None = None, **signature: Unpack[Signature]
    ) -> None:
        """Leaves the photo out of every result. Its mask stays. `mask` is an unsaved edit, to keep as a version."""
        with self._deciding(photo, seen, mask, signature["reviewer"]) as case:
            if mask is not None:
                self.set_aside(case, mask, signature["reviewer"])
            is_changed = case.photo_changed()
            if case.standing == "unusable" and not is_changed and not case.flag:
                return
            keeps_its_mask = case.mask_state == "saved" and not is_changed
            update = Update({"outline": case.outline}) if keeps_its_mask else self.update_maker(case).without_outline()
            self._decide(case, update, "unusable", signature)

    def set_aside(self, photo: str | Case, mask: AnyMask, reviewer: str) -> None:
        """Keeps an edit among the photo's versions, without making it the mask."""
        case = self._find(photo)
        with case.lock:
            self._put_on_record(case)
            update = self._update_for(case, mask, "", "")
            outline = update.facts["outline"]
            self.keep_copy(case, outline, update.mask)
            self.write_steps({case: [self.next_step(case, {"unsaved": outline}, reviewer)]}, durable=True)

    def mark_for_correction(self, photo: str | Case, *, reviewer: str, seen: str | None = None) -> None:
        """Notes that an unchecked mask is not right. The photo stays unchecked, with the status `review`."""
        with self._deciding(photo, seen) as case:
            outline = self._stored(case, None) if case.standing == "predicted" else None
            if outline and not case.needs_correction:
                check_signature(reviewer)
                verdict = Verdict("needs correction", outline.picture, outline.pixels)
                self.commit(case, Update({}), [self.next_step(case, {"verdict": verdict}, reviewer)], durable=True)

    def flag(self, photo: str | Case, reason: str) -> None:
        """Gives the photo the status `review` until its next decision. The decision that it has stays."""
        case = self._find(photo)
        with case.lock:
            if case.outline and case.flag != reason:
                self.write_steps({case: [self.next_step(case, {"flag": reason})]})

    def reopen(self, photo: str | Case, *, seen: str | None = None) -> None:
        """Makes the photo unchecked, with the mask that it had before any decision. Corrections stay as versions."""
        with self._deciding(photo, seen) as case:
            start = case.start or StoredOutline(case.picture)
            step = self.next_step(case, {"outline": start, "verdict": Verdict()} | without_flag(case), by="")
            self._return_to(case, [step])

    def set_scale(
        self,
        photos: str | Case | Iterable[str | Case],
        scale: Scale | float | None,
        *,
        reviewer: str = "",
        seen: str | None = None,
    ) -> None:
        """Gives one photo or several a scale in millimetres a pixel; None clears it. No later call replaces it."""
        size = scale.mm_per_pixel if isinstance(scale, Scale) else scale
        if size is not None and not (is_amount(size) and size > 0):
            raise UsageError(f"a scale must be above 0, not {size!r}")
        check_signature(reviewer)
        if size is not None and not isinstance(scale, Scale):
            scale = Scale(float(size), "given")
        named = [photos] if isinstance(photos, str | Case) or not isinstance(photos, Iterable) else photos
        cases = [self._find(photo) for photo in named]  # A wrong name changes no photo.
        for photo in cases:
            with self._deciding(photo, seen) as case:
                step = self.next_step(case, {case.scale_fact: scale}, reviewer)
                self.write_steps({case: [step]}, durable=len(cases) == 1)
        self.files.flush()

    def take_back(self, photo: str | Case, *, seen: str | None = None) -> None:
        """Undoes the photo's last decision or change of scale. Each further call goes one step further back."""
        with self._deciding(photo, seen) as case:
            self._return_to(case, steps_to_take_back(self, case))

    def restore(self, photo: str | Case, serial: int, *, seen: str | None = None) -> None:
        """Returns the photo to what people had decided when it had this serial. The page uses it to undo and redo."""
        with self._deciding(photo, seen) as case:
            steps = steps_to_restore(self, case, serial)
            if steps:
                self._return_to(case, steps)

    def _find(self, photo: str | Case) -> Case:
        if not isinstance(photo, Case):
            if not self._by_name:
                cases = [case for case in self.cases if case.stem]
                self._by_name = {folded(case.name): case for case in cases} | {case.name: case for case in cases}
            name = Path(str(photo)).as_posix()
            found = self._by_name.get(name) or self._by_name.get(folded(name))
            if not found:
                raise UsageError(f"{self.path} has no mask for {name}; give the photo's name as in the `image` column")
            photo = found
        with suppress(DermsegError):  # Much can be done without the photo.
            self.locate(photo)
        return photo

    def _stored(self, case: Case, version: str | None) -> StoredOutline:
        if version is None:
            self.refresh(case)
            if not case.has_mask or not case.outline:
                raise DermsegError(f"{case.name} has no mask yet")
            return case.outline
        for entry in all_outlines(case):
            if entry.value.pixels and entry.value.id == version:
                return entry.value
        raise DermsegError(f"{case.name} has no version {version}")

    @contextmanager
    def _deciding(
        self, photo: str | Case, seen: str | None, edit: AnyMask | None = None, reviewer: str = ""
    ) -> Iterator[Case]:
        case = self._find(photo)
        with case.lock:
            self.check_mask_file(case)
            is_out_of_date = seen not in (None, case.revision)
            if case.mask_state != "saved":
                with suppress(DermsegError):  # A mask that another program spoilt can still be replaced.
                    self.refresh(case)
            if is_out_of_date:
                if edit is not None:
                    self.set_aside(case, edit, reviewer)
                kept = "" if edit is None else "; your edit is kept among its versions"
                raise ConflictError(f"{case.name} was saved from elsewhere since you opened it{kept}")
            self._put_on_record(case)
            yield case

    def _put_on_record(self, case: Case) -> None:
        """Stores a new photo without an outline, so that its first decision has a state to be taken back to."""
        if not case.outline:
            self.commit(case, self.update_maker(case).without_outline())

    def _update_for(self, case: Case, mask: AnyMask, source: OutlineSource, name: str) -> Update:
        assert case.outline
        outline = self._on_its_photo(case, mask)
        template = case.outline._replace(source=source or "drawn", name=name, edited_outside=False)
        pixels = pixel_digest(outline.region)
        same = [one for one in case.outlines if one.pixels == pixels and one.source not in ("drawn", "")]
        # On the page, a person can also make a lesion of a speck, which changes no pixel.
        same = [one for one in same if not isinstance(mask, LesionList) or len(one.lesions) == len(mask)]
        if not same or source not in ("", same[-1].source):
            return self.update_maker(case).with_outline(outline, template, keep_numbers=isinstance(mask, LesionList))
        # The person returned to a mask that the review started from.
        template = same[-1]._replace(name=name or same[-1].name)
        outline = outline.with_lesions(lesions_of(template, outline.region))
        status = cast(Status, template.status)
        outline = replace(outline, confidence=template.confidence, status=status, reason=template.reason)
        return self.update_maker(case).with_outline(outline, template, keep_numbers=True)

    def _on_its_photo(self, case: Case, mask: AnyMask) -> Outline:
        """The measures and pictures must be this photo's, whichever photo an outline was made on."""
        photo = read_photo(self.locate(case), SMALL_COPY)
        lesions = mask.lesions if isinstance(mask, Outline) else mask
        if not isinstance(lesions, LesionList):
            region = lesions if isinstance(lesions, Region) else given_region(lesions, photo.shape)
            lesions = drawn_lesions(region, earlier_lesions(case))
        if lesions.shape != photo.shape:
            raise DermsegError(
                f"the mask's shape is {lesions.shape}, but the photo's height and width are {photo.shape}"
            )
        return Outline.from_lesions(photo, lesions)

    def _approve(self, case: Case, update: Update, signature: Signature) -> None:
        outline: StoredOutline = update.facts["outline"]
        start = case.start
        replaces_a_given_mask = outline.source == "model" and start is not None and start.source != "model"
        word: VerdictWord = "corrected" if outline.source == "drawn" or replaces_a_given_mask else "accepted"
        is_approved = case.standing in ("accepted", "corrected") and case.reviewer and not case.photo_changed()
        if not (is_approved and case.outline and is_same_outline(case.outline, outline)):
            self._decide(case, update, word, signature)
            return
        # A second look changes nothing, unless it answers a doubt that came up since.
        mm_per_pixel = case.scale.mm_per_pixel if case.scale else None
        verdict = case.verdict._replace(mm_per_pixel=mm_per_pixel, notes=signature.get("notes") or case.verdict.notes)
        if verdict != case.verdict or case.flag:
            facts = {"outline": case.outline, "verdict": verdict} | without_flag(case)
            self.commit(case, Update({}), [self.next_step(case, facts, case.reviewer, case.decided_at)], durable=True)

    def _decide(self, case: Case, update: Update, word: VerdictWord, signature: Signature) -> None:
        """The step names the outline even if that stays, so that no prediction from another copy takes its place."""
        reviewer, seconds, clicks = signature["reviewer"], signature.get("seconds", 0), signature.get("clicks", 0)
        check_signature(reviewer, seconds, clicks)
        outline = update.facts.pop("outline")
        seconds = seconds if isinstance(seconds, int) else float(seconds)  # JSON takes no NumPy number.
        verdict = case.next_verdict(word, outline, seconds, int(clicks))
        verdict = verdict._replace(notes=signature.get("notes") or verdict.notes)
        facts = {"outline": outline, "verdict": verdict} | without_flag(case)
        case.error = ""
        self.commit(case, update, [self.next_step(case, facts, reviewer)], durable=True)

    def _return_to(self, case: Case, steps: Sequence[Step]) -> None:
        """Stores steps whose outline, if they have one, is in the record's copies."""
        outlines = [step.facts["outline"] for step in steps if "outline" in step.facts]
        words = [step.facts["verdict"].word for step in steps if "verdict" in step.facts]
        is_decided = "accepted" in words or "corrected" in words
        masks = [self.copied_mask(case, outline, is_decided) for outline in outlines]
        # Of several outlines in conflict, `refresh` writes the one that counts.
        self.commit(case, Update({}, mask=masks[0] if len(masks) == 1 else None), steps, durable=True)
        with suppress(DermsegError):  # The rows and pictures can follow later.
            self.refresh(case)


def is_same_outline(first: StoredOutline, second: StoredOutline) -> bool:
    numbers = [sorted(lesion["number"] for lesion in outline.lesions) for outline in (first, second)]
    return first.pixels == second.pixels and numbers[0] == numbers[1]


def without_flag(case: Case) -> dict[str, Any]:
    return {"flag": ""} if case.flag else {}


def is_amount(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def check_signature(reviewer: object, seconds: object = 0, clicks: object = 0) -> None:
    if not isinstance(reviewer, str):
        raise UsageError(f"`reviewer` must be a name, not {reviewer!r}")
    if not (is_amount(seconds) and is_amount(clicks)):
        raise UsageError(f"`seconds` and `clicks` must be numbers of 0 or more, not {seconds!r} and {clicks!r}")
