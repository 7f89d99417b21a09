"""What datasets, scores and exports need to know of a folder that dermseg wrote."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..imaging.lesion_list import LesionList
from ..imaging.outline import Region
from ..imaging.scales import Scale
from .case import Case, Standing
from .facts import OutlineSource, StoredOutline
from .formats_1_and_2 import older_version
from .lesion_numbers import drawn_lesions, earlier_lesions, renumbered
from .mask_files import lesions_of
from .own_files import LESION_TABLE, SUBFOLDERS, OwnFiles, Written, is_output_folder, pixel_digest, pixels_in
from .photo_identity import Origin
from .record import Record

__all__ = ["StoredMask", "evaluated_photos", "exported_files", "is_output_folder", "own_files", "stored_masks"]


class StoredMask(NamedTuple):
    name: str  # of the photo, as lesions.csv has it
    mask: Path | None  # a file with the right pixels; None for an unusable photo that never had a mask
    standing: Standing
    photo: Path | None
    changed: bool  # The photo was found, but is no longer the one that the mask was made for.
    problem: str  # why there is no photo, or no mask
    outline: StoredOutline
    case: Case
    folder: Path

    @property
    def source(self) -> OutlineSource:
        return "drawn" if self.case.mask_state == "edited" else self.outline.source

    @property
    def edited_outside(self) -> bool:
        """Whether a person changed the mask in another program, and not on the page or with `Study`."""
        return self.case.mask_state == "edited" or self.outline.edited_outside

    @property
    def reviewer(self) -> str:
        return self.case.reviewer

    @property
    def review_seconds(self) -> float:
        return self.case.verdict.seconds

    @property
    def review_clicks(self) -> int:
        return self.case.verdict.clicks

    @property
    def origin(self) -> Origin:
        return self.case.origin

    @property
    def mask_name(self) -> str | None:
        """The name that the mask's file should have."""
        return self.case.mask_name

    @property
    def scale(self) -> Scale | None:
        return self.case.scale

    @property
    def mm_per_pixel(self) -> float | None:
        return self.case.scale.mm_per_pixel if self.case.scale else None

    @property
    def from_others(self) -> bool:
        return self.case.from_others

    @property
    def settles(self) -> bool:
        return self.case.settles

    def lesions(self, mask: Region) -> LesionList:
        """The lesions in its mask. For a mask that was just edited, they are those that a rerun will store."""
        if pixel_digest(mask) == self.outline.pixels or (
            self.case.mask_state != "edited" and not self.outline.has_digest
        ):
            return lesions_of(self.outline, mask, self.case.last_number)
        earlier = earlier_lesions(self.case)
        return renumbered(drawn_lesions(mask, earlier), earlier, self.case.is_decided)


def stray_masks(record: Record) -> dict[Path, str]:
    """Files that hold a mask of the record under another name, with the digests of their pixels."""
    current = {case.mask_name for case in record.cases}
    names = sorted(os.listdir(record.path)) if record.by_pixels else []
    paths = [record.path / name for name in names if name not in current and name.lower().endswith((".png", ".nii.gz"))]
    digests = {path: pixels_in(path) for path in paths}
    return {path: pixels for path, pixels in digests.items() if pixels and pixels in record.by_pixels}


def stored_masks(folder: Path) -> Iterator[StoredMask]:
    record = Record(folder)
    renamed: dict[str, Path] | None = None
    for case in record.cases:
        record.check_mask_file(case)
        outline, name = case.outline, case.mask_name
        if not outline or not case.photo or not (name or case.is_decided):
            continue
        mask = folder / name if name else None
        copy = folder / outline.copy_in_record(case.key)
        if name and case.mask_state in ("missing", "stale"):
            if renamed is None:
                renamed = {pixels: path for path, pixels in stray_masks(record).items()}
            copy = copy if outline.has_digest else folder / older_version(name, outline.checksum)
            mask = renamed.pop(outline.pixels, copy)
            if mask.name in record.files.listed and copy.exists():
                mask = copy  # That file has an earlier name of the photo.
            if not case.is_decided and not mask.exists():
                continue
        elif case.mask_state == "saved" and case.stem != case.photo.stem and copy.exists():
            mask = copy  # Its own file still has the photo's old name, which may be a patient's.

        photo, is_same = (Path(case.path), True) if case.path else record.find_photo(case.origin)
        problem = ""
        if not photo:
            problem = f"cannot find {case.name}; `dermseg predict PHOTOS -o` this folder notes where the photos are"
        elif not is_same:
            problem = f"{case.name} has changed since its mask was made; look at it again in `dermseg review`"
        changed = bool(photo) and not is_same
        photo = photo if is_same else None
        yield StoredMask(case.name, mask, case.standing, photo, changed, problem, outline, case, folder)


def own_files(folder: Path) -> set[str]:
    """The paths in and below `folder` that are dermseg's output, and no input. An export can be an input.

    An overlay or a crop stays ours whatever was drawn on it. A mask stays ours under any name, until it is edited.
    A lesions.csv with a user's cells is an input, since they may say whose lesion each row is.
    """
    record = Record(folder)
    for case in record.cases:
        record.check_mask_file(case)
    names = {case.mask_name for case in record.cases if case.mask_name and case.mask_state != "edited"}
    for name, listed in record.files.listed.items():
        is_output = listed[-1].command != "export"
        if is_output and name not in names and (name.partition("/")[0] in SUBFOLDERS or record.files.find(name)):
            names.add(name)
    if any(case.cells() for case in record.cases):
        names.discard(LESION_TABLE)
    return {str(folder / name) for name in names} | set(map(str, stray_masks(record)))


def exported_files(folder: Path) -> dict[Path, Written | None]:
    """Each file that `export` wrote there; with None if it is no longer as it was written."""
    files = OwnFiles(folder)
    return {folder / name: files.find(name) for name, listed in files.listed.items() if listed[-1].command == "export"}


def evaluated_photos(folder: Path) -> dict[str, str]:
    """In an evaluation or its masks/, the name of each mask's photo. The mask's own name lacks the photo's folders."""
    root, prefix = (folder.resolve().parent, "masks/") if folder.resolve().name == "masks" else (folder, "")
    lines = OwnFiles(root, "evaluation").facts()
    return {mask.removeprefix(prefix): photo for line in lines for mask, photo in line.get("photos", {}).items()}
