"""One pass over some photos into an output folder, by the rules of whose each mask is."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from ..errors import DermsegError
from ..formats.encoding import mask_name
from ..formats.masks import read_region
from ..inference.lesion import Lesion
from ..parallel import in_order
from ..parts import parse_part
from ..storage.ledger import Method, Record, State
from ..storage.models import identity
from ..storage.origins import Origin, Trails, content_id, stamp
from .folder import OutputFolder
from .inputs import find_inputs
from .naming import name_photos
from .outputs import Extras, probability_name
from .records import Prediction, described, prediction_of, stored_lesion, time_text
from .scales import millimetres
from .table import Listing

NO_EXTRAS = Extras()


class Task(NamedTuple):
    path: str
    name: str
    stem: str
    stamp: str
    batch: str | None
    mm_per_pixel: float | None


class Job:
    """Give each of `todo` to `save` or `fail`, from any thread; then call `finish`. It holds the folder until `close`.

    A prediction that nobody has looked at is redone if its photo changed, with `replace`, or if the call names another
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
    ) -> None:
        share = parse_part(shard, "shard") if shard else None
        inputs, self.notes = find_inputs(given)
        scales = millimetres(mm_per_pixel, [photo.name for photo in inputs], self.notes)
        self.method, self.extras, self._asked = method, extras, extras.asked()
        self._model_named, self._replace = model_named, replace
        self.todo: list[Task] = []
        self._outdated: list[Task] = []  # Their masks stay; their rows or pictures are behind.
        self._counts: Counter[str] = Counter()
        self.folder, self._trails = OutputFolder(folder, share), Trails(folder)
        with ExitStack() as planning:
            planning.callback(self.close)
            # Every shard names all the photos, so that they agree on the names.
            known = {stem: history[-1].origin for stem, history in self.folder.histories.items()}
            named = list(zip(inputs, name_photos(inputs, known, self._trails), scales, strict=True))
            named = named[share[0] - 1 :: share[1]] if share else named
            self.tasks = [Task(p.path, *names, stamp(p.path), p.batch, scale) for p, names, scale in named]
            ours = {task.stem for task in self.tasks}
            for stem in () if share else known:
                if stem not in ours and (state := self.folder.state(stem)):
                    self.folder.listings[stem] = Listing(state.record.origin.name, state)
            for task, (photo, _, _) in zip(self.tasks, named, strict=True):
                self._plan(task, photo.fault)
            planning.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.folder.close()

    def _plan(self, task: Task, fault: str) -> None:
        state = self.folder.state(task.stem)
        self.folder.listings[task.stem] = Listing(task.name, state)
        if state and state.standing == "unusable":
            return
        if fault:
            self.fail(task, DermsegError(fault))
        elif state is None:
            self.todo.append(task)
        elif state.standing == "predicted" and (why := self._why_redo(task, state.record)):
            self.todo.append(task)
            if task.stamp:  # A photo that is away will fail, and keep its mask.
                self._counts[f"were redone, since {why}"] += 1
        elif state.standing != "predicted" and not state.record.origin.is_unchanged(task.path):
            cause = "has changed" if content_id(task.path) else "cannot be read"
            advice = "the mask stays. Bring the photo back, or look at it again in `dermseg review`"
            self.fail(task, DermsegError(f"the photo {cause} since its mask was {state.standing}; {advice}"))
        else:
            self._counts[self._why_kept(state)] += 1
            if self.extras.probabilities and not self._has_probabilities(task):
                self._counts["of the kept masks have no probabilities, which only a new prediction makes"] += 1
            if self._is_behind(task, state):
                self._outdated.append(task)

    def _why_redo(self, task: Task, record: Record) -> str:
        earlier, now = record.method, self.method
        other_model = identity(earlier.model) != identity(now.model)
        if self._replace:
            return "--replace was given"
        if not record.origin.is_unchanged(task.path):
            return "their photos changed"
        if (
            (self._model_named and other_model)
            or now.threshold not in (None, earlier.threshold)
            or (now.all_lesions and not earlier.all_lesions)
        ):
            return "the model or a setting is another"
        if self.extras.probabilities and not other_model and earlier[1:] == now[1:]:
            return "" if self._has_probabilities(task) else "their probabilities were missing"
        return ""

    def _has_probabilities(self, task: Task) -> bool:
        return (self.folder.path / probability_name(task.stem)).exists()

    def _why_kept(self, state: State) -> str:
        if state.edited:
            return "were edited in another program, and are kept as corrected"
        if state.standing != "predicted":
            return "were accepted or corrected, and are kept"
        earlier = state.record.method
        if identity(earlier.model) != identity(self.method.model) or earlier[1:] != self.method[1:]:
            return "were done before with another model or setting (--replace redoes them)"
        return "were done before"

    def _is_behind(self, task: Task, state: State) -> bool:
        origin = state.record.origin
        moved = (origin.name, origin.stamp, origin.trail) != (task.name, task.stamp, self._trail(task))
        return moved or self._needs_pictures(state) or self.scale(task, state.record) != state.record.mm_per_pixel

    def _needs_pictures(self, state: State) -> bool:
        record = state.record
        latest = next(one for one in reversed(self.folder.histories[record.stem]) if not one.aside)
        if state.edited or latest is not record or not self._asked.items() <= record.extras.items():
            return True
        return bool(self._asked) and not all((self.folder.path / name).exists() for name in record.pictures)

    def _trail(self, task: Task) -> str:
        return self._trails.to(os.path.dirname(task.path))

    def scale(self, task: Task, earlier: Record | None) -> float | None:
        if earlier and (earlier.by_ruler or task.mm_per_pixel is None):
            return earlier.mm_per_pixel
        return task.mm_per_pixel

    def new_record(self, task: Task, state: State | None) -> Record:
        """With no mask yet."""
        blank = self.blank(task, state)
        return blank._replace(origin=blank.origin.as_now(task.path))

    def blank(self, task: Task, state: State | None) -> Record:
        """What was asked for a photo once stays asked for, so a shorter call removes nothing."""
        earlier = state.record if state else None
        record = Record(task.stem, 0, Origin(task.name, batch=task.batch, trail=self._trail(task)), self.method)
        if earlier and earlier.by_ruler and not earlier.origin.is_unchanged(task.path):
            earlier = earlier._replace(by_ruler=False, mm_per_pixel=None)
        return record._replace(
            mask=(earlier and earlier.mask) or mask_name(task.stem, Path(task.path)),
            extras={**(earlier.extras if earlier else {}), **self._asked},
            mm_per_pixel=self.scale(task, earlier),
            by_ruler=bool(earlier and earlier.by_ruler),
        )

    def save(self, task: Task, lesion: Lesion) -> None:
        self.store(task, prediction_of(self.blank(task, self.folder.state(task.stem)), lesion, task.path))

    def store(self, task: Task, prediction: Prediction) -> None:
        """Leaves the mask alone if a person has got to it since the job began."""
        with self.folder.lock_of(task.stem):
            state = self.folder.state(task.stem)
            if state and state.standing != "predicted":
                self.refresh(task)
            else:
                self.folder.commit(state, *prediction)

    def refresh(self, task: Task) -> None:
        """Brings a mask's record, rows and pictures up to date, and takes in an edit. The mask stays as it is."""
        with self.folder.lock_of(task.stem):
            state = self.folder.state(task.stem)
            if not state or not state.record.mask or state.standing == "unusable" or not self._is_behind(task, state):
                return
            earlier, mask, fresh = state.record, self.folder.path / state.record.mask, self.new_record(task, state)
            # A changed photo must not pass for the one that the mask was made for.
            origin = fresh.origin if earlier.origin.is_unchanged(task.path) else earlier.origin
            record = earlier._replace(origin=origin, extras=fresh.extras, mm_per_pixel=fresh.mm_per_pixel)
            if state.edited:
                read_region(mask, strict=True)  # An inverted or unfilled edit must not be measured as it is.
                record = record._replace(checksum=state.on_disk, predicted=False, decision="corrected")
                record = record._replace(reviewer="", decided_at=time_text(mask.stat().st_mtime))
            pictures: dict[str, bytes] = {}
            if (redraw := self._needs_pictures(state)) or record.mm_per_pixel != earlier.mm_per_pixel:
                record, pictures = described(record, stored_lesion(task.path, mask, record), task.path, redraw)
            self.folder.commit(state, record, None, pictures)

    def fail(self, task: Task, error: DermsegError) -> None:
        """Whatever the photo had here stays."""
        # The table may be passed on, so it names no folder above the photos or the masks.
        cause = str(error).replace(f"{Path(task.path)}: ", "").replace(f"{task.path}: ", "")
        cause = cause.replace(f"{self.folder.path}{os.sep}", "")
        self.folder.listings[task.stem] = Listing(task.name, self.folder.state(task.stem), cause)

    def finish(self, threads: int | None = None) -> Counter[str]:
        """Updates what is behind and writes the table, which keeps earlier photos' rows. Counts this job's statuses."""

        def attempt(task: Task) -> None:
            try:
                self.refresh(task)
            except DermsegError as error:
                self.fail(task, error)

        outdated, self._outdated = self._outdated, []
        for _ in in_order(attempt, outdated, threads):
            pass
        self.folder.write_table(self.extras.measure)
        listings = (self.folder.listings[task.stem] for task in self.tasks)
        firsts = (listing.rows()[0] for listing in listings if listing.state or listing.error)
        return Counter("unusable" if row.get("decision") == "unusable" else row["status"] for row in firsts)

    def errors(self) -> list[str]:
        listings = ((task, self.folder.listings[task.stem]) for task in self.tasks)
        return [f"{task.path}: {listing.error}" for task, listing in listings if listing.error]

    def summary(self, statuses: Counter[str]) -> str:
        kinds = ["ok", "review", "no lesion", "error", *(["unusable"] if statuses["unusable"] else [])]
        counts = ", ".join(f"{statuses[status]} {status}" for status in kinds)
        lines = [*(f"{count} {what}" for what, count in self._counts.items()), *self.notes]
        return "\n  ".join([f"{len(self.tasks)} photos: {counts}. See {self.folder.table}", *lines])
