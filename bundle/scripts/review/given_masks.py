"""The masks that --from names, matched to the photos under review. They are only ever read."""

import sys
import threading
from collections.abc import Sequence
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from ..datasets.rows import MaskSource, file_of, region_of
from ..errors import DermsegError
from ..imaging.arrays import Size
from ..imaging.outline import Region
from ..scoring.readers import source_names
from ..study.entries import Case
from ..study.photo_identity import digest, stamp
from .error_messages import explain
from .given_mask_search import GivenMasks, PhotoMasks, Search, find_given, plain_masks, send_given

LARGE_STUDY = 1000  # photos
UNUSABLE = "marked it unusable"


class Reading(NamedTuple):
    """What one reader made of one photo."""

    reader: int
    region: Region | None
    fault: str = ""  # why there is no region

    @property
    def note(self) -> str:
        return "" if self.region else "unusable" if self.fault == UNUSABLE else "cannot be read"


def letter_of(reader: int) -> str:
    """A to Z, then AA, AB and so on."""
    return (letter_of(reader // 26 - 1) if reader >= 26 else "") + chr(ord("A") + reader % 26)


class Readers:
    """Safe to share between threads.

    Searching several large folders takes many seconds. So that is left to `complete`, in another process. Until
    then, a photo is shown with the masks that are plainly its own. If the search finds others, its `stamp` changes.
    """

    def __init__(
        self, sources: Sequence[Path], cases: Sequence[Case], include_predicted: bool, label: str | None
    ) -> None:
        self._cases, self._lock = cases, threading.Lock()
        self._search = Search(sources, include_predicted, label, [c.name for c in cases], [c.path for c in cases])
        self._masks: dict[Case, PhotoMasks] = {}
        self._failure: DermsegError | None = None
        self.names, self.are_several = source_names(sources), len(sources) > 1
        may_wait = self.are_several and len(cases) > LARGE_STUDY and not label
        self._plain = dict(zip(self.names, map(plain_masks, sources), strict=True)) if may_wait else {}
        if not any(map(self._plain_masks, cases[:LARGE_STUDY])):
            self._take(find_given(self._search))

    @property
    def is_complete(self) -> bool:
        return bool(self._masks)

    def complete(self) -> None:
        with self._lock:
            if not (self.is_complete or self._failure):
                context = get_context("spawn")
                ours, theirs = context.Pipe(duplex=False)
                with ours:
                    with theirs:
                        context.Process(target=send_given, args=(self._search, theirs), daemon=True).start()
                    try:
                        found = ours.recv()
                    except EOFError:
                        found = DermsegError("the search of the readers' masks was stopped")
                if isinstance(found, DermsegError):
                    self._failure = found
                else:
                    self._take(found)
            if self._failure:
                raise self._failure

    def source(self, reader: int) -> str:
        """The reader's name for `outline_from`, where some words have a meaning of their own."""
        name = self.names[reader]
        return f"{name} (--from)" if name in ("model", "drawn", "redrawn", "majority") else name

    def stamp(self, case: Case) -> str:
        """Changes when a reader's mask of this photo does."""
        stamps = [(name, mask and stamp(str(file_of(mask)))) for name, mask in self._masks_of(case).items()]
        return digest(ascii(stamps).encode())

    def read(self, case: Case, shape: Size) -> list[Reading]:
        def reading(reader: int, mask: MaskSource | None) -> Reading:
            if mask is None:
                return Reading(reader, None, UNUSABLE)
            try:
                return Reading(reader, region_of(mask, shape))
            except DermsegError as error:
                # The file's path would give the reader's name away.
                cause = explain(error).rpartition(f"{file_of(mask).name}: ")[2]
                return Reading(reader, None, f"has a mask that cannot be used: {cause}")

        masks = self._masks_of(case)
        return [reading(reader, masks[name]) for reader, name in enumerate(self.names) if name in masks]

    def _take(self, given: GivenMasks) -> None:
        self.names, self._masks = given.readers, dict(zip(self._cases, given.masks, strict=True))
        self.are_several |= any(len(masks) > 1 for masks in given.masks)
        for note in given.notes:
            print(note, file=sys.stderr)

    def _plain_masks(self, case: Case) -> PhotoMasks:
        masks: PhotoMasks = {name: look_up(case.name) for name, look_up in self._plain.items()}
        return masks if all(masks.values()) else {}

    def _masks_of(self, case: Case) -> PhotoMasks:
        if not self.is_complete:
            if masks := self._plain_masks(case):
                return masks
            self.complete()
        return self._masks[case]
