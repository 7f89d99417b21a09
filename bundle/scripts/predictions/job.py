"""One pass over some photos into an output folder: which masks to make, and which to keep."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..errors import DermsegError, UsageError
from ..folds_and_shards import parse_part
from ..imaging.lesion_list import LesionList
from ..imaging.scales import Scale
from ..inference.photo_outline import Outline
from ..inference.photo_outputs import Extras, probability_name
from ..storage.model_files import identity
from ..study.case import NO_REQUEST, Case, Request
from ..study.decisions import Decisions
from ..study.facts import Method, OutlineSource, StoredOutline
from ..study.photo_identity import content_id
from ..study.updates import Order, Update
from ..wording import counted
from .given_scales import millimetres
from .inputs import find_inputs
from .methods import wide_finder
from .output_names import name_photos

NO_EXTRAS = Extras()


class Task(NamedTuple):
    """All that a worker needs to turn a photo's outline into facts and files."""

    order: Order
    template: StoredOutline

    @property
    def path(self) -> str:
        return self.order.path

    def with_absolute_path(self) -> "Task":
        return self._replace(order=self.order._replace(path=os.path.abspath(self.path)))

    def find_lesions(self) -> Outline:
        """For a wide photo. Its scale is needed first, since the least size may be in millimetres."""
        min_size = self.template.method.min_size
        finder = wide_finder(min_size)
        photo = finder.read(self.path, checksum=True)
        unmarked = Outline.from_lesions(photo, LesionList.empty(photo.shape))
        scale = self.order.scale_of(unmarked) if min_size else None
        return finder.outline(photo, scale.mm_per_pixel if scale else None)

    def carry_out(self, outline: Outline) -> Update:
        return self.order.with_outline(outline, self.template)


