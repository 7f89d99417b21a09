"""Tells the user what a merge or a file sync has left in an output folder."""

import os
from pathlib import Path

from ..wording import counted
from .own_files import pixels_in
from .record import Record, folded


def notes_on_conflicts(record: Record) -> list[str]:
    conflicts = [case.name for case in record.cases if case.standing == "conflict" or case.scale_rivals]
    if not conflicts:
        return []
    return [
        "Decisions or scales from different copies of the folder are in conflict on "
        f"{counted(len(conflicts), 'photo')}, such as {conflicts[0]}. All are kept. Choose between them in "
        "`dermseg review`"
    ]


def notes_on_unused_copies(record: Record, table: Path) -> list[str]:
    """A file sync keeps the second of two edits under a name such as "a_segmentation (conflicted copy).png"."""
    others = sorted(name for name in os.listdir(record.path) if name not in record.files.listed)
    others = [name for name in others if name.startswith(table.stem) or "_segmentation" in name]
    if not others:
        return []
    masks = {folded(case.mask_name) for case in record.cases if case.mask_name}
    stems = {folded(case.stem) for case in record.cases}
    unused = []
    for name in (name for name in others if folded(name) not in masks):
        is_table = name.startswith(table.stem) and name.endswith(".csv")
        is_mask = "_segmentation" in name and folded(name.rpartition("_segmentation")[0]) in stems
        if is_table or (is_mask and pixels_in(record.path / name) not in record.by_pixels):
            unused.append(name)
    if not unused:
        return []
    return [
        f"Did not use {counted(len(unused), 'file')} with a name like that of a mask or of the table, such as "
        f"{unused[0]}. To use such a file, give it the name of the file that it should replace"
    ]
