"""MONAI dictionary transforms, for a `Compose`. They need the extra [train]."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import Crop, InvertibleTransform, MapTransform, Pad, Resize
from monai.utils import convert_to_dst_type, ensure_tuple_rep

from .errors import DermsegError, UsageError
from .formats.masks import given_region
from .formats.photos import read_photo
from .formats.picture_formats import read_header
from .formats.tensors import array_of, has_channels_last, is_transposed
from .imaging.lesion_list import LesionList
from .imaging.outline import Region
from .imaging.overlays import CROP_MARGIN, around, check_crop
from .inference.segmenter import Model, Segmenter, predict_outline

__all__ = ["CropToLesiond", "SegmentLesiond"]


class SegmentLesiond(MapTransform):
    """Adds the lesion's mask to the dictionary, with its confidence and status.

    The mask is a float32 tensor of 0 and 1 with one channel. Its axes are those of the photo's tensor, also after
    `LoadImaged`, which swaps height and width. For a path it is (1, height, width).

    Parameters
    ----------
    keys
        The photos. Each is a tensor or an array with values from 0 to 255 or from 0 to 1, so put this transform before
        any normalisation. It can also be a path or bytes.
    output_keys
        Where each mask goes. `<key>_confidence` and `<key>_status` are added too.
    model, threshold, all_lesions
        As for `dermseg.Segmenter`.
    allow_missing_keys
        Skip a photo that is not in the dictionary.
    device
        Where the model runs. The default is the CPU, because a DataLoader's forked workers cannot use CUDA.

    Examples
    --------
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
        device: str | torch.device = "cpu",
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.output_keys = ensure_tuple_rep(output_keys, len(self.keys))
        if len(set(self.output_keys)) < len(self.keys):
            raise UsageError("give one name in output_keys for each photo in keys")
        self.segmenter = Segmenter(model, threshold=threshold, all_lesions=all_lesions, device=str(device))

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        item = dict(data)
        for key, output in self.key_iterator(item, self.output_keys):
            photo = tensor_if_array(item[key])
            outline = predict_outline(self.segmenter, photo)
            mask: Any = torch.from_numpy(outline.region.mask().astype(np.float32))
            if isinstance(photo, torch.Tensor):
                mask = (mask.T if is_transposed(photo) else mask).contiguous()
                if photo.ndim == 3:
                    mask = mask.unsqueeze(-1 if has_channels_last(photo.shape) else 0)
                mask = convert_to_dst_type(mask, photo, dtype=torch.float32)[0]
            else:
                mask = mask[None]
            item |= {output: mask, f"{output}_confidence": outline.confidence, f"{output}_status": outline.status}
        return item


