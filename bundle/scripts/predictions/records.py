"""Makes a photo's record, pictures and rows from its lesion, whoever drew that."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ..formats.encoding import mask_file
from ..inference.lesion import Lesion
from ..storage.journal import checksum_of
from ..storage.ledger import Record
from .outputs import Extras, pictures_of, probability_name, rows_of


def time_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


class Prediction(NamedTuple):
    """All that a photo adds to its folder, ready to write."""

    record: Record
    mask: bytes
    pictures: dict[str, bytes]


def prediction_of(blank: Record, lesion: Lesion, photo: str) -> Prediction:
    mask = mask_file(lesion.region, Path(photo))
    record = blank._replace(origin=blank.origin.as_now(photo), checksum=checksum_of(mask))
    record, pictures = described(record, lesion, photo)
    return Prediction(record, mask, pictures)


def stored_lesion(photo: str, mask: Path, record: Record) -> Lesion:
    """A mask on disk as a lesion again, with the model's verdict if it is the model's own."""
    lesion = Lesion.from_mask(photo, mask)
    if not record.predicted:
        return lesion
    row = json.loads(record.rows)[0]
    return replace(lesion, confidence=row["confidence"], status=row["status"], reason=row["reason"])


def described(record: Record, lesion: Lesion, photo: str, redraw: bool = True) -> tuple[Record, dict[str, bytes]]:
    """The record with fresh rows and, with `redraw`, fresh pictures of the kinds that it lists."""
    # A folder may be reviewed with a lighter install than the one that predicted it.
    can_write_dicom = record.extras.get("dicom_seg") and find_spec("highdicom")
    extras = Extras(**{**record.extras, "dicom_seg": bool(can_write_dicom)})
    split = record.method.all_lesions or not record.predicted
    record = record._replace(rows=json.dumps(rows_of(lesion, extras, record.mm_per_pixel, split)))
    if not redraw:
        return record, {}
    pictures = pictures_of(lesion, Path(photo), record.stem, extras, split)
    # Only the network can make its probabilities again.
    kept = [name for name in record.pictures if name == probability_name(record.stem) and name not in pictures]
    return record._replace(pictures=(*pictures, *kept)), pictures