class Job:
    """Give each of `todo` to `save` or `fail`, from any thread; then call `finish`. It holds the folder until `close`.

    A prediction that nobody has decided on is redone if its photo changed, with `replace`, or if the call names another
    model (`model_named`) or setting. A default that changed with an upgrade redoes nothing.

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
        self._model_named, self._replace = model_named, replace
        self.cases: list[Case] = []
        self.todo: list[Case] = []
        self._behind: list[Case] = []  # Their masks stay; their rows or pictures must be brought up to date.
        self.study = study = Decisions(folder, share)
        with ExitStack() as planning:
            planning.callback(self.close)
            self._check_blindness(blind or by_hand, reviewing)
            if by_hand and study.blind and not study.by_hand:
                raise UsageError(f"{folder} was started with clicks, so it cannot go on --by-hand; use a new folder")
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
            self._pass_options_to_new_photos(everyone)
            names_a_method = model_named or any(method[1:])
            self._wide_methods = wide_methods(everyone) if keeps_wide and not names_a_method else {}

            others = [] if share else [case for case in study.cases if case not in faults]
            for case in self.cases if share else ():
                study.look(case)
            self._note_gone(others)
            recorded, study.cases = study.cases, [*others, *self.cases]
            study.rename(study.cases, recorded)
            self._behind += [case for case in others if case.file != "saved" and study.is_behind(case)]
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

    def _pass_options_to_new_photos(self, cases: Sequence[Case]) -> None:
        """A new photo gets the extras that all the others have, and the ruler of all those in its own folder.

        It never gets their millimetres, which were given for other pixels.
        """
        new = [case for case in cases if not case.outline]
        if not new:
            return
        known = [case for case in cases if case.outline] or self.study.cases
        shared = shared_items([case.extras for case in known if case.mask_name])
        ticks: defaultdict[str | None, set[float | None]] = defaultdict(set)
        for case in known:
            trail = self.study.trails.to(os.path.dirname(case.path)) if case.path else case.origin.trail
            ticks[trail].add(case.ruler.tick_mm if case.ruler else None)
        for case in new if known else ():
            neighbours = ticks[self.study.trails.to(os.path.dirname(case.path))]
            tick_mm = case.request.tick_mm or (next(iter(neighbours)) if len(neighbours) == 1 else None)
            case.request = case.request._replace(extras=shared | dict(case.request.extras), tick_mm=tick_mm)

    def _note_gone(self, others: Sequence[Case]) -> None:
        """Names the photos that have left the folders of this call."""
        batches = {case.batch for case in self.cases} | {case.origin.batch for case in self.cases}
        origins = (case.origin for case in others if case.batch and case.batch in batches)
        gone = [origin.name for origin in origins if self.study.trails.is_gone(origin)]
        if gone:
            self.notes.append(
                f"No longer found {counted(len(gone), 'earlier photo')}, such as {gone[0]}. The names, masks and "
                "decisions stay. A photo that was both renamed and saved again counts as a new photo"
            )

    def _check_blindness(self, asked: bool, reviewing: bool) -> None:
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

    def _plan(self, case: Case, fault: str) -> None:
        study, standing = self.study, case.standing
        if case.error:
            return
        if fault and standing != "unusable":
            self.fail(case, DermsegError(fault))
            return
        if case.scale_by is not None and asks_for_scale(case):
            study.done["left with the scale that a person set"].append(case)
        why = self._why_segment(case)
        if why:
            self.todo.append(case)
            if case.has_mask or case.file == "stale":
                study.done[f"redone, since {why}"].append(case)
        elif self._is_same_photo(case):
            if standing not in ("unusable", "conflict"):
                study.done[self._why_kept(case)].append(case)
                if self.extras.probabilities and not self._has_probabilities(case):
                    study.done["kept without probabilities, which only a new prediction makes"].append(case)
            if study.is_behind(case):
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
            self.study.look(case)
            return bool(self._lacks_mask(case))

    def ruler_mm(self, case: Case) -> float | None:
        """The length between the finest ticks of the photo's ruler, if some call gave it."""
        return case.request.tick_mm or (case.ruler.tick_mm if case.ruler else None)

    def _lacks_mask(self, case: Case) -> str:
        """Why the photo needs a mask, if it does."""
        if not case.outline:
            return "it is new"
        was_unreadable = case.standing == "unusable" and not case.mask_name
        if case.standing != "predicted" and not was_unreadable:
            return ""
        if case.photo_changed() and (not was_unreadable or content_id(case.path)):
            return "the photo changed"
        if case.has_mask or was_unreadable or self.study.blind:
            return ""
        if case.file == "stale":
            return "" if self.study.is_behind(case) else "the mask's file held another mask"
        return "there was no mask"

    def _why_segment(self, case: Case) -> str:
        why = self._lacks_mask(case)
        if why or case.standing != "predicted" or not case.outline:
            return why
        if self._replace:
            return "--replace was given"
        if case.outline.source != "model":
            return ""
        earlier, now = case.outline.method, self.method
        if earlier == now and not self.extras.probabilities:
            return ""
        is_other_model = identity(earlier.model) != identity(now.model)
        named_settings = [(old, new) for old, new in zip(earlier[1:], now[1:], strict=True) if new]
        if (self._model_named and is_other_model) or any(old != new for old, new in named_settings):
            return "the model or a setting is another"
        if self.extras.probabilities and not is_other_model and earlier[1:] == now[1:]:
            return "" if self._has_probabilities(case) else "the probabilities were missing"
        return ""

    def _has_probabilities(self, case: Case) -> bool:
        return (self.study.path / probability_name(case.stem)).exists()

    def _why_kept(self, case: Case) -> str:
        assert case.outline
        if case.file == "edited":
            return "edited in another program, and kept as corrected"
        if case.standing != "predicted":
            return "accepted or corrected, and kept"
        if case.outline.source != "model":
            return "left for a decision in `dermseg review`"
        if case in self._wide_methods:
            return "done before"
        earlier = case.outline.method
        is_same_model = earlier.model == self.method.model or identity(earlier.model) == identity(self.method.model)
        if not is_same_model or earlier[1:] != self.method[1:]:
            return "done before with another model or setting (--replace redoes that)"
        return "done before"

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
        return Task(self.study.order(case), template)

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
        update = task.carry_out(outline) if outline else task.order.without_outline()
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
            self.study.look(case)
            if case.standing != "predicted" and not self._lacks_mask(case):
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
        return "\n  ".join([headline, *self.study.notes, *self.notes, *self._notes_on_missing_scales()])

    def _notes_on_missing_scales(self) -> list[str]:
        missing = [case for case in self.cases if case.outline and not (case.scale or case.scale_rivals or case.error)]
        notes = []
        no_ruler = [case.name for case in missing if case.ruler and not case.ruler.scale]
        if no_ruler:
            notes.append(
                f"Found no ruler in {counted(len(no_ruler), 'photo')}, such as {no_ruler[0]}; draw the scale in "
                "`dermseg review`"
            )
        asked = [case for case in self.cases if case.request.tick_mm and not case.request.mm_per_pixel]
        kept = [
            case.name for case in asked if case.scale and case.scale_by is None and case.ruler and not case.ruler.scale
        ]
        if kept:
            notes.append(f"Found no ruler in {counted(len(kept), 'photo')}, such as {kept[0]}; the earlier scale stays")
        new = [case for case in missing if case in self._new_pictures and not case.ruler]
        has_scales = any(case.scale for case in self.study.cases) or any(len(case.outlines) > 1 for case in new)
        if new and has_scales:
            notes.append(
                f"{counted(len(new), 'new or changed photo has', 'new or changed photos have')} no scale, such as "
                f"{new[0].name}. A scale holds only for the pixels that it was given for; use --mm-per-pixel or --ruler"
            )
        return notes


def asks_for_scale(case: Case) -> bool:
    return bool(case.request.mm_per_pixel or case.request.tick_mm)


def wide_methods(cases: Sequence[Case]) -> dict[Case, Method]:
    """A wide photo stays one if it must be outlined again. A new photo is wide if all the others in its folder are."""
    wide = {case: case.outline.method for case in cases if case.outline and case.outline.method.wide}
    if not wide:
        return {}
    by_folder: defaultdict[str, set[Method]] = defaultdict(set)
    for case in cases:
        if case.outline and case.outline.method.model:
            by_folder[os.path.dirname(case.path)].add(case.outline.method)
    for case in (case for case in cases if not case.outline):
        neighbours = by_folder[os.path.dirname(case.path)]
        if len(neighbours) == 1 and next(iter(neighbours)).wide:
            wide[case] = next(iter(neighbours))
    return wide


def shared_items(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The items that all the mappings have."""
    if not mappings:
        return {}
    return {name: value for name, value in mappings[0].items() if all(one.get(name) == value for one in mappings)}
