"""What datasets, scores and exports need to know of a folder that dermseg wrote."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .entries import Case, Entry, Record, Standing
from .older_formats import older_version
from .own_files import SUBFOLDERS, OwnFiles, Written, is_output_folder, pixels_in

__all__ = ["StoredMask", "evaluated_photos", "exported_files", "is_output_folder", "own_files", "stored_masks"]


class StoredMask(NamedTuple):
    name: str  # of the photo, as lesions.csv has it
    mask: Path | None  # a file with the right pixels; None for an unusable photo that never had a mask
    standing: Standing
    photo: Path | None
    changed: bool  # The photo was found, but is no longer the one that the mask was made for.
    problem: str  # why there is no photo, or no mask
    entry: Entry
    case: Case

    @property
    def mm_per_pixel(self) -> float | None:
        return self.entry.scale.mm_per_pixel if self.entry.scale else None

    @property
    def from_others(self) -> bool:
        return self.case.from_others


def stray_masks(record: Record) -> dict[Path, str]:
    """Files that hold a mask of the record under another name, with the digests of their pixels."""
    current = {case.entry.mask for case in record.cases if case.entry}
    names = sorted(name for name in os.listdir(record.path) if name not in current) if record.by_pixels else []
    paths = (record.path / name for name in names if name.lower().endswith((".png", ".nii.gz")))
    return {path: pixels for path in paths if (pixels := pixels_in(path)) and pixels in record.by_pixels}


def stored_masks(folder: Path) -> Iterator[StoredMask]:
    record = Record(folder)
    renamed: dict[str, Path] | None = None
    for case in record.cases:
        record.look(case)
        if not (entry := case.entry) or not (entry.mask or entry.decision):
            continue
        mask = folder / entry.mask if entry.mask else None
        photo, is_same = (Path(case.path), True) if case.path else record.find_photo(entry)
        problem = ""
        if not photo:
            problem = f"cannot find {case.name}; `dermseg predict PHOTOS -o` this folder notes where the photos are"
        elif not is_same:
            problem = f"{case.name} has changed since its mask was made; look at it again in `dermseg review`"
        if entry.mask and case.file in ("missing", "stale"):
            renamed = {pixels: path for path, pixels in stray_masks(record).items()} if renamed is None else renamed
            copy = entry.version if entry.pixels else older_version(entry.mask, entry.checksum)
            mask = renamed.pop(entry.pixels, folder / copy)
            if not entry.decision and not mask.exists():
                continue
        elif case.file == "saved" and case.stem != entry.stem and (folder / entry.version).exists():
            mask = folder / entry.version  # Its own file still has the photo's old name, which may be a patient's.
        changed = bool(photo) and not is_same
        yield StoredMask(case.name, mask, case.standing, photo if is_same else None, changed, problem, entry, case)


def own_files(folder: Path) -> set[str]:
    """The paths in and below `folder` that are dermseg's output, and no input. An export can be an input.

    An overlay or a crop stays ours whatever was drawn on it. A mask stays ours under any name, until it is edited.
    """
    record = Record(folder)
    names = {case.entry.mask for case in record.cases if case.entry and case.entry.mask}
    for case in record.cases:
        record.look(case)
        if case.file == "edited" and case.entry:
            names.discard(case.entry.mask or "")
    for name, listed in record.files.listed.items():
        is_output = listed[-1].command != "export"
        if is_output and name not in names and (name.partition("/")[0] in SUBFOLDERS or record.files.find(name)):
            names.add(name)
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
