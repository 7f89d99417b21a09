"""3D Slicer's segmentation of one slice, as a.seg.nrrd. Its segments have names, as classes do. It is only read."""

import re
from pathlib import Path

import numpy as np

from ..limits import check_file_size
from ..mask_values import binarise
from ..nrrd_files import read_planes
from ..picture_formats import SLICER_SEGMENTATION
from .drawing import Drawing
from .shapes import Runs, run_lengths

SEGMENT_NAME = re.compile(r"Segment(\d+)_Name")


def read(path: Path) -> list[Drawing]:
    check_file_size(path.stat().st_size)
    layers, header = read_planes(path.read_bytes())
    size = layers.shape[0], layers.shape[1]
    left, top = map(int, header.get("Segmentation_ReferenceImageExtentOffset", "0 0").split()[:2])
    numbers = [int(match[1]) for match in map(SEGMENT_NAME.fullmatch, header) if match]
    segments = [] if numbers else [("", binarise(np.ascontiguousarray(layers.max(2))))]
    for number in numbers:
        value = header.get(f"Segment{number}_LabelValue")
        if value is None:  # Older releases give each segment a layer of its own.
            pixels = layers[..., number] != 0
        else:
            pixels = layers[..., int(header.get(f"Segment{number}_Layer", 0))] == int(value)
        segments.append((header[f"Segment{number}_Name"], pixels))
    figures = tuple(
        Runs(name, np.array(run_lengths(pixels.ravel()), np.int64).tobytes(), size, "C", top, left)
        for name, pixels in segments
        if pixels.any()
    )
    is_cropped = (left, top) != (0, 0)  # to the box around its segments, so it does not give the photo's size
    photo = path.name[: -len(SLICER_SEGMENTATION)]
    classes = frozenset(name for name, _ in segments)
    return [Drawing(path, photo, None if is_cropped else size, figures, declared=classes)]
