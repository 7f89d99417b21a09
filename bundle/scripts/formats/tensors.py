"""torch tensors and MONAI MetaTensors as arrays. They are known by their methods, so torch is not imported."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError


@runtime_checkable
class Tensor(Protocol):
    def detach(self) -> Any: ...


def is_transposed(tensor: Any) -> bool:
    """Whether its axes are (width, height), as MONAI's `LoadImage` gives a picture."""
    meta = getattr(tensor, "meta", {})
    if "spatial_shape" not in meta or str(meta.get("filename_or_obj")).endswith((".npy", ".npz")):
        return False
    width, height = (int(length) for length in meta["spatial_shape"][:2])
    sides = tuple(tensor.shape[:2] if has_channels_last(tensor.shape) else tensor.shape[-2:])
    # PILReader(reverse_indexing=False) notes the same size, and leaves the axes alone.
    return width == height or sides != (height, width) or bool(tensor.applied_operations)


def has_channels_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[0] > 4 >= shape[2]


def array_of(tensor: Tensor) -> NDArray[Any]:
    """A view of shape (height, width) or (height, width, channels), from a tensor with its channels first or last."""
    plain = tensor.detach().cpu()
    values: NDArray[Any] = (plain.float() if plain.is_floating_point() else plain).numpy()
    if values.ndim == 3 and not has_channels_last(values.shape):
        values = np.moveaxis(values, 0, -1)
    if values.ndim != 2 and not (values.ndim == 3 and values.shape[2] in (1, 3, 4)):
        raise DermsegError(f"the tensor's shape is {tuple(plain.shape)}; give one picture, as (3, height, width)")
    values = values.swapaxes(0, 1) if is_transposed(tensor) else values
    return values[..., 0] if values.shape[2:] == (1,) else values
