"""The sizes that a picture may have."""

from ..errors import DermsegError
from ..imaging.arrays import Size

MAX_PIXELS = 150_000_000
MOST_BYTES = 2 * 10**9
TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels"
CAMERA_RAW = "a camera's raw data, not yet a picture; export it as JPEG or TIFF from a photo editor"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DermsegError(f"{width} x {height} pixels is {TOO_LARGE}")
    if width * height == 0:
        raise DermsegError("the picture has no pixels")


def check_same_size(found: Size, wanted: Size | None, partner: str) -> None:
    if wanted and found != wanted:
        sizes = f"the mask is {found[1]} x {found[0]} pixels, but {partner} is {wanted[1]} x {wanted[0]}"
        turned = "; it is transposed, or ignores the photo's EXIF orientation" if found[::-1] == wanted else ""
        raise DermsegError(sizes + turned)
