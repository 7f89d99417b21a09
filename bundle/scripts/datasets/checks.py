"""The check of masks that every command runs."""

from ..formats.opening import read_raster
from ..formats.photos import Photo
from ..imaging.arrays import Mask
from .fit import refuse_inverted
from .truth import Truth


class MaskChecks:
    def read(self, row: Truth, photo: Photo | None = None, likely: Mask | None = None) -> list[Mask]:
        masks = row.read_masks(photo.shape if photo else read_raster(row.image, (1, 1)).shape if row.image else None)
        refuse_inverted(row, masks)
        return masks

    def wrong(self) -> dict[str, str]:
        return {}
