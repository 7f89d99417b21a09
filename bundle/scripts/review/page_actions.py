"""Everything that the page can ask for, apart from how it travels. Safe to share between threads."""

import json
import os
from base64 import b64encode
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import DermsegError, UsageError
from ..formats.photos import read_photo
from ..formats.picture_formats import read_header
from ..imaging.arrays import Size
from ..imaging.lesion_list import LesionList
from ..imaging.mask_windows import difference
from ..imaging.measures import quick_measures
from ..imaging.outline import Region
from ..inference.clicks import Corrections
from ..inference.lesion import SMALL_COPY
from ..predictions.job import Job
from ..scoring.gallery import READER_COLOURS
from ..study.entries import Case, Entry
from ..study.lesion_rows import lasting_numbers
from ..study.photo_identity import content_id, stamp
from . import edits
from .background import BackgroundWork
from .error_messages import explain
from .first_outlines import FirstOutlines
from .given_masks import Reading, letter_of
from .messages import Edit
from .page_outline import describe
from .page_photos import SIDES, PagePhotos, ShownPhoto
from .queue_state import QueueEntry, QueueState, is_first_outline
from .rings import to_rings
from .verdicts import VerdictSaver

BY_HAND = ("polygon", "brush", "eraser", "fill")


class PageActions:
    def __init__(self, job: Job, first_outlines: FirstOutlines, reviewer: str, click_model: Path | None = None) -> None:
        self.first_outlines = first_outlines
        self.queue = QueueState(job, first_outlines, reviewer)
        self.photos = PagePhotos()
        self.background = BackgroundWork(job, first_outlines, self.queue, click_model)
        self.saver = VerdictSaver(job.study, first_outlines, self.queue, self.background, self.photos)
        self._job, self._study, self._click_model = job, job.study, click_model

    def entry(self, case: Case) -> QueueEntry:
        """With the photo and its mask as they are on disk now."""
        self.background.bring_up_to_date(case)
        return self.queue.entry(case)

    def details(self, case: Case) -> dict[str, Any]:
        """`Details` in static/types.js."""
        self.background.bring_up_to_date(case)
        photo = self._shown(case, "preview")
        outline = describe(LesionList.empty(photo.shape))
        with case.lock:
            state, entry = case.entry, self.queue.entry(case)
            problem = case.error if case.file == "edited" else ""
            try:
                if state and case.has_mask and not problem:
                    outline = self._outline(case, state, photo.shape)
            except DermsegError as error:  # Another program spoilt the mask, or the photo was replaced.
                problem = str(error)
            current = state.pixels if state and case.has_mask and not problem else ""
            versions = [version_facts(case, one, current) for one in reversed(self._study.versions(case))]
        if problem:
            cause = problem.replace(f"{self._study.path}{os.sep}", "")
            problem = f"The saved mask cannot be shown: {cause}. Draw a new one, or bring back a version."
        scale = state and state.scale
        spacing = photo.spacing if not scale or scale.source == "file" else (scale.mm_per_pixel,) * 2
        source, ends = (scale.source, scale.ends) if scale else ("file", None)
        return {
            "entry": entry,
            "file": content_id(case.path),
            "height": photo.shape[0],
            "width": photo.shape[1],
            "outline": outline,
            "problem": problem,
            "scale": spacing and {"spacing": spacing, "source": source, "ends": ends},
            "fileSpacing": photo.spacing,
            "rulerScale": {"spacing": spacing, "source": source, "ends": ends} if source == "ruler" else None,
            "versions": versions,
            "readers": [self._other(case, reading) for reading in self.first_outlines.readings(case, photo.shape)],
        }

    def version(self, case: Case, version: str) -> dict[str, Any]:
        found = next((one for one in case.history if one.id == version and one.mask), None)
        if found is None:
            raise DermsegError("that version is gone; open the photo again")
        return self._outline(case, found, self._shown(case, "preview").shape)

    def model_outline(self, case: Case) -> dict[str, Any]:
        return self._numbered(case, self.first_outlines.prediction(case).region)

    def reader_names(self) -> list[str]:
        return self.first_outlines.given.names if self.first_outlines.given else []

    def thumbnail(self, case: Case, size: str) -> dict[str, Any]:
        """`Thumbnail` in static/types.js. Its revision says which mask the reviewer saw."""
        if size == "large":  # The contact sheet decides on it.
            self.background.bring_up_to_date(case)
        photo = self._shown(case, size)
        with case.lock:
            is_outlined = case.has_mask and not self._study.blind
            region, revision = self._study.region(case) if is_outlined else None, self.queue.revision(case)
        tolerance = max(photo.shape) / SIDES[size] / 3
        readings = self.first_outlines.readings(case, photo.shape) if size == "large" else []
        return {
            "picture": f"data:image/jpeg;base64,{b64encode(photo.jpeg).decode()}",
            "height": photo.shape[0],
            "width": photo.shape[1],
            "rings": to_rings(region, tolerance) if region else [],
            "readers": [
                {"colour": colour_of(one), "rings": to_rings(one.region, tolerance)} for one in readings if one.region
            ],
            "revision": revision,
        }

    def edit(self, case: Case, edit: Edit) -> dict[str, Any]:
        if self._study.by_hand and edit.tool not in BY_HAND:
            raise UsageError("this folder is outlined by hand, with the polygon and the brush")
        outline = edits.apply(edit, self.photos.whole(case.path), self._click_model)
        return describe(outline.lesions, outline.corrections)

    def ruler(self, case: Case) -> dict[str, Any] | None:
        """`Ruler` in static/types.js."""
        row = json.loads(case.entry.rows)[0] if case.entry and case.has_mask else {}
        near = (row["centre_x"], row["centre_y"]) if row.get("area") else None
        return ticks_in(case.path, stamp(case.path), near, self._study.settings.get("ruler_mm"))

    def same_size(self, case: Case) -> dict[str, Any]:
        """`SameSize` in static/types.js. A photo that is turned on its side has the same size."""
        size = sorted(self._shown(case, "preview").shape)
        unscaled, scaled, waiting = [], [], 0
        for other in self._job.cases:
            scale = other.entry.scale if other.entry else None
            is_drawn = scale is not None and scale.source == "drawn"
            if other is case or is_drawn or sides_of(other) != size:
                continue
            if scale:
                scaled.append(self.queue.id_of(other))
            elif other in self.queue.waiting:
                waiting += 1
            else:
                unscaled.append(self.queue.id_of(other))
        return {"unscaled": unscaled, "scaled": scaled, "waiting": waiting}

    def _shown(self, case: Case, size: str) -> ShownPhoto:
        try:
            photo = self.photos.shrunk(case.path, size)
        except DermsegError as error:
            self.queue.note_reading(case, explain(error, case.path))
            raise
        self.queue.note_reading(case, "")
        return photo

    def _region(self, case: Case, version: Entry, shape: Size) -> Region:
        region = self._study.region(case, version.id)
        if region.shape != shape:
            raise DermsegError("it was made for a photo of another size")
        return region

    def _outline(self, case: Case, version: Entry, shape: Size) -> dict[str, Any]:
        region = self._region(case, version, shape)
        if version.source != "drawn":
            return self._numbered(case, region)
        # What a person changed in an earlier sitting is held against clicks elsewhere, as fresh strokes are.
        first_outlines = [one for one in self._study.versions(case) if one.source != "drawn"]
        start = self._study.region(case, first_outlines[-1].id) if first_outlines else None
        held = difference(region, start) if start and start.shape == shape else region
        return self._numbered(case, region, Corrections(held=held))

    def _numbered(self, case: Case, region: Region, corrections: Corrections | None = None) -> dict[str, Any]:
        """With the number that each lesion has, or will have, in lesions.csv."""
        lesions = LesionList.from_mask(region, "given")
        boxes = [quick_measures(lesion.region, None) for lesion in lesions]
        numbers = lasting_numbers(boxes, [one for one in case.history if not one.aside]) if boxes else []
        numbered = [replace(lesion, number=number) for lesion, number in zip(lesions, numbers, strict=True)]
        numbered.sort(key=lambda lesion: lesion.number)
        return describe(LesionList(tuple(numbered), lesions.specks, max(numbers, default=0)), corrections)

    def _other(self, case: Case, reading: Reading) -> dict[str, Any]:
        """`Other` in static/types.js."""
        return {
            "label": letter_of(reading.reader),
            "reader": reading.reader,
            "colour": colour_of(reading),
            "outline": reading.region and self._numbered(case, reading.region),
            "note": reading.note,
        }


