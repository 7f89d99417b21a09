"""The work of `dermseg measure`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import cv2

from ..datasets.columns import Cells
from ..datasets.find_dataset import find_dataset
from ..datasets.rows import Pair
from ..datasets.tables import user_columns
from ..datasets.tables.discovery import cells_added_to, is_lesion_table
from ..errors import DermsegError
from ..imaging.scales import usual_scale, with_scale_doubts
from ..inference.photo_outputs import Extras, Row
from ..predictions.given_scales import SCALE_COLUMNS, given_scales
from ..predictions.measuring import measure_pairs
from ..storage.csv_files import table_bytes
from ..study.added_cells import lesion_number
from ..study.lesion_table import OPTIONAL, columns
from ..study.own_files import LESION_TABLE, result_folder
from ..study.record import name_in_table
from ..wording import counted


class Measured(NamedTuple):
    rows: list[Row]
    errors: list[str]
    notes: list[str]


def carried_columns(pairs: list[Pair]) -> dict[str, str]:
    """The heading that each column of the dataset's tables gets. The scale has a column of ours."""
    ours = [*columns(costly=True), *OPTIONAL]
    return {
        name: f"{name} (yours)" if name in ours else name for name in user_columns(pairs) if name not in SCALE_COLUMNS
    }


def typed_rows(tables: Iterable[Path]) -> dict[tuple[Path, str], list[Cells]]:
    """What users added to the tables of output folders, by folder and photo."""
    found: dict[tuple[Path, str], list[Cells]] = {}
    for table in filter(is_lesion_table, tables):
        for row in cells_added_to(table):
            found.setdefault((table.parent, name_in_table(row["image"])), []).append(row)
    return found


def cells_of_lesion(pair: Pair, lesion: int, typed: Mapping[tuple[Path, str], list[Cells]]) -> Cells:
    """A dataset joins the rows of a photo's lesions. Here each lesion gets its own cells back."""
    stored = pair.stored[0]
    rows = typed.get((stored.folder, name_in_table(stored.name)), []) if stored else []
    own = next((row for row in rows if lesion_number(row["lesion"]) == lesion), {})
    filled = {column for row in rows for column, cell in row.items() if cell}
    return {**pair.columns, **{column: own.get(column, "") for column in filled}}


def notes_on_specks(rows: list[Row]) -> list[str]:
    masks = [row for row in rows if row.get("specks")]
    if not masks:
        return []
    specks = counted(sum(row["specks"] for row in masks), "speck")
    return [f"Left out {specks} in {counted(len(masks), 'mask')}, such as {masks[0]['mask']}"]


def measure(
    data: Path,
    output: Path,
    extras: Extras,
    scale: float | Path | None = None,
    ruler_mm: float | None = None,
    label: str | None = None,
    threads: int | None = None,
) -> Measured:
    dataset = find_dataset(data, include_predicted=True, label=label)
    pairs = dataset.pairs
    if not pairs:
        raise DermsegError("\n  ".join(dataset.problems))
    notes, root = [*dataset.notes, *dataset.warnings], data if data.is_dir() else data.parent
    given, carried = given_scales(pairs, scale, notes), carried_columns(pairs)
    typed = typed_rows(dataset.tables)
    with result_folder(output, "measures", [LESION_TABLE]) as files:
        photos, errors = measure_pairs(pairs, given, ruler_mm, root, threads, extras, files)
        scales = [first.get("mm_per_pixel") for (first, *_), *_ in photos if first["status"] != "error"]
        usual, rows = usual_scale(scales), []
        for pair, masks in zip(pairs, photos, strict=True):
            for annotator, lesions in enumerate(masks):
                for row in with_scale_doubts(lesions, usual):
                    cells = cells_of_lesion(pair.by(annotator), row["lesion"], typed)
                    rows.append(row | {heading: cells.get(name) for name, heading in carried.items()})
        optional = [name for name in ("scale_by", "annotator") if any(row.get(name) for row in rows)]
        files.write({LESION_TABLE: table_bytes([*columns(costly=True), *optional, *carried.values()], rows)})
    notes += notes_on_specks(rows)
    if ruler_mm and None in scales:
        notes.append(
            f"Found no ruler in {scales.count(None)} of {counted(len(scales), 'photo')}, so those have no millimetres"
        )
    return Measured(rows, [*dataset.problems, *errors], notes)


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    crop_shape = {"crop_margin": call.crop_margin, "crop_square": call.crop_square, "crop_size": call.crop_size}
    extras = Extras(overlay=call.overlay, crop=call.crop, measure=True, **crop_shape)
    rows, errors, notes = measure(
        call.data, call.output, extras, call.mm_per_pixel, call.ruler, call.label, call.threads
    )
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    lesions, photos = sum(bool(row.get("area")) for row in rows), len({row["image"] for row in rows})
    counts = f"{counted(photos, 'photo')}: {counted(lesions, 'lesion')}, {counted(len(errors), 'error')}"
    summary = f"{counts}. See {call.output / LESION_TABLE}"
    print("\n  ".join([summary, *notes]))
    return 1 if errors else 0
