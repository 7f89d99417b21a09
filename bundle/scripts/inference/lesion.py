"""`Lesion`, which is what users see of an `Outline`. It shows only the names that the manual documents."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import UsageError
from ..formats.encoding import mask_file, mask_png, picture_file
from ..formats.photos import Source, read_photo
from ..formats.picture_formats import is_nifti
from ..formats.snapshots import snapshot_of
from ..imaging.arrays import Mask, Pixels, from_landscape
from ..imaging.lesion_list import LesionList, LesionSource
from ..imaging.mask_windows import pieces_of
from ..imaging.measures import Measures
from ..imaging.outline import Region, enlarge
from ..imaging.overlays import CROP_MARGIN, cut_out, outlined
from ..imaging.polygons import Polygon, polygons_of, region_from
from ..storage.safe_writes import write_bytes
from .photo_outline import SMALL_COPY, Outline
from .status import SWAPPED_CHANNELS, Status, is_bgr_array

NOTEBOOK_SIDE = 512
# A mask whose box is a smaller share of the photo is not kept: 1,000 of them would fill the memory.
KEPT_MASK_SHARE = 0.005


class Lesion:
    """The outline in one photo. `segment`, `refine`, `Lesion.from_mask` and `Lesion.from_polygons` make one.

    It can hold several lesions, which `parts` gives one by one. Lengths and places are in pixels of the photo as a
    viewer shows it, with x to the right and y down.

    Examples
    --------
    >>> lesion = dermseg.segment("photo.jpg")
    >>> lesion.status, lesion.mask.shape
    ('ok', (450, 600))
    """

    def __init__(self, outline: Outline) -> None:
        # An empty outline that is doubted already may show a blue backdrop.
        is_doubted = SWAPPED_CHANNELS in outline.reason or (outline.status == "review" and not outline.lesions)
        if not is_doubted and is_bgr_array(outline.photo.source, outline.region):
            reason = "; ".join(filter(None, (outline.reason, SWAPPED_CHANNELS)))
            outline = replace(outline, status="review", reason=reason)
        self._outline = outline
        self._mask: Mask | None = None
        self._probabilities: NDArray[np.float32] | None = None

    @classmethod
    def from_mask(cls, photo: Source, mask: Source | ArrayLike) -> "Lesion":
        """A lesion from a mask that you have.

        Parameters
        ----------
        photo
            Anything that `segment` takes.
        mask
            A path, bytes, an open file, a PIL image, or an (H, W) array or tensor. It has the size of the photo as a
            viewer shows it.

        Examples
        --------
        >>> dermseg.Lesion.from_mask("photos/a.jpg", "masks/a_segmentation.png").status
        'ok'
        """
        return cls(Outline.from_mask(snapshot_of(photo), mask))

    @classmethod
    def from_polygons(cls, photo: Source, polygons: Iterable[ArrayLike]) -> "Lesion":
        """A lesion from outlines that you have. Each separate polygon is a lesion, however small.

        Parameters
        ----------
        photo
            Anything that `segment` takes.
        polygons
            Each is three or more points (x, y). A pixel belongs to a polygon if its centre is inside.

        Examples
        --------
        >>> square = [(9.5, 9.5), (29.5, 9.5), (29.5, 29.5), (9.5, 29.5)]
        >>> int(dermseg.Lesion.from_polygons("photo.jpg", [square]).mask.sum())
        400
        """
        read = read_photo(snapshot_of(photo), SMALL_COPY)
        pieces = sorted(pieces_of(region_from(polygons, read.shape)), key=lambda piece: piece.area, reverse=True)
        lesions = LesionList.from_regions(read.shape, [(piece, None) for piece in pieces], "drawn")
        return cls(Outline.from_lesions(read, lesions))

    def __reduce__(self) -> tuple[Any, ...]:
        # The full-size arrays are large, can be made again, and would come back writable.
        return Lesion, (self._outline,)

    def __repr__(self) -> str:
        return f"Lesion(confidence={self.confidence!r}, status={self.status!r}, reason={self.reason!r})"

    @property
    def confidence(self) -> float | None:
        """An estimate of the mask's own Jaccard, from 0 to 1. None where a person gave or corrected the mask."""
        return self._outline.confidence

    @property
    def status(self) -> Status:
        """`ok`, `review` (a person should look at it) or `no lesion`."""
        return self._outline.status

    @property
    def reason(self) -> str:
        """Why the status is not `ok`."""
        return self._outline.reason

    @property
    def number(self) -> int | None:
        """The lesion's number in its photo, which edits do not change. None if this holds no lesion, or several."""
        return self._outline.number

    @property
    def source(self) -> LesionSource | None:
        """`model`, `given`, `pointed`, `corrected` or `drawn`. None if this holds no lesion, or several."""
        return None if self.number is None else self._outline.lesions.get(self.number).source

    @property
    def mask(self) -> Mask:
        """(H, W) bool, at the photo's own size and the way up that a viewer shows it.

        It is read-only. To change it, edit a copy and give that to `Lesion.from_mask`.
        """
        if self._mask is not None:
            return self._mask
        region = self._outline.region
        mask = region.mask()
        mask.flags.writeable = False
        if region.patch.size > KEPT_MASK_SHARE * mask.size:
            self._mask = mask
        return mask

    @property
    def probabilities(self) -> NDArray[np.float32]:
        """(H, W) from 0 to 1, before clean-up. For a mask that was given, corrected or pointed at, the mask itself."""
        outline = self._outline
        if outline.levels is None:
            return self.mask.astype(np.float32)
        if self._probabilities is None:
            self._probabilities = np.asarray(enlarge(outline.levels, outline.photo.shape) / np.float32(255), np.float32)
        return self._probabilities

    @property
    def polygons(self) -> list[Polygon]:
        """The outer outline of each separate region, largest first, as (N, 2) arrays of x and y."""
        return polygons_of(self._outline.region)

    def parts(self) -> list["Lesion"]:
        """A `Lesion` for each lesion in the photo, largest first. An empty mask gives itself.

        Examples
        --------
        >>> [part.number for part in dermseg.segment("photo.jpg").parts()]
        [1]
        """
        parts = sorted(self._outline.parts(), key=lambda part: part.region.area, reverse=True)
        return [Lesion(part) for part in parts] or [self]

    def measures(self, mm_per_pixel: float | None = None, *, quick: bool = False) -> Measures:
        """The measures of lesions.csv, by column name, for all lesions together.

        Parameters
        ----------
        mm_per_pixel
            The side of a pixel in millimetres. It adds `area_mm2`, `diameter_mm` and `perimeter_mm`. The default is
            the spacing in a DICOM or NIfTI file, if there is one.
        quick
            Leave out shape and colour, which need the photo at full size.

        Examples
        --------
        >>> measures = dermseg.segment("photo.jpg").measures(mm_per_pixel=0.5)
        >>> measures["area_mm2"] / measures["area"]
        0.25
        """
        if mm_per_pixel is not None and not 0 < mm_per_pixel < float("inf"):
            raise UsageError(f"mm_per_pixel must be above 0, not {mm_per_pixel}")
        spacing = (mm_per_pixel, mm_per_pixel) if mm_per_pixel else self._outline.photo.spacing
        return self._outline.measures_at(spacing, quick)

    def to_dict(self, mm_per_pixel: float | None = None, *, quick: bool = False) -> dict[str, Any]:
        """Plain values, ready for `json.dumps`.

        Parameters
        ----------
        mm_per_pixel, quick
            As for `measures`.

        Returns
        -------
        dict
            `status`, `reason` and `confidence`; the photo's `width` and `height`; the `measures` and `polygons` of the
            whole outline; and `lesions`, a list with the `number`, `source`, `confidence`, `measures` and `polygons`
            of each lesion, largest first.

        Examples
        --------
        >>> plain = dermseg.segment("photo.jpg").to_dict()
        >>> plain["status"], plain["width"], [one["number"] for one in plain["lesions"]]
        ('ok', 600, [1])
        """

        def shape_of(lesion: Lesion) -> dict[str, Any]:
            polygons = [polygon.round(2).tolist() for polygon in polygons_of(lesion._outline.without_specks)]
            return {"measures": lesion.measures(mm_per_pixel, quick=quick), "polygons": polygons}

        height, width = self._outline.photo.shape
        parts = self.parts() if self._outline.lesions else []
        lesions = [
            {"number": part.number, "source": part.source, "confidence": part.confidence, **shape_of(part)}
            for part in parts
        ]
        judgement = {"status": self.status, "reason": self.reason, "confidence": self.confidence}
        return {**judgement, "width": width, "height": height, **shape_of(self), "lesions": lesions}

    def overlay(self) -> Pixels:
        """The photo with the outline drawn on it, as (H, W, 3) uint8 RGB.

        Examples
        --------
        >>> dermseg.segment("photo.jpg").overlay().shape
        (450, 600, 3)
        """
        return outlined(self._outline.pixels(), self._outline.region)

    def crop(self, *, margin: float = CROP_MARGIN, square: bool = False, size: int | None = None) -> Pixels:
        """The photo around the lesion, as uint8 RGB. If the mask is empty, it is the whole photo.

        Parameters
        ----------
        margin
            The space around the lesion's box, as a share of the box's longer side.
        square
            Make it square. Black is added only where the photo is too narrow for that.
        size
            Make it square, and resize it to this side in pixels. The default keeps the photo's resolution.

        Examples
        --------
        >>> dermseg.segment("photo.jpg").crop(size=224).shape
        (224, 224, 3)
        """
        return cut_out(self._outline.pixels(), self._outline.without_specks, margin, square, size).copy()

    def save(self, path: str | os.PathLike[str] | BinaryIO) -> None:
        """Writes the mask as a PNG of 0 and 255.

        Parameters
        ----------
        path
            A name that ends in .png, or a file that is open for writing bytes. For a NIfTI photo, a name that ends in
            .nii.gz gives a NIfTI mask with the photo's geometry.

        Examples
        --------
        >>> dermseg.segment("photo.jpg").save("mask.png")
        """
        region, source = self._outline.region, self._outline.photo.source
        if not isinstance(path, str | os.PathLike):
            path.write(mask_png(region))
            return
        target = Path(path)
        photo = Path(source) if isinstance(source, str | os.PathLike) else None
        if photo and photo.exists() and target.exists() and target.samefile(photo):
            raise UsageError(f"{target} is the photo itself; choose another name for its mask")
        if target.suffix.lower() == ".png":
            write_bytes(target, mask_png(region))
        elif photo and is_nifti(photo) and target.name.lower().endswith(".nii.gz"):
            write_bytes(target, mask_file(region, photo))
        else:
            raise UsageError(f"{target}: a mask is saved as .png, or as .nii.gz if its photo is NIfTI")

    def _repr_png_(self) -> bytes:
        photo = self._outline.photo
        height, width = (max(1, round(side * NOTEBOOK_SIDE / max(photo.shape))) for side in photo.shape)
        upright = photo.pixels if photo.pixels.shape[:2] == photo.shape else from_landscape(photo.pixels, photo.shape)
        picture = cv2.resize(upright, (width, height), interpolation=cv2.INTER_CUBIC)
        mask = self._outline.region.sampled((height, width)) > 0
        return picture_file(outlined(np.asarray(picture, np.uint8), Region.of(mask)), ".png")


def outline_of(lesion: Lesion) -> Outline:
    """For public functions that take a `Lesion`. The rest of dermseg works with outlines."""
    return lesion._outline
