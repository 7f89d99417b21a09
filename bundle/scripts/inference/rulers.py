"""A photo in, its ruler out."""

from ..formats.photos import Photo, Source, read_photo
from ..imaging.rulers import Point, Ruler, ruler_in

__all__ = ["Ruler", "find_ruler"]


def find_ruler(photo: Source | Photo, near: Point | None = None) -> Ruler | None:
    """Finds a metric ruler, or gives None. `near` is the lesion's centre (x, y)."""
    return ruler_in(read_photo(photo.source if isinstance(photo, Photo) else photo).pixels, near)
