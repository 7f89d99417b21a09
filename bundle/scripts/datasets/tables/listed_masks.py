"""A table in a folder may say which pictures are masks, and of which photos. That comes before their names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ...errors import DermsegError
from ...storage.csv_files import read_table
from ...storage.workbooks import is_workbook
from .. import columns
from ..columns import Cells
from ..folder_contents import File, PictureFile
from ..photo_names import caseless, parts_of
from .table_reading import headings_in, start_of


class PicturesByPath:
    """Finds the picture at a path in a cell. The path may lack the picture's first folders, or have more."""

    def __init__(self, pictures: Sequence[PictureFile]) -> None:
        self.pictures = pictures

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[PictureFile]]:
        by_ending = defaultdict(list)
        for picture in self.pictures:
            parts = parts_of(caseless(picture.relative))
            for start in range(len(parts)):
                by_ending[parts[start:]].append(picture)
        return dict(by_ending)

    def find(self, cell: str) -> PictureFile | None:
        parts = parts_of(caseless(cell))
        for start in range(len(parts)):
            ending = parts[start:]
            fits = self._by_ending.get(ending)
            if fits:
                is_whole = len(ending) in (len(parts), len(fits[0].folders) + 1)
                return fits[0] if len(fits) == 1 and is_whole else None
        return None


def rows_with_masks(table: File) -> list[Cells]:
    """The table is read whole only if it may have a column of masks."""
    try:
        if is_workbook(table.path) or columns.path_columns(headings_in(start_of(table.path)) - {"label"})[1]:
            return read_table(table.path, columns.NAME_COLUMNS)
    except (DermsegError, OSError):  # Its faults are told where it is read for its other columns.
        pass
    return []


def masks_listed_in(table: File, pictures: PicturesByPath) -> dict[PictureFile, PictureFile]:
    """For each picture that the table lists as a mask: that picture, with its photo and its annotator."""
    rows = rows_with_masks(table)
    photo_column, mask_columns = columns.path_columns(rows[0] if rows else ())
    listed = {}
    for row in rows:
        for column in mask_columns:
            mask = pictures.find(row[column])
            if not mask or not row.get(photo_column):
                continue
            photo = pictures.find(row[photo_column])
            if photo != mask:
                stated = mask.stated._replace(
                    photos=(photo.relative if photo else row[photo_column],),
                    annotator=columns.annotator_in(row, column, mask_columns) or mask.stated.annotator,
                )
                listed[mask] = replace(mask, is_mask=True, stated=stated, is_listed=True)
    return listed
