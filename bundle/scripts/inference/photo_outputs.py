"""The scale, the pictures and the table rows of one photo."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..errors import require_extra
from ..formats.dicom_seg import encode_segmentation
from ..formats.encoding import picture_file
from ..formats.picture_formats import is_dicom
from ..imaging.lesion_labels import draw_numbers
from ..imaging.measures import Spacing, quick_measures
from ..imaging.outline import enlarge
from ..imaging.overlays import CROP_MARGIN, check_crop, cut_out, cut_out_mask, draw_outline, draw_scale_bar
from ..imaging.scales import Scale, rounded
from .photo_outline import Outline

Row = dict[str, Any]
OVERLAY_QUALITY = 85  # It is only for looking at, and a higher one is slower to write.


@dataclass(frozen=True)
class Extras:
    """What to make beside the mask."""

    overlay: bool = False
    crop: bool = False
    probabilities: bool = False
    dicom_seg: bool = False
    measure: bool = False
    crop_margin: float = CROP_MARGIN
    crop_square: bool = False
    crop_size: int | None = None

    def __post_init__(self) -> None:
        check_crop(self.crop_margin, self.crop_size)
        if (self.crop_margin, self.crop_square, self.crop_size) != (CROP_MARGIN, False, None):
            object.__setattr__(self, "crop", True)
        if self.dicom_seg:
            require_extra("dicom", "Writing a DICOM Segmentation", "highdicom")

    def asked(self) -> dict[str, Any]:
        """The fields that differ from their defaults. With `crop`, all the fields of the crops' shape count."""
        return {
            field.name: getattr(self, field.name)
            for field in fields(self)
            if getattr(self, field.name) != field.default or (self.crop and field.name.startswith("crop_"))
        }


def ruler_scale(lesion: Outline, tick_mm: float) -> Scale | None:
    """The scale that the photo's ruler gives, if its finest ticks are `tick_mm` apart."""
    from .find_ruler import find_ruler

    place = quick_measures(lesion.region, None)
    near = (place["centre_x"], place["centre_y"]) if place["area"] else None
    ruler = find_ruler(lesion.photo, near)
    if ruler is None:
        return None
    mm_per_pixel = ruler.mm_per_pixel(tick_mm)
    return Scale(rounded(mm_per_pixel), "ruler", ruler.ends) if mm_per_pixel else None


def spacing_of(lesion: Outline, scale: Scale) -> Spacing:
    """Millimetres between rows and between columns. Only a file's own pixels can be other than square."""
    return (scale.source == "file" and lesion.photo.spacing) or (scale.mm_per_pixel, scale.mm_per_pixel)


def probability_name(stem: str) -> str:
    return f"probabilities/{stem}_probability.png"


def crop_name(stem: str, number: int) -> str:
    return f"{stem}_crop" if number == 1 else f"{stem}_crop_{number}"


def pictures_of(lesion: Outline, photo: Path, stem: str, extras: Extras, scale: Scale | None) -> dict[str, bytes]:
    """Call `rows_of` first, since this frees the photo's pixels."""
    files = {}
    shape = extras.crop_margin, extras.crop_square, extras.crop_size
    for one in lesion.lesions if extras.crop else ():
        name = crop_name(stem, one.number)
        files[f"crops/{name}.png"] = picture_file(cut_out(lesion.pixels(), one.region, *shape), ".png")
        files[f"crop_masks/{name}_mask.png"] = picture_file(cut_out_mask(one.region, *shape), ".png")
    if extras.overlay:
        picture = lesion.take_pixels()
        draw_outline(picture, lesion.region)
        if len(lesion.lesions) > 1:
            draw_numbers(picture, lesion.lesions)
        if scale:
            draw_scale_bar(picture, spacing_of(lesion, scale)[1])
        files[f"overlays/{stem}_overlay.jpg"] = picture_file(picture, ".jpg", OVERLAY_QUALITY)
    if extras.probabilities and lesion.levels is not None:
        files[probability_name(stem)] = picture_file(enlarge(lesion.levels, lesion.photo.shape), ".png")
    if extras.dicom_seg and is_dicom(photo):
        sources = {one.source for one in lesion.lesions}
        is_a_persons = sources != {"model"} if sources else lesion.confidence is None
        by_hand = is_a_persons and sources <= {"drawn", "given"}
        segmentation = encode_segmentation(lesion.region.mask(), photo, corrected=is_a_persons, by_hand=by_hand)
        files[f"dicom/{stem}_segmentation.dcm"] = segmentation
    return files


def rows_of(lesion: Outline, extras: Extras, scale: Scale | None) -> list[Row]:
    """A row for each lesion, in the order of their numbers. An empty mask has one row too."""
    shared: Row = {"status": lesion.status, "reason": lesion.reason}
    if scale:
        shared |= {"mm_per_pixel": scale.mm_per_pixel, "scale_source": scale.source}
    spacing = spacing_of(lesion, scale) if scale else None
    rows = []
    for part in lesion.parts() or [lesion]:
        measures = part.measures_at(spacing, quick=not extras.measure)
        short = {name: round(value, 3) if isinstance(value, float) else value for name, value in measures.items()}
        rows.append(shared | short | {"lesion": part.number or 1, "confidence": part.confidence})
    return rows
