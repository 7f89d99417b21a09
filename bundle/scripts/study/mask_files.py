"""A stored outline's mask file, and the lesions in it."""

from pathlib import Path

from ..formats.png import HEADER_END, chunk
from ..imaging.lesion_list import LesionList
from ..imaging.outline import Region
from .facts import StoredOutline

PREDICTED = b"dermseg prediction\0"


def marked_as_predicted(png: bytes, pixels: str) -> bytes:
    """So that the file is not taken for a person's edit if it is copied into another output folder.

    The mark holds the digest of the pixels, so any real edit makes it void.
    """
    return b"".join([png[:HEADER_END], *chunk(b"tEXt", [PREDICTED, pixels.encode()]), png[HEADER_END:]])


def is_marked_as_predicted(path: Path, pixels: str) -> bool:
    with path.open("rb") as file:
        return PREDICTED + pixels.encode() in file.read(HEADER_END + 128)


def lesions_of(outline: StoredOutline, mask: Region, last_number: int = 0) -> LesionList:
    records = [dict(record) for record in outline.lesions]
    if records and "pixels" not in records[0]:
        # Up to format 3, the lesions were the mask's regions, largest first, or all of them together.
        places = [record["pixels"] for record in LesionList.from_mask(mask, "given").to_records()]
        if len(records) == 1:
            places = [[pixel for place in places for pixel in place]]
        records = [record | {"pixels": place} for record, place in zip(records, places, strict=False)]
    return LesionList.from_records(mask, records, last_number)
