"""MONAI dictionary transforms, for a `Compose`. They need the extra [train]."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, Resize, SpatialCrop, SpatialPad
from monai.utils import convert_to_dst_type, ensure_tuple_rep

from .errors import UsageError
from .formats.masks import given_region
from .formats.photos import read_photo
from .formats.tensors import array_of, has_channels_last, is_transposed
from .imaging.lesion_list import LesionList
from .imaging.outline import Region
from .imaging.overlays import CROP_MARGIN, around, check_crop
from .inference.segmenter import Model, Segmenter, predict_outline

__all__ = ["CropToLesiond", "SegmentLesiond"]


def tensor_if_array(photo: Any) -> Any:
    """In MONAI, an array can have its channels first and hold fractions, as a tensor can."""
    return torch.from_numpy(photo.copy()) if isinstance(photo, np.ndarray) else photo


def channels_first(photo: Any) -> torch.Tensor:
    photo = tensor_if_array(photo)
    if not isinstance(photo, torch.Tensor):
        return torch.from_numpy(read_photo(photo).pixels.astype(np.float32)).permute(2, 0, 1)
    return photo[None] if photo.ndim == 2 else photo.movedim(-1, 0) if has_channels_last(photo.shape) else photo


class SegmentLesiond(MapTransform):
    """Adds the lesion's mask to the dictionary, with its confidence and status.

    The mask is a float32 tensor of 0 and 1 with one channel. Its axes are those of the photo's tensor, also after
    `LoadImaged`, which swaps height and width. For a path it is (1, height, width).

    Args:
        keys: the photos. Each is a tensor or an array with values from 0 to 255 or from 0 to 1, so put this transform
            before any normalisation. It can also be a path or bytes.
        output_keys: where each mask goes. `<key>_confidence` and `<key>_status` are added too.
        model, threshold, all_lesions: as for `dermseg.Segmenter`.
        allow_missing_keys: skip a photo that is not in the dictionary.

    >>> item = dermseg.transforms.SegmentLesiond("image")({"image": "photo.jpg"})
    >>> tuple(item["pred"].shape), item["pred_status"]
    ((1, 450, 600), 'ok')
    """

    def __init__(
        self,
        keys: KeysCollection = "image",
        output_keys: KeysCollection = "pred",
        model: Model | Sequence[Model] = "lite",
        threshold: float | None = None,
        all_lesions: bool = False,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.output_keys = ensure_tuple_rep(output_keys, len(self.keys))
        if len(set(self.output_keys)) < len(self.keys):
            raise UsageError("give one name in output_keys for each photo in keys")
        self.segmenter = Segmenter(model, threshold=threshold, all_lesions=all_lesions)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        item = dict(data)
        for key, output in self.key_iterator(item, self.output_keys):
            photo = tensor_if_array(item[key])
            lesion = self.segmenter(photo)
            mask: Any = torch.from_numpy(lesion.mask.astype(np.float32))
            if isinstance(photo, torch.Tensor):
                mask = (mask.T if is_transposed(photo) else mask).contiguous()
                mask = mask if photo.ndim == 2 else mask.unsqueeze(-1 if has_channels_last(photo.shape) else 0)
                mask = convert_to_dst_type(mask, photo, dtype=torch.float32)[0]
            else:
                mask = mask[None]
            item |= {output: mask, f"{output}_confidence": lesion.confidence, f"{output}_status": lesion.status}
        return item


class CropToLesiond(MapTransform):
    """Crops to the lesion, for example before a classifier. With no lesion, it keeps the whole photo.

    Each result is a tensor with its channels first. A path becomes (3, height, width), with values from 0 to 255.

    Args:
        keys: what to crop: the photo first, then any masks or other pictures of the same size.
        source_key: the mask to crop to. By default it is `pred`, from `SegmentLesiond`. If the dictionary has no
            `pred`, the photo is outlined here.
        margin: the space around the lesion's box, as a share of the box's longer side.
        square: make the crop square. Zeros are added only where the photo is too narrow for that.
        size: make it square, and resize it to this side in pixels, so that crops can be batched.
        mode: the interpolation for each key. By default it is nearest for one channel of two values, else bilinear.
        model: as for `dermseg.Segmenter`. It is used only if there is no mask.
        allow_missing_keys: skip a key that is not in the dictionary.

    >>> item = dermseg.transforms.CropToLesiond("image", size=224)({"image": "photo.jpg"})
    >>> tuple(item["image"].shape)
    (3, 224, 224)
    """

    def __init__(
        self,
        keys: KeysCollection = "image",
        source_key: Hashable | None = None,
        margin: float = CROP_MARGIN,
        square: bool = False,
        size: int | None = None,
        mode: str | Sequence[str] | None = None,
        model: Model | Sequence[Model] = "lite",
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        check_crop(margin, size)
        self.source_key, self.margin, self.square, self.size = source_key, margin, square or size is not None, size
        self.modes = ensure_tuple_rep(mode, len(self.keys))
        self.segmenter = Segmenter(model) if source_key is None else None

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        item, region = dict(data), None
        for key, mode in self.key_iterator(data, self.modes):
            picture = channels_first(data[key])
            region = region or self.lesion_in(data, key, picture)
            lesion = Region(region.patch.T, region.left, region.top, region.shape[::-1])
            lesion = lesion if is_transposed(picture) else region
            if tuple(picture.shape[1:]) != lesion.shape:
                raise UsageError(f"{key} has the size {tuple(picture.shape[1:])}, but the mask has {lesion.shape}")
            if lesion.patch.size:
                picture = SpatialCrop(roi_slices=around(lesion, self.margin, self.square))(picture)
            if self.square:
                picture = SpatialPad([max(picture.shape[1:])] * 2)(picture)
            if self.size:
                mode = mode or ("nearest-exact" if len(picture) == 1 and len(picture.unique()) <= 2 else "bilinear")
                picture = Resize([self.size] * 2, mode=mode, anti_aliasing=mode == "bilinear")(picture)
            item[key] = picture
        return item

    def lesion_in(self, data: Mapping[Hashable, Any], key: Hashable, photo: torch.Tensor) -> Region:
        """As a viewer shows it."""
        if self.segmenter and "pred" not in data:
            return predict_outline(self.segmenter, tensor_if_array(data[key])).without_specks
        mask = tensor_if_array(data["pred" if self.source_key is None else self.source_key])
        height, width = array_of(photo).shape[:2]
        return LesionList.from_mask(given_region(mask, (height, width)), "given").without_specks
