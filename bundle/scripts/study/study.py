"""`dermseg.Study`: an output folder, open for a user's program."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from ..errors import UsageError
from ..formats.snapshots import snapshot_of
from ..imaging.scales import Scale
from ..inference.lesion import Lesion, outline_of
from .case import Case, Standing
from .decisions import Decisions
from .folder_writer import ConflictError
from .out_of_date import is_behind
from .own_files import is_output_folder
from .renaming import follow_renamed_photos
from .versions import Version

__all__ = ["ConflictError", "PhotoState", "Study", "Version"]

PhotoName = str | os.PathLike[str]


class PhotoState(NamedTuple):
    """Where a photo of a study stands.

    Attributes
    ----------
    standing
        `predicted`, `accepted`, `corrected`, `unusable` or `conflict`.
    revision
        Changes with each decision. Give it as `seen`, to refuse a decision on a photo that has changed since.
    reviewer
        Who decided.
    scale
        Its scale, or None.
    lesions
        Its rows of lesions.csv, without the columns that you added.
    """

    standing: Standing
    revision: str
    reviewer: str
    scale: Scale | None
    lesions: list[dict[str, Any]]


class Study:
    """An output folder of `predict` or `review`, open for decisions. No other job can use it meanwhile.

    A decision is on disk when its call returns. lesions.csv is written when the study is closed, or by `write_table`.
    A study can be shared between threads.

    Each method takes a photo by its name in the `image` column. Those that change something also take `seen`, the
    `case(photo).revision` that the person was looking at. If the photo has changed since, they raise `ConflictError`.
    Those that decide also take `seconds` and `clicks`, which are added to `review_seconds` and `review_clicks`.

    Parameters
    ----------
    folder
        The output folder.

    Examples
    --------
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

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not is_output_folder(Path(folder)):
            raise UsageError(f"{folder} is not an output folder; make one with `dermseg predict` or `dermseg review`")
        held = Decisions(Path(folder))
        self._held: Decisions | None = held
        try:
            keep_errors(held)
            follow_renamed_photos(held, held.cases)
        except BaseException:
            held.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _folder(self) -> Decisions:
        if not self._held:
            raise UsageError("this study is closed")
        return self._held

    def close(self) -> None:
        """Writes lesions.csv, and frees the folder for other jobs."""
        folder, self._held = self._held, None
        if folder:
            try:
                folder.catch_up([case for case in folder.cases if is_behind(folder, case)])
                folder.write_table()
            finally:
                folder.release()

    def write_table(self) -> None:
        """Writes lesions.csv now."""
        self._folder.write_table()

    @property
    def photos(self) -> list[str]:
        """The names of the photos, in the table's order."""
        return [case.name for case in self._folder.cases]

    @property
    def notes(self) -> list[str]:
        """Sentences on what was found in the folder and done about it."""
        return self._folder.notes

    def case(self, photo: PhotoName) -> PhotoState:
        """Where the photo stands now."""
        case = self._folder.case(str(photo))
        rows = [self._folder.lesion_table.cells_of_ours(row) for row in case.rows(self._folder.usual_scale())]
        return PhotoState(case.standing, case.revision, case.reviewer, case.scale, rows)

    def versions(self, photo: PhotoName) -> list[Version]:
        """Each mask that the photo has had and that is still kept, oldest first."""
        return self._folder.versions(self._folder.case(str(photo)))

    def lesion(self, photo: PhotoName, version: str | None = None) -> Lesion:
        """The photo with its current mask, or with that of the version with this `id`."""
        outline = self._folder.outline(str(photo), version)
        own_photo = replace(outline.photo, source=snapshot_of(outline.photo.source))
        return Lesion(replace(outline, photo=own_photo))

    def accept(
        self, photo: PhotoName, *, reviewer: str, seen: str | None = None, seconds: float = 0, clicks: int = 0
    ) -> None:
        """Takes the current mask and scale as right. If someone has done so before, that person's name stays."""
        self._folder.accept(str(photo), reviewer=reviewer, seen=seen, seconds=seconds, clicks=clicks)

    def correct(
        self,
        photo: PhotoName,
        mask: Lesion | str | os.PathLike[str] | ArrayLike,
        *,
        reviewer: str,
        seen: str | None = None,
        seconds: float = 0,
        clicks: int = 0,
    ) -> None:
        """Makes `mask` the photo's mask: a lesion, a file, or an (H, W) array of the photo's size.

        Each region of 16 pixels or more is a lesion. The decision is `corrected`. It is `accepted` if the mask is
        exactly the one that the review started from.
        """
        given = outline_of(mask) if isinstance(mask, Lesion) else mask
        self._folder.correct(str(photo), given, reviewer=reviewer, seen=seen, seconds=seconds, clicks=clicks)

    def mark_unusable(
        self, photo: PhotoName, *, reviewer: str, seen: str | None = None, seconds: float = 0, clicks: int = 0
    ) -> None:
        """Leaves the photo out of every result. Its mask stays."""
        self._folder.mark_unusable(str(photo), reviewer=reviewer, seen=seen, seconds=seconds, clicks=clicks)

    def mark_for_correction(self, photo: PhotoName, *, reviewer: str, seen: str | None = None) -> None:
        """Notes that an unchecked mask is not right. The photo stays unchecked, with the status `review`."""
        self._folder.mark_for_correction(str(photo), reviewer=reviewer, seen=seen)

    def reopen(self, photo: PhotoName, *, seen: str | None = None) -> None:
        """Makes the photo unchecked, with the mask that it had before any decision. Corrections stay as versions."""
        self._folder.reopen(str(photo), seen=seen)

    def take_back(self, photo: PhotoName, *, seen: str | None = None) -> None:
        """Undoes the photo's last decision or change of scale. Each further call goes one step further back."""
        self._folder.take_back(str(photo), seen=seen)

    def set_scale(
        self,
        photos: PhotoName | Iterable[PhotoName],
        scale: Scale | float | None,
        *,
        reviewer: str = "",
        seen: str | None = None,
    ) -> None:
        """Gives one photo or several a scale in millimetres a pixel; None clears it. No later call replaces it."""
        named = [photos] if isinstance(photos, str) or not isinstance(photos, Iterable) else photos
        self._folder.set_scale([str(photo) for photo in named], scale, reviewer=reviewer, seen=seen)


def keep_errors(folder: Decisions) -> None:
    """The record holds no errors, since each job finds out again which photos fail. A study takes the table's."""
    for name, case, error in folder.lesion_table.errors():
        if case:
            case.error = error
        else:
            failed = Case(name, "")
            failed.error = error
            folder.cases.append(failed)
