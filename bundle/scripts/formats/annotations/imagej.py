"""ImageJ's outlines of one photo: one in a .roi file, or several in a zip file such as a_RoiSet.zip. Only read."""

import re
import zipfile
from pathlib import Path
from typing import Any

from ...errors import DermsegError
from ..limits import MOST_INNER_BYTES, check_file_size
from .drawing import Drawing
from .shapes import Figure, Mark, Outline, ellipse

NAME_ENDING = re.compile(r"(^|[_\-. ])(roi_?set|rois?)$", re.IGNORECASE)
# The ROI Manager names an outline after its place, such as 0150-0200. Cellpose and roifile give a number or a UUID.
AUTOMATIC_NAME = re.compile(r"[\d\- ]*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def read_one(path: Path) -> list[Drawing]:
    check_file_size(path.stat().st_size)
    return [drawing_of([path.read_bytes()], path)]


def read_set(path: Path) -> list[Drawing] | None:
    """None for any other zip file, such as the dataset's download."""
    if not zipfile.is_zipfile(path) and not NAME_ENDING.search(path.stem):
        return None
    with zipfile.ZipFile(path) as archive:
        entries = [one for one in archive.infolist() if not one.is_dir() and not one.filename.startswith("__MACOSX")]
        if not entries or not all(entry.filename.lower().endswith(".roi") for entry in entries):
            return None
        if sum(entry.file_size for entry in entries) > MOST_INNER_BYTES:
            raise DermsegError(f"its outlines are over the limit of {MOST_INNER_BYTES // 10**6} MB")
        return [drawing_of([archive.read(entry) for entry in entries], path)]


def drawing_of(files: list[bytes], path: Path) -> Drawing:
    from roifile import ImagejRoi

    rois = [ImagejRoi.frombytes(content) for content in files]
    if len({max(roi.position, roi.z_position, roi.t_position) for roi in rois} - {0}) > 1:
        raise DermsegError("its outlines are on several slices of a stack; save a set for each photo")
    photo = NAME_ENDING.sub("", path.stem) or path.absolute().parent.name  # a/RoiSet.zip is for a.jpg.
    return Drawing(path, photo, None, tuple(figure_of(roi, path) for roi in rois))


def figure_of(roi: Any, path: Path) -> Figure:
    from roifile import ROI_OPTIONS, ROI_TYPE

    # ImageJ also names an outline after the file that it is saved in.
    is_automatic = AUTOMATIC_NAME.fullmatch(roi.name) or roi.name in (path.stem, path.name)
    label = "" if is_automatic else roi.name
    if roi.multi_coordinates is not None:  # a composite selection, which may have holes
        return Outline.of(label, roi.coordinates(multi=True))
    if roi.roitype == ROI_TYPE.OVAL:
        centre = (roi.left + roi.right) / 2, (roi.top + roi.bottom) / 2
        return Outline.of(label, [ellipse(centre, ((roi.right - roi.left) / 2, (roi.bottom - roi.top) / 2))])
    if roi.roitype not in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        return Mark.of(label, "box" if roi.roitype == ROI_TYPE.RECT else "line or point", roi.coordinates())
    if roi.options & ROI_OPTIONS.SPLINE_FIT:  # The file holds only the spline's knots.
        raise DermsegError("it has a spline; in ImageJ, use Edit > Selection > Interpolate and save it again")
    return Outline.of(label, [roi.coordinates()])
