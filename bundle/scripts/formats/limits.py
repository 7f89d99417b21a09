from ..errors import DermsegError

MAX_PIXELS = 150_000_000
TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DermsegError(f"{width} x {height} pixels is {TOO_LARGE}")
    if width * height == 0:
        raise DermsegError("the picture has no pixels")
