"""The pictures of a report. The photo is a JPEG, and its outlines are vector paths that the page draws over it."""

import heapq
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, NamedTuple

import cv2
import numpy as np

from ..errors import DermsegError, Item
from ..formats.encoding import picture_file
from ..formats.photos import Photo, read_photo
from ..imaging.arrays import Pixels, Size, from_landscape
from ..imaging.outline import Region

MOST_CARDS = 600  # keeps the page's size, and memory, flat for any number of photos
MOST_SHARP = 100  # A sharp picture takes ten times the bytes of a small one, and its photo must be read again.
SMALL, SHARP = 288, 1000  # a picture's longer side, in pixels
THUMBNAIL_SOURCE = (384, 512)
CLOSE_UP_FILL = 0.6  # the lesion's share of a close-up's side
LEAST_ZOOM, MOST_ZOOM = 2, 16
# If a small close-up would enlarge the photo by more than this, the photo is read again at a larger size.
MOST_BLUR = 5
LARGEST_SOURCE = 2300  # A photo is read at under twice this side, which bounds the memory.
TRACED_SIDE, MOST_POINTS = 600, 1500  # of a layer
SAME_PROPORTIONS = 0.02
# From Okabe and Ito's palette, whose colours stay apart in every common kind of colour blindness.
READER_COLOURS = ("#56b4e9", "#f0e442", "#009e73", "#cc79a7", "#e69f00", "#d55e00")
NOT_FOUND, DAMAGED, OTHER_SHAPE = "was not found", "cannot be read", "has another shape than its mask"


class Layer(NamedTuple):
    region: Region  # Any value but 0 is inside.
    colour: str  # as CSS writes it
    style: str = ""  # "tinted" or "dashed"


class Trace(NamedTuple):
    """A layer as the attributes of an SVG path."""

    path: str
    transform: str
    colour: str
    style: str


class Box(NamedTuple):
    """A part of a photo, in its pixels."""

    x: float
    y: float
    width: float
    height: float


class Thumbnail(NamedTuple):
    boxes: list[Box]  # a close-up if the lesion is small, then the whole photo
    jpegs: Sequence[bytes] = ()  # one for each box
    traces: Sequence[Trace] = ()
    source: tuple[Path, Size] | None = None  # the photo's file and shape
    lack: str = ""  # why there are no JPEGs; it completes "The photo ..."


class Lowest(Generic[Item]):
    """Keeps the items with the lowest scores. Of equal scores, the earlier wins."""

    def __init__(self, count: int) -> None:
        self.count, self._added = count, 0
        self._heap: list[tuple[float, int, Item]] = []

    def add(self, score: float, item: Item) -> None:
        self._added += 1
        heapq.heappush(self._heap, (-score, -self._added, item))
        if len(self._heap) > self.count:
            heapq.heappop(self._heap)

    def items(self) -> list[Item]:
        return [item for *_, item in sorted(self._heap, reverse=True)]


def small_photo(path: Path | None, size: Size = THUMBNAIL_SOURCE) -> Photo | str:
    """The photo, or why there is none. A score needs no photo, so a damaged one is no error."""
    try:
        return read_photo(path, size) if path else NOT_FOUND
    except DermsegError:
        return DAMAGED


def fitting(photo: Photo | str | None, shape: Sequence[int]) -> Photo | str:
    """A mask may be smaller than its photo, but in other proportions it would be drawn in the wrong place."""
    if not isinstance(photo, Photo):
        return photo or NOT_FOUND
    stretch = photo.shape[0] * shape[1] / (photo.shape[1] * shape[0])
    return photo if abs(stretch - 1) <= SAME_PROPORTIONS else OTHER_SHAPE


