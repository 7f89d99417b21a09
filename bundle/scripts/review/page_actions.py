"""Everything that the page can ask for, apart from how it travels. Safe to share between threads."""

import os
from base64 import b64encode
from contextlib import suppress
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
from ..imaging.scales import Scale
from ..inference.clicks import Corrections
from ..inference.lesion import SMALL_COPY
from ..predictions.job import Job
from ..scoring.gallery import READER_COLOURS
from ..storage.model_files import bundle_root
from ..study.case import Case
from ..study.photo_identity import content_id, stamp
from . import tool_edits
from .background import BackgroundWork
from .error_messages import explain
from .first_outlines import FirstOutlines
from .given_masks import Reading, letter_of
from .mask_contours import to_rings
from .messages import Edit
from .page_outline import describe
from .page_photos import SIDES, PagePhotos, ShownPhoto
from .queue_state import QueueEntry, QueueState
from .verdicts import VerdictSaver

BY_HAND = ("polygon", "brush", "eraser", "fill")


class PageActions:
    def __init__(self, job: Job, first_outlines: FirstOutlines, reviewer: str, click_model: Path | None = None) -> None:
        self.first_outlines = first_outlines
        self.queue = QueueState(job, first_outlines, reviewer)
        self.photos = PagePhotos()
        self.background = BackgroundWork(job, first_outlines, self.queue, click_model)
        self.saver = VerdictSaver(job.study, first_outlines, self.queue, self.background, self.photos)
        self._job = job
        self._study = job.study
        # Unless a click network is named, `lite` draws a photo's first outline. A blind reading must not favour it.
        shipped_click_model = bundle_root() / "models" / "clicks.onnx"
        self._click_model = click_model or (shipped_click_model if job.study.blind else None)

    def entry(self, case: Case) -> QueueEntry:
        """With the photo and its mask as they are on disk now."""
        self.background.bring_up_to_date(case)
        return self.queue.entry(case)

    def details(self, case: Case) -> dict[str, Any]:
        """`Details` in static/types.js."""
        self.background.bring_up_to_date(case)
        photo = self._shown(case, "preview")
        with case.lock:
            entry = self.queue.entry(case)
            outline, problem = self._saved_outline(case, photo.shape)
            versions = [
                {"id": one.id, "kind": one.kind, "reviewer": one.reviewer, "time": one.time}
                | {"current": one.is_current and not problem}
                for one in reversed(self._study.versions(case))
            ]
            scale, ruler = case.scale, case.ruler
        is_from_file = photo.spacing is not None and (scale is None or scale.source == "file")
        return {
            "entry": entry,
            "file": content_id(case.path),
            "height": photo.shape[0],
            "width": photo.shape[1],
            "outline": outline,
            "problem": problem,
            "scale": {"spacing": photo.spacing, "source": "file", "ends": None} if is_from_file else page_scale(scale),
            "fileSpacing": photo.spacing,
            "rulerScale": page_scale(ruler.scale) if ruler else None,
            "versions": versions,
            "readers": [self._reader(case, reading) for reading in self._readings_to_show(case, photo.shape)],
        }

    def version(self, case: Case, version: str) -> dict[str, Any]:
        found = next((one for one in self._study.versions(case) if one.id == version), None)
        if found is None:
            raise DermsegError("that version is gone; open the photo again")
        return self._stored_outline(case, version, found.source, self._shown(case, "preview").shape)

    def model_outline(self, case: Case) -> dict[str, Any]:
        return self._as_next_version(case, self.first_outlines.prediction(case).lesions)

    def reader_names(self) -> list[str]:
        return self.first_outlines.given.names if self.first_outlines.given else []

    def thumbnail(self, case: Case, size: str) -> dict[str, Any]:
        """`Thumbnail` in static/types.js. Its revision says which mask the reviewer saw."""
        if size == "large":  # The contact sheet decides on it.
            self.background.bring_up_to_date(case)
        photo = self._shown(case, size)
        with case.lock:
            is_outlined = case.has_mask and not self._study.blind
            region = self._study.region(case) if is_outlined else None
            revision = self.queue.revision(case)
        tolerance = max(photo.shape) / SIDES[size] / 3
        readings = self._readings_to_show(case, photo.shape) if size == "large" else []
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
        outline = tool_edits.apply(edit, self.photos.whole(case.path), self._click_model)
        return describe(outline.lesions, outline.corrections)

    def ruler(self, case: Case) -> dict[str, Any] | None:
        """`Ruler` in static/types.js."""
        row = next(iter(case.measured_rows()), {})
        near = (row["centre_x"], row["centre_y"]) if row.get("area") else None
        return ticks_in(case.path, stamp(case.path), near, self._job.ruler_mm(case))

    def same_size(self, case: Case) -> dict[str, Any]:
        """`SameSize` in static/types.js. A photo that is turned on its side has the same size."""
        size = sorted(self._shown(case, "preview").shape)
        unscaled, scaled, waiting = [], [], 0
        for other in self._job.cases:
            scale = other.scale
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

    def _saved_outline(self, case: Case, shape: Size) -> tuple[dict[str, Any], str]:
        """Also gives the reason if it cannot be shown, in which case the outline is empty."""
        cause = case.error if case.mask_state == "edited" else ""
        if case.outline and case.has_mask and not cause:
            try:
                return self._stored_outline(case, case.outline.id, case.outline.source, shape), ""
            except DermsegError as error:  # Another program spoilt the mask, or the photo was replaced.
                cause = str(error)
        empty = describe(replace(LesionList.empty(shape), last_number=case.last_number))
        if not cause:
            return empty, ""
        cause = cause.replace(f"{self._study.path}{os.sep}", "")
        return empty, f"The saved mask cannot be shown: {cause}. Draw a new one, or bring back a version."

    def _stored_outline(self, case: Case, version: str, source: str, shape: Size) -> dict[str, Any]:
        lesions = self._study.lesions(case, version)
        if lesions.shape != shape:
            raise DermsegError("it was made for a photo of another size")
        if source != "drawn":
            return describe(lesions)
        # What a person changed in an earlier sitting is held against clicks elsewhere, as fresh strokes are.
        not_drawn = [one for one in self._study.versions(case) if one.source != "drawn"]
        start = self._study.region(case, not_drawn[-1].id) if not_drawn else None
        held = difference(lesions.region, start) if start and start.shape == shape else lesions.region
        return describe(lesions, Corrections(held=held))

    def _as_next_version(self, case: Case, lesions: LesionList) -> dict[str, Any]:
        """Another's outline, whose lesions have the numbers of the saved ones in their places."""
        with case.lock, suppress(DermsegError):  # A mask that cannot be read has no numbers to give.
            if case.has_mask:
                lesions = lesions.numbered_like(self._study.lesions(case))
        return describe(lesions)

    def _readings_to_show(self, case: Case, shape: Size) -> list[Reading]:
        return self.first_outlines.readings(case, shape) if self.first_outlines.mode == "settle" else []

    def _reader(self, case: Case, reading: Reading) -> dict[str, Any]:
        """`Other` in static/types.js."""
        lesions = reading.lesions
        return {
            "label": letter_of(reading.reader),
            "reader": reading.reader,
            "colour": colour_of(reading),
            "outline": None if lesions is None else self._as_next_version(case, lesions),
            "note": reading.note,
        }


def page_scale(scale: Scale | None) -> dict[str, Any] | None:
    """`Scale` in static/types.js."""
    return {"spacing": [scale.mm_per_pixel] * 2, "source": scale.source, "ends": scale.ends} if scale else None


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
