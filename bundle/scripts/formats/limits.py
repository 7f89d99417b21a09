"""The largest pictures and files that dermseg reads."""

from ..errors import DermsegError
from ..imaging.arrays import Size

MAX_PIXELS = 150_000_000
MOST_DRAWN_PIXELS = 250_000_000  # for all the figures of one photo together
MOST_DRAWN_PER_BYTE = 300_000  # pixels, for all the photos of one annotation file together
MOST_BYTES = 2 * 10**9
MOST_INNER_BYTES = 20 * 10**6  # of a PNG mask inside an annotation file
TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels"
CAMERA_RAW = "this is a camera's raw data, which dermseg cannot read; export it as JPEG or TIFF from a photo editor"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DermsegError(f"{width} x {height} pixels is {TOO_LARGE}")
    if width * height == 0:
        raise DermsegError("the picture has no pixels")


def check_file_size(count: int) -> None:
    if count > MOST_BYTES:
        raise DermsegError(f"over the limit of {MOST_BYTES // 10**9} GB for a file")


def check_same_size(found: Size, wanted: Size | None, partner: str) -> None:
    if wanted and found != wanted:
        sizes = f"the mask is {found[1]} x {found[0]} pixels, but {partner} is {wanted[1]} x {wanted[0]}"
        turned = "; it is transposed, or ignores the photo's EXIF orientation" if found[::-1] == wanted else ""
        raise DermsegError(sizes + turned)
