"""Own copies of a caller's photos. A `Lesion` reads its photo again later, when the caller's may have changed."""

from typing import Any

import numpy as np
from PIL import Image

from .photos import FileAsRead, pixels_of_tensor
from .picture_formats import content_of, is_file, naming, path_or_content
from .pillow import from_callers_image
from .tensors import Tensor


def snapshot_of(photo: Any) -> Any:
    """The photo in a form that its caller can no longer change. What is no photo is left for `read_photo` to refuse."""
    if isinstance(photo, FileAsRead):
        return photo
    if isinstance(photo, np.ndarray):
        return photo if is_immutable(photo) else np.array(photo, order="K")
    if isinstance(photo, Image.Image):
        return from_callers_image(photo)
    if is_file(photo):
        file = path_or_content(photo)
        if isinstance(file, bytes):
            return file
        with naming(file):
            return FileAsRead(file, content_of(file))
    return pixels_of_tensor(photo) if isinstance(photo, Tensor) else photo


def is_immutable(array: np.ndarray[Any, Any]) -> bool:
    """Whether the array lies in a bytes object, as one from `np.asarray(pil_image)` does."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, bytes)
