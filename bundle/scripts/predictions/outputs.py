"""The files and the table row of one photo."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import require_extra
from ..formats.dicom import encode_segmentation
from ..formats.encoding import mask_file, mask_name, picture_file
from ..formats.opening import is_dicom
from ..imaging.measures import COSTLY, QUICK, require_measure_extra
from ..imaging.outline import enlarge
from ..inference.lesion import Lesion

Row = dict[str, Any]


@dataclass(frozen=True)
class Extras:
    """What to make beside the mask."""

    overlay: bool = False
    crop: bool = False
    probabilities: bool = False
    dicom_seg: bool = False
    measure: bool = False
    mm_per_pixel: float | None = None

    def __post_init__(self) -> None:
        if self.measure:
            require_measure_extra()
        if self.dicom_seg:
            require_extra("dicom", "Writing a DICOM Segmentation", "highdicom")

    def names(self) -> list[str]:
        return [name for name, wanted in vars(self).items() if wanted is True]


def columns(costly: bool) -> list[str]:
    return ["image", "status", "confidence", *QUICK, *(COSTLY if costly else ()), "mask", "model", "error"]


def files_of(lesion: Lesion, photo: Path, stem: str, extras: Extras) -> dict[str, bytes]:
    files = {mask_name(stem, photo): mask_file(lesion.region, photo)}
    if extras.overlay:
        files[f"overlays/{stem}_overlay.jpg"] = picture_file(lesion.overlay(), ".jpg")
    if extras.crop and (crop := lesion.crop()) is not None:
        files[f"crops/{stem}_crop.png"] = picture_file(crop, ".png")
    if extras.probabilities:
        files[f"probabilities/{stem}_probability.png"] = picture_file(
            enlarge(lesion.levels, lesion.photo.shape), ".png"
        )
    if extras.dicom_seg and is_dicom(photo):
        files[f"dicom/{stem}_segmentation.dcm"] = encode_segmentation(lesion.mask, photo)
    return files


def row_of(lesion: Lesion, extras: Extras) -> Row:
    measures = lesion.measures(extras.mm_per_pixel, quick=not extras.measure)
    rounded = {name: round(value, 3) if isinstance(value, float) else value for name, value in measures.items()}
    return {"status": lesion.status, "confidence": round(lesion.confidence, 3), **rounded}