def sides_of(case: Case) -> list[int] | None:
    """The photo's shorter and longer side. None if it cannot be read."""
    try:
        return sorted(read_header(Path(case.path))[0])
    except DermsegError:
        return None


def colour_of(reading: Reading) -> str:
    return READER_COLOURS[reading.reader % len(READER_COLOURS)]


@lru_cache(maxsize=16)
def ticks_in(
    path: str, file_stamp: str, near: tuple[float, float] | None, finest_mm: float | None
) -> dict[str, Any] | None:
    from ..inference.find_ruler import find_ruler

    ruler = find_ruler(read_photo(path, SMALL_COPY), near)
    if not ruler:
        return None
    mm_per_pixel = ruler.mm_per_pixel(finest_mm) if finest_mm else None
    tick_mm = mm_per_pixel * ruler.tick_px if mm_per_pixel else None
    return {"ticks": ruler.ticks, "tickPx": ruler.tick_px, "tickMm": tick_mm}


def version_facts(case: Case, version: Entry, current: str) -> dict[str, Any]:
    """`Version` in static/types.js."""
    if start := next((one for one in case.history if one.pixels == version.pixels and is_first_outline(one)), None):
        kind = "predicted" if start.source == "model" else "given"
    elif version.pixels in (rival.pixels for rival in case.rivals):
        kind = "conflict"
    else:
        kind = "aside" if version.aside else "corrected" if version.source == "drawn" else "taken"
    return {
        "id": version.id,
        "kind": kind,
        "current": version.pixels == current,
        "reviewer": version.reviewer,
        "time": version.decided_at,
    }