class CropToLesiond(MapTransform, InvertibleTransform):
    """Crops to the lesion, for example before a classifier. With no lesion, it keeps the whole photo.

    Each result is a tensor with its channels first. A path becomes (3, height, width), with values from 0 to 255.
    `Invertd` puts a crop back in its place, with zeros around it.

    Parameters
    ----------
    keys
        What to crop: the photo first, then any masks or other pictures of the same size.
    source_key
        The mask to crop to. By default it is `pred`, from `SegmentLesiond`. If the dictionary has no `pred`, the photo
        is outlined here.
    margin
        The space around the lesion's box, as a share of the box's longer side.
    square
        Make the crop square. Zeros are added only where the photo is too narrow for that.
    size
        Make it square, and resize it to this side in pixels, so that crops can be batched.
    mode
        The interpolation for each key. By default it is nearest for one channel of two values, else bilinear.
    model, device
        As for `SegmentLesiond`. They are used only if there is no mask.
    allow_missing_keys
        Skip a key that is not in the dictionary.

    Examples
    --------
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
        device: str | torch.device = "cpu",
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        check_crop(margin, size)
        self.source_key, self.margin, self.size = source_key, margin, size
        self.square = square or size is not None
        self.modes = ensure_tuple_rep(mode, len(self.keys))
        self.segmenter = Segmenter(model, device=str(device)) if source_key is None else None
        # MONAI inverts a step only with the very object that made it.
        self._crop, self._pad = Crop(), Pad()
        self._resize = Resize([size, size]) if size else None

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        item = dict(data)
        mask = None
        swaps: dict[bool, Hashable] = {}
        for key, mode in self.key_iterator(data, self.modes):
            picture = channels_first(data[key])
            mask = mask or self._mask_in(data, key, picture)
            is_swapped = mask.is_swapped_in(key, data[key], picture)
            swaps[is_swapped] = key
            if len(swaps) > 1:
                raise UsageError(
                    f"the crops of {swaps[False]} and {swaps[True]} would not lie on each other, because LoadImaged "
                    "swapped the height and width of only one. Load both in the same way"
                )
            lesion = transposed(mask.region) if is_swapped else mask.region
            window = around(lesion, self.margin, self.square) if lesion.patch.size else (slice(None), slice(None))
            picture = self._crop(picture, window)
            if self.square:
                missing = [max(picture.shape[1:]) - side for side in picture.shape[1:]]
                borders: Any = [(0, 0), *((count // 2, count - count // 2) for count in missing)]
                picture = self._pad(picture, borders)
            if self._resize:
                is_mask = len(picture) == 1 and len(picture.unique()) <= 2
                mode = mode or ("nearest-exact" if is_mask else "bilinear")
                picture = self._resize(picture, mode=mode, anti_aliasing=mode == "bilinear")
            item[key] = picture
        return item

    def inverse(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        item = dict(data)
        for key in self.key_iterator(item):
            if self._resize:
                item[key] = self._resize.inverse(item[key])
            if self.square:
                item[key] = self._pad.inverse(item[key])
            item[key] = self._crop.inverse(item[key])
        return item

    def _mask_in(self, data: Mapping[Hashable, Any], photo_key: Hashable, photo: torch.Tensor) -> "MaskOnAxes":
        if self.segmenter and "pred" not in data:
            key, source = photo_key, tensor_if_array(data[photo_key])
            region = predict_outline(self.segmenter, source).without_specks
        else:
            key = "pred" if self.source_key is None else self.source_key
            source = tensor_if_array(data[key])
            height, width = array_of(source if isinstance(source, torch.Tensor) else photo).shape[:2]
            region = LesionList.from_mask(given_region(source, (height, width)), "given").without_specks
        return MaskOnAxes(key, source, transposed(region) if is_transposed(source) else region)


class MaskOnAxes(NamedTuple):
    """The mask that decides the crop. One decision about its axes holds for every tensor that was loaded like it."""

    key: Hashable
    source: Any  # the tensor or the file that it came from
    region: Region  # on the axes of `source`

    def is_swapped_in(self, key: Hashable, source: Any, picture: torch.Tensor) -> bool:
        """Whether a picture's axes are the mask's, swapped. Where they could be read in two ways, that is an error."""
        names = f"{key} and {self.key}"
        if ignored_orientation(source, self.source) != ignored_orientation(self.source, source):
            raise UsageError(
                f"{names} may not be the same way up, because LoadImaged ignores the photo's EXIF orientation. "
                "Leave LoadImaged out, and give both as paths"
            )
        if were_moved_apart(source, self.source):
            raise UsageError(f"{names} were moved in different ways; take both through the same steps")
        is_swapped, size = False, tuple(picture.shape[1:])
        if is_transposed(source) != is_transposed(self.source):
            loaded, other = (source, self.source) if is_transposed(source) else (self.source, source)
            if not isinstance(other, torch.Tensor | np.ndarray):  # A file is read as a viewer shows it.
                if loaded.applied_operations:
                    raise UsageError(f"only one of {names} was loaded and moved; take both through the same steps")
                is_swapped = True
            elif size[0] == size[1]:
                raise UsageError(
                    f"only one of {names} still says that LoadImaged swapped its height and width. "
                    "Load both in the same way, and keep or drop the metadata of both"
                )
            else:
                is_swapped = size != self.region.shape
        shape = self.region.shape[::-1] if is_swapped else self.region.shape
        if size != shape:
            raise UsageError(f"{key} has the shape {size}, but the mask {self.key} has {shape}")
        return is_swapped


def were_moved_apart(source: Any, partner: Any) -> bool:
    """Whether two tensors from one file, as a photo and its `pred` are, no longer show the same places."""
    file = loaded_file(source)
    if file is None or file != loaded_file(partner):
        return False
    return not torch.allclose(source.affine, partner.affine, rtol=0.05, atol=1)  # Resizing differs by under a pixel.


def ignored_orientation(source: Any, partner: Any) -> int:
    """The EXIF orientation that `LoadImaged` did not apply. It is 1 if there is none, or if both are from one file."""
    file = loaded_file(source)
    if file is None or file == loaded_file(partner):
        return 1
    try:
        return read_header(Path(file))[1]
    except DermsegError:  # MONAI reads more formats than dermseg, and those have no EXIF.
        return 1


def loaded_file(source: Any) -> str | None:
    file = getattr(source, "meta", {}).get("filename_or_obj")
    return str(file) if file else None


def transposed(region: Region) -> Region:
    return Region(region.patch.T, region.left, region.top, region.shape[::-1])


def tensor_if_array(photo: Any) -> Any:
    """In MONAI, an array can have its channels first and hold fractions, as a tensor can."""
    return torch.from_numpy(photo.copy()) if isinstance(photo, np.ndarray) else photo


def channels_first(photo: Any) -> torch.Tensor:
    photo = tensor_if_array(photo)
    if not isinstance(photo, torch.Tensor):
        return torch.from_numpy(read_photo(photo).pixels.astype(np.float32)).permute(2, 0, 1)
    if photo.ndim == 2:
        return photo[None]
    return photo.movedim(-1, 0) if has_channels_last(photo.shape) else photo
