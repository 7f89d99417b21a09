"""The work of `dermseg measure`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import cv2

from ..datasets.find_dataset import find_dataset
from ..datasets.rows import Pair
from ..datasets.tables import user_columns
from ..errors import DermsegError
from ..imaging.scales import usual_scale, with_scale_doubts
from ..inference.photo_outputs import Extras, Row
from ..predictions.given_scales import SCALE_COLUMNS, given_scales
from ..predictions.measuring import measure_pairs
from ..storage.csv_files import table_bytes
from ..study.lesion_table import columns
from ..study.own_files import LESION_TABLE, result_folder
from ..wording import counted


class Measured(NamedTuple):
    rows: list[Row]
    errors: list[str]
    notes: list[str]


def carried_columns(pairs: list[Pair]) -> dict[str, str]:
    """The heading that each column of the dataset's tables gets. The scale has a column of ours."""
    ours = columns(costly=True)
    return {
        name: f"{name} (yours)" if name in ours else name for name in user_columns(pairs) if name not in SCALE_COLUMNS
    }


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
    with result_folder(output, "measures", [LESION_TABLE]) as files:
        photos, errors = measure_pairs(pairs, given, ruler_mm, root, threads, extras, files)
        scales = [first.get("mm_per_pixel") for (first, *_), *_ in photos if first["status"] != "error"]
        usual, rows = usual_scale(scales), []
        for pair, masks in zip(pairs, photos, strict=True):
            cells = {heading: pair.columns.get(name) for name, heading in carried.items()}
            rows += [row | cells for lesions in masks for row in with_scale_doubts(lesions, usual)]
        annotator = ["annotator"] if any(row["annotator"] for row in rows) else []
        files.write({LESION_TABLE: table_bytes([*columns(costly=True), *annotator, *carried.values()], rows)})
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
