"""One pass over some photos into an output folder: which masks to make, and which to keep."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..errors import DermsegError, UsageError
from ..inference.photo_outline import Outline
from ..inference.photo_outputs import Extras, probability_name
from ..parts import parse_part
from ..storage.model_files import identity
from ..study.entries import Case, Entry, Method
from ..study.held_folder import UNDECIDED, new_act
from ..study.lesion_rows import Change, with_mask
from ..study.photo_identity import content_id
from ..study.study import Study
from .given_scales import millimetres
from .inputs import find_inputs
from .output_names import name_photos

NO_EXTRAS = Extras()


class Order(NamedTuple):
    """All that a worker needs to turn a photo's lesion into files and rows."""

    path: str
    draft: Entry
    history: Sequence[Entry]
    ruler_mm: float | None

    def carry_out(self, lesion: Outline) -> Change:
        return with_mask(self.draft, lesion, self.path, self.history, self.ruler_mm)


class Job:
    """Give each of `todo` to `save` or `fail`, from any thread; then call `finish`. It holds the folder until `close`.

    A prediction that nobody has decided on is redone if its photo changed, with `replace`, or if the call names another
    model (`model_named`), threshold or `all_lesions`. A default that changed with an upgrade redoes nothing.
    """

    def __init__(
        self,
        given: Sequence[Path],
        folder: Path,
        method: Method,
        extras: Extras = NO_EXTRAS,
        *,
        model_named: bool = False,
        replace: bool = False,
        mm_per_pixel: float | Path | None = None,
        shard: str | None = None,
        ruler_mm: float | None = None,
        terms: Sequence[str] = (),
        blind: bool = False,
        by_hand: bool = False,
        reviewing: bool = False,
    ) -> None:
        share = parse_part(shard, "shard") if shard else None
        inputs, self.notes = find_inputs(given)
        scales = millimetres(mm_per_pixel, [photo.name for photo in inputs], self.notes)
        self.method, self.extras = method, extras
        self._model_named, self._replace = model_named, replace
        self.todo: list[Case] = []
        self._behind: list[Case] = []  # Their masks stay; their rows or pictures must be brought up to date.
        self.study = study = Study(folder, share=share, for_job=True)
        with ExitStack() as planning:
            planning.callback(self.close)
            self._check_blindness(blind or by_hand, reviewing)
            study.set(blind=blind or by_hand, by_hand=by_hand, ruler_mm=ruler_mm)
            study.set(**{f"terms of {method.model}": list(terms)})
            study.asked = extras.asked()
            # Every shard names all the photos, so that they agree on the names.
            named = list(zip(inputs, name_photos(inputs, study.cases, study.trails), scales, strict=True))
            named = named[share[0] - 1 :: share[1]] if share else named
            self.cases: list[Case] = []
            for photo, (known, name, stem), scale in named:
                self.cases.append(case := known or Case(name, stem))
                case.name, case.stem, case.given_scale = name, stem, scale
                case.path, case.batch = photo.path, photo.batch
                if share:
                    study.look(case)
            present = set(self.cases)
            others = [] if share else [case for case in study.cases if case not in present]
            self._note_gone(others)
            everyone, study.cases = study.cases, [*others, *self.cases]
            study.rename(study.cases, everyone)
            self._behind += [case for case in others if case.file != "saved" and study.is_behind(case)]
            for case, (photo, _, _) in zip(self.cases, named, strict=True):
                self._plan(case, photo.fault)
            planning.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.study.release()

    def _note_gone(self, others: Sequence[Case]) -> None:
        """Names the photos that have left the folders of this call."""
        batches = {case.batch for case in self.cases} | {case.entry.origin.batch for case in self.cases if case.entry}
        origins = (case.entry.origin for case in others if case.entry and case.batch and case.batch in batches)
        if gone := [origin.name for origin in origins if self.study.trails.is_gone(origin)]:
            self.notes.append(
                f"{len(gone)} earlier photos, such as {gone[0]}, are no longer in their folder. Their names, masks "
                "and decisions stay. A photo that was both renamed and saved again counts as a new photo"
            )

    def _check_blindness(self, asked: bool, reviewing: bool) -> None:
        study = self.study
        if study.blind and not reviewing:
            raise UsageError(
                f"{study.path} is the folder of a blind review, so no prediction may be made in it. Go on with "
                "`dermseg review`, or choose another output folder"
            )
        has_masks = (one.source not in ("", "drawn") for case in study.cases for one in case.history)
        if (asked or study.blind) and any(has_masks):
            raise UsageError(
                f"{study.path} holds predictions or given masks, so it cannot be read blind; use a new folder"
            )

    def _plan(self, case: Case, fault: str) -> None:
        study, standing = self.study, case.standing
        if case.error:
            return
        if fault and standing != "unusable":
            self.fail(case, DermsegError(fault))
        elif why := self._why_segment(case):
            self.todo.append(case)
            if case.has_mask and os.path.exists(case.path):  # A photo that is away will fail, and keep its mask.
                study.counts[f"were redone, since {why}"] += 1
        elif self._is_same_photo(case):
            if standing not in ("unusable", "conflict"):
                study.counts[self._why_kept(case)] += 1
                if self.extras.probabilities and not self._has_probabilities(case):
                    study.counts["of the kept masks have no probabilities, which only a new prediction makes"] += 1
            if study.is_behind(case):
                self._behind.append(case)

    def _is_same_photo(self, case: Case) -> bool:
        """A decision on a photo that has changed since is an error, until a person decides again."""
        standing = case.standing
        if (
            standing == "predicted"
            or not case.photo_changed()
            or (standing == "unusable" and not content_id(case.path))
        ):
            return True
        cause = "has changed" if content_id(case.path) else "cannot be read"
        since = "it was decided on" if standing in ("unusable", "conflict") else f"its mask was {standing}"
        advice = "the mask stays. Bring the photo back, or look at it again in `dermseg review`"
        self.fail(case, DermsegError(f"the photo {cause} since {since}; {advice}"))
        return False

    def refresh(self, case: Case) -> None:
        """Brings one photo's mask file, rows, pictures, scale and `error` up to date now. It predicts nothing."""
        with case.lock:
            if not self.needs_mask(case):
                case.error = ""
                if self._is_same_photo(case):
                    self.study.attempt_refresh(case)

    def needs_mask(self, case: Case) -> bool:
        """Whether the photo now has no mask, or an unchecked one that was made for an earlier file."""
        with case.lock:
            self.study.look(case)
            return bool(self._lacks_mask(case))

    def _lacks_mask(self, case: Case) -> str:
        if not (entry := case.entry):
            return "they are new"
        was_unreadable = case.standing == "unusable" and not entry.mask
        if case.standing != "predicted" and not was_unreadable:
            return ""
        if case.photo_changed() and (not was_unreadable or content_id(case.path)):
            return "their photos changed"
        is_kept = case.has_mask or was_unreadable or self.study.blind
        return "" if is_kept or (case.file == "stale" and self.study.is_behind(case)) else "they had no mask"

    def _why_segment(self, case: Case) -> str:
        if (why := self._lacks_mask(case)) or case.standing != "predicted" or not case.entry:
            return why
        if self._replace:
            return "--replace was given"
        if case.entry.source != "model":
            return ""
        earlier, now = case.entry.method, self.method
        other_model = identity(earlier.model) != identity(now.model)
        if (
            (self._model_named and other_model)
            or now.threshold not in (None, earlier.threshold)
            or (now.all_lesions and not earlier.all_lesions)
        ):
            return "the model or a setting is another"
        if self.extras.probabilities and not other_model and earlier[1:] == now[1:]:
            return "" if self._has_probabilities(case) else "their probabilities were missing"
        return ""

    def _has_probabilities(self, case: Case) -> bool:
        return (self.study.path / probability_name(case.stem)).exists()

    def _why_kept(self, case: Case) -> str:
        assert case.entry
        if case.file == "edited":
            return "were edited in another program, and are kept as corrected"
        if case.standing != "predicted":
            return "were accepted or corrected, and are kept"
        if case.entry.source != "model":
            return "wait for a decision in `dermseg review`"
        earlier = case.entry.method
        if identity(earlier.model) != identity(self.method.model) or earlier[1:] != self.method[1:]:
            return "were done before with another model or setting (--replace redoes them)"
        return "were done before"

    def order(self, case: Case, source: str = "model", notes: dict[str, Any] | None = None) -> Order:
        method = self.method if source == "model" else Method()
        draft = self.study.draft_for_new_mask(case)
        draft = draft._replace(**UNDECIDED, source=source, method=method, notes=notes or {}, before=())
        return Order(case.path, draft, tuple(case.history), self.study.settings.get("ruler_mm"))

    def save(
        self, case: Case, lesion: Outline | None, source: str = "model", notes: dict[str, Any] | None = None
    ) -> None:
        """Stores an unchecked mask; `source` labels one that was given. None only notes a photo of a blind review."""
        if lesion:
            self.store(case, self.order(case, source, notes).carry_out(lesion))
        else:
            draft = self.order(case, "").draft
            self.store(case, Change(draft._replace(origin=draft.origin.as_now(case.path), outdated=False)))
            self.study.refresh(case)

    def store(self, case: Case, change: Change) -> None:
        """Leaves the mask alone if a person has got to it since the job began."""
        if self.study.blind and change.mask:
            raise UsageError(
                f"{self.study.path} is the folder of a blind review, and takes only masks that a person drew"
            )
        with case.lock:
            self.study.look(case)
            if case.standing != "predicted" and not self._lacks_mask(case):
                self.study.refresh(case)
                return
            entry = change.entry
            if case.entry and case.entry.act:  # It was reopened, or unusable until its file was mended.
                entry = entry._replace(**new_act(case))._replace(before=())
            case.error = ""
            self.study.commit(case, change._replace(entry=entry))

    def fail(self, case: Case, error: DermsegError) -> None:
        self.study.fail(case, error)

    def finish(self, threads: int | None = None) -> Counter[str]:
        """Updates what is behind and writes the table, which keeps earlier photos' rows. Counts this job's statuses."""
        behind, self._behind = self._behind, []
        self.study.catch_up(behind, threads)
        self.study.write_table()
        return Counter(
            "unusable"
            if case.standing == "unusable" and not case.error
            else self.study.lesion_table.statuses.get(case, "")
            for case in self.cases
        )

    def errors(self) -> list[str]:
        return [f"{case.path}: {case.error}" for case in self.cases if case.error]

    def summary(self, statuses: Counter[str]) -> str:
        kinds = ["ok", "review", "no lesion", "error", *(["unusable"] if statuses["unusable"] else [])]
        counts = ", ".join(f"{statuses[status]} {status}" for status in kinds)
        notes = [*self.study.notes, *self.notes]
        without = [case.name for case in self.cases if case.entry and case.entry.ruler_mm and not case.entry.scale]
        if without:
            notes.append(
                f"Found no ruler in {len(without)} photos, such as {without[0]}; draw their scales in `dermseg review`"
            )
        return "\n  ".join([f"{len(self.cases)} photos: {counts}. See {self.study.table}", *notes])
