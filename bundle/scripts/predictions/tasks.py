"""One photo's work, as it is sent to a thread, a process or a cluster's worker."""

import os
from typing import NamedTuple

from ..imaging.lesion_list import LesionList
from ..inference.photo_outline import Outline
from ..study.facts import StoredOutline
from ..study.updates import Update, UpdateMaker
from .segmenter_choice import wide_finder


class Task(NamedTuple):
    """All that a worker needs to turn a photo's outline into facts and files."""

    maker: UpdateMaker
    template: StoredOutline

    @property
    def path(self) -> str:
        return self.maker.path

    def with_absolute_path(self) -> "Task":
        return self._replace(maker=self.maker._replace(path=os.path.abspath(self.path)))

    def find_lesions(self) -> Outline:
        """For a wide photo. Its scale is needed first, since the least size may be in millimetres."""
        min_size = self.template.method.min_size
        finder = wide_finder(min_size)
        photo = finder.read(self.path, checksum=True)
        unmarked = Outline.from_lesions(photo, LesionList.empty(photo.shape))
        scale = self.maker.scale_of(unmarked) if min_size else None
        return finder.outline(photo, scale.mm_per_pixel if scale else None)

    def carry_out(self, outline: Outline) -> Update:
        return self.maker.with_outline(outline, self.template)
