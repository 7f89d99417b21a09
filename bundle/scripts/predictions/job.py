"""One pass over some photos into an output folder: it plans the work, and stores the results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from ..errors import DermsegError, UsageError
from ..folds_and_shards import parse_part
from ..imaging.scales import Scale
from ..inference.photo_outline import Outline
from ..inference.photo_outputs import Extras
from ..study.case import NO_REQUEST, Case, Request
from ..study.decisions import Decisions
from ..study.facts import Method, OutlineSource, StoredOutline
from ..study.out_of_date import is_behind
from ..study.photo_identity import content_id
from ..study.renaming import follow_renamed_photos
from ..study.updates import Update
from ..wording import counted
from .given_scales import millimetres
from .inherited_options import pass_options_to_new_photos, wide_methods
from .inputs import find_inputs
from .job_notes import notes_on_gone_photos, notes_on_new_photos, notes_on_rulers
from .output_names import name_photos
from .rerun_rules import RerunRules
from .segmenter_choice import wide_finder
from .tasks import Task

NO_EXTRAS = Extras()


class Job:
    """Give each of `todo` to `save` or `fail`, from any thread; then call `finish`. It holds the folder until `close`.

    With `keeps_wide`, a call that names no method gives wide photos a wide `task`, which `outline_for` carries out.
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
        keeps_wide: bool = False,
    ) -> None:
        share = parse_part(shard, "shard") if shard else None
        inputs, self.notes = find_inputs(given)
        scales = millimetres(mm_per_pixel, [photo.name for photo in inputs], self.notes)
        self.method, self.extras = method, extras
        self.cases: list[Case] = []
        self.todo: list[Case] = []
        self._behind: list[Case] = []  # Their masks stay; their rows or pictures must be brought up to date.
        self.study = study = Decisions(folder, share)
        self._rules = RerunRules(study, method, model_named, replace, extras.probabilities)
        with ExitStack() as planning:
            planning.callback(self.close)
            self._check_blindness(blind or by_hand, by_hand, reviewing)
            study.set(blind=blind or by_hand, by_hand=by_hand, **{f"terms of {method.model}": list(terms)})
            # Every shard names all the photos, so that they agree on the names.
            names = name_photos(inputs, study.cases, study.trails)
            asked, faults = extras.asked(), {}
            for photo, (known, name, stem), scale in zip(inputs, names, scales, strict=True):
                case = known or Case(name, stem)
                case.name, case.stem, case.path, case.batch = name, stem, photo.path, photo.batch
                case.request = Request(asked, scale, ruler_mm) if asked or scale or ruler_mm else NO_REQUEST
                faults[case] = photo.fault
            everyone = list(faults)
            self.cases = everyone[share[0] - 1 :: share[1]] if share else everyone
            pass_options_to_new_photos(study, everyone)
            self._wide_methods = wide_methods(everyone) if keeps_wide and not self._rules.names_a_method else {}

            others = [] if share else [case for case in study.cases if case not in faults]
            for case in self.cases if share else ():
                study.check_mask_file(case)
            self.notes += notes_on_gone_photos(study, self.cases, others)
            recorded, study.cases = study.cases, [*others, *self.cases]
            follow_renamed_photos(study, study.cases, recorded)
            self._behind += [case for case in others if case.mask_state != "saved" and is_behind(study, case)]
            # Those that lose their scale to another picture join these later.
            self._new_pictures = {case for case in self.cases if not case.outline}
            for case in self.cases:
                self._plan(case, faults[case])
            if reviewing:  # Its background work would be too late to say that reviewed scales changed.
                study.catch_up(case for case in self._behind if case.is_decided and case.scale and asks_for_scale(case))
            planning.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.study.release()

    def _check_blindness(self, asked: bool, by_hand: bool, reviewing: bool) -> None:
        study = self.study
        if study.blind and not reviewing:
            raise UsageError(
                f"{study.path} is the folder of a blind review, so no prediction may be made in it. Go on with "
                "`dermseg review`, or choose another output folder"
            )
        if (asked or study.blind) and any(case.start for case in study.cases):
            raise UsageError(
                f"{study.path} holds predictions or given masks, so it cannot be read blind; use a new folder"
            )
        if by_hand and study.blind and not study.by_hand:
            raise UsageError(f"{study.path} was started with clicks, so it cannot go on --by-hand; use a new folder")

    def _plan(self, case: Case, fault: str) -> None:
        study, standing = self.study, case.standing
        if case.error:
            return
        if fault and standing != "unusable":
            self.fail(case, DermsegError(fault))
            return
        if case.scale_by is not None and asks_for_scale(case):
            study.done["left with the scale that a person set"].append(case)
        why = self._rules.why_segment(case)
        if why:
            self.todo.append(case)
            if case.has_mask or case.mask_state == "stale":
                study.done[f"redone, since {why}"].append(case)
        elif self._is_same_photo(case):
            if standing not in ("unusable", "conflict"):
                study.done[self._rules.why_kept(case)].append(case)
                if self._rules.lacks_probabilities(case):
                    study.done["kept without probabilities, which only a new prediction makes"].append(case)
            if is_behind(study, case):
                self._behind.append(case)

    def _is_same_photo(self, case: Case) -> bool:
        """A decision on a photo that has changed since is an error, until a person decides again."""
        standing = case.standing
        if standing == "predicted" or not case.photo_changed():
            return True
        is_readable = bool(content_id(case.path))
        if standing == "unusable" and not is_readable:
            return True
        cause = "has changed" if is_readable else "cannot be read"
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
            self.study.check_mask_file(case)
            return bool(self._rules.why_mask_is_lacking(case))

    def ruler_mm(self, case: Case) -> float | None:
        """The length between the finest ticks of the photo's ruler, if some call gave it."""
        return case.request.tick_mm or (case.ruler.tick_mm if case.ruler else None)

    def _method_for(self, case: Case) -> Method:
        stored = self._wide_methods.get(case)
        # The stored label may be that of an earlier release's model.
        return stored._replace(model=wide_finder(stored.min_size).label) if stored else self.method

    def models(self) -> list[str]:
        """The labels of the models that this call uses."""
        return list(dict.fromkeys(self._method_for(case).model for case in self.cases)) or [self.method.model]

    def task(
        self, case: Case, source: OutlineSource = "model", name: str = "", notes: Mapping[str, Any] | None = None
    ) -> Task:
        method = self._method_for(case) if source == "model" else Method()
        template = StoredOutline("", source=source, name=name, method=method, notes=notes or {})
        return Task(self.study.update_maker(case), template)

    def save(
        self,
        case: Case,
        outline: Outline | None,
        source: OutlineSource = "model",
        name: str = "",
        notes: Mapping[str, Any] | None = None,
        scale: Scale | None = None,
    ) -> None:
        """Stores an unchecked mask. None only puts the photo on record, as a blind review does.

        `scale` came with a given mask. It never replaces one that a person or a call gave in this folder.
        """
        task = self.task(case, source, name, notes)
        update = task.carry_out(outline) if outline else task.maker.without_outline()
        if not outline and source == "majority":  # The readers have none, but the photo is still one to settle.
            update.facts["outline"] = update.facts["outline"]._replace(source=source, notes=notes or {})
        scale_fact = f"scale {update.facts['outline'].picture}"
        own = update.facts.get(scale_fact, case.history(scale_fact).value)
        if scale and (not own or own.source in ("file", "drawn")):
            update.facts[scale_fact] = scale
        self.store(case, update)
        if not outline or scale:
            self.study.refresh(case)

    def store(self, case: Case, update: Update) -> None:
        """Leaves the mask alone if a person has got to it since the job began."""
        if self.study.blind and update.mask:
            raise UsageError(
                f"{self.study.path} is the folder of a blind review, and takes only masks that a person drew"
            )
        with case.lock:
            self.study.check_mask_file(case)
            if case.standing != "predicted" and not self._rules.why_mask_is_lacking(case):
                self.study.refresh(case)
                return
            if case.scale and update.facts["outline"].picture != case.picture:
                self._new_pictures.add(case)
            case.error = ""
            self.study.commit(case, update)

    def fail(self, case: Case, error: DermsegError) -> None:
        self.study.fail(case, error)

    def finish(self, threads: int | None = None) -> Counter[str]:
        """Updates what is behind and writes the table, which keeps earlier photos' rows. Counts this job's statuses."""
        behind, self._behind = self._behind, []
        self.study.catch_up(behind, threads)
        self.study.write_table()
        statuses = self.study.lesion_table.statuses
        return Counter(
            "unusable" if case.standing == "unusable" and not case.error else statuses.get(case, "")
            for case in self.cases
        )

    def errors(self) -> list[str]:
        return [f"{case.path}: {case.error}" for case in self.cases if case.error]

    def summary(self, statuses: Counter[str]) -> str:
        kinds = ["ok", "review", "no lesion", "error", *(["unusable"] if statuses["unusable"] else [])]
        counts = ", ".join(f"{statuses[status]} {status}" for status in kinds)
        headline = f"{counted(len(self.cases), 'photo')}: {counts}. See {self.study.table}"
        on_scales = [*notes_on_rulers(self.cases), *notes_on_new_photos(self.study, self._new_pictures)]
        return "\n  ".join([headline, *self.study.notes, *self.notes, *on_scales])


def asks_for_scale(case: Case) -> bool:
    return bool(case.request.mm_per_pixel or case.request.tick_mm)