def traced(layer: Layer) -> Trace:
    """A ragged mask is traced more coarsely, so that no mask can make the page large."""
    patch, side = layer.region.patch, TRACED_SIDE
    while True:
        scale = min(side / max(patch.shape), 4)
        size = [math.ceil(length * scale) for length in patch.shape[::-1]]
        grid = cv2.resize(patch, size, interpolation=cv2.INTER_NEAREST_EXACT)
        borders = cv2.findContours(grid, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        borders = [cv2.approxPolyDP(border, max(1, 0.8 * scale), True) for border in borders[:MOST_POINTS]]
        if sum(map(len, borders)) < MOST_POINTS:
            break
        side //= 2
    path = "".join(f"M{' '.join(map(str, border.ravel().tolist()))}z" for border in borders)
    x, y = patch.shape[1] / size[0], patch.shape[0] / size[1]
    transform = f"matrix({x:.5g} 0 0 {y:.5g} {layer.region.left + x / 2:.1f} {layer.region.top + y / 2:.1f})"
    return Trace(path, transform, layer.colour, layer.style)


def close_up(regions: Sequence[Region]) -> list[Box]:
    """A box around the regions, in the photo's proportions, unless they are large enough as they are."""
    shape = np.array(regions[0].shape)
    start = np.min([(region.top, region.left) for region in regions], 0) / shape
    stop = np.max([[span.stop for span in region.window] for region in regions], 0) / shape
    side = max((stop - start).max() / CLOSE_UP_FILL, 1 / MOST_ZOOM)
    if side > 1 / LEAST_ZOOM:
        return []
    top, left = ((start + stop - side) / 2).clip(0, 1 - side) * shape
    return [Box(*(round(float(length), 1) for length in (left, top, *(side * shape[::-1]))))]


def cut(photo: Photo, box: Box, whole: Box, side: int) -> Pixels:
    """The box's pixels, with a longer side of `side`, or fewer where the photo itself has fewer."""
    longer = max(box.width, box.height)
    side = min(side, math.ceil(longer * max(photo.shape) / max(whole)))
    size = [math.ceil(length * side / longer) for length in (box.width, box.height)]
    pixels = from_landscape(photo.pixels, photo.shape)
    if box == whole:
        return np.asarray(cv2.resize(pixels, size))
    x, y = pixels.shape[1] / whole.width, pixels.shape[0] / whole.height
    step_x, step_y = box.width * x / size[0], box.height * y / size[1]
    matrix = np.array([[step_x, 0, box.x * x + (step_x - 1) / 2], [0, step_y, box.y * y + (step_y - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))


def read_again(picture: Thumbnail, side: int) -> Photo | str:
    """At a size that gives its first box about `side` pixels. A JPEG decodes fastest at a half or a quarter."""
    assert picture.source
    path, shape = picture.source
    wanted = min(0.7 * side * picture.boxes[-1].width / picture.boxes[0].width, LARGEST_SOURCE)
    step = 2 ** max(0, math.floor(math.log2(max(shape) / wanted)))
    return small_photo(path, (max(1, min(shape) // step), max(shape) // step))


def with_photo(picture: Thumbnail, photo: Photo | str, side: int) -> Thumbnail:
    if isinstance(photo, str):
        return picture._replace(lack=photo)
    jpegs = [picture_file(cut(photo, box, picture.boxes[-1], side), ".jpg", 75) for box in picture.boxes]
    return picture._replace(jpegs=jpegs)


def thumbnail(photo: Path | Photo | str | None, layers: Sequence[Layer]) -> Thumbnail:
    """`photo` is a file, or what `small_photo` gave. The layers' regions give the picture its size."""
    height, width = layers[0].region.shape
    layers = [layer for layer in layers if layer.region.patch.any()]
    boxes = close_up([layer.region for layer in layers]) if layers else []
    boxes.append(Box(0, 0, width, height))
    picture = Thumbnail(boxes, (), list(map(traced, layers)))
    if isinstance(photo, Path):
        photo = small_photo(photo)
    photo = fitting(photo, (height, width))
    if isinstance(photo, Photo) and isinstance(photo.source, str | Path):
        picture = picture._replace(source=(Path(photo.source), photo.shape))
        if MOST_BLUR * photo.pixels.shape[1] < min(max(photo.shape), SMALL * width / boxes[0].width):
            photo = read_again(picture, SMALL)
    return with_photo(picture, photo, SMALL)


def sharpened(picture: Thumbnail) -> Thumbnail:
    """With pictures that are large enough for the enlarged view, where a close-up shares the room with its photo."""
    side = SHARP if len(picture.boxes) == 1 else round(0.7 * SHARP)
    photo = read_again(picture, side) if picture.source else NOT_FOUND
    return picture if isinstance(photo, str) else with_photo(picture, photo, side)
