"""What the names of files and folders mean. To read another layout, add a module and put it in `NAMED`."""

import re
from typing import NamedTuple

from . import cellpose, ima, isic, label_studio, labelme, monai_label, nnunet, ph2, plain, supervisely, voc, waterloo

NAMED = cellpose, ima, isic, label_studio, labelme, monai_label, nnunet, ph2, supervisely, voc, waterloo
LAYOUTS = [module.LAYOUT for module in (plain, *NAMED)]

MASK_WORDS = frozenset(word for layout in LAYOUTS for word in layout.mask_folders.split())
PHOTO_WORDS = frozenset(word for layout in LAYOUTS for word in layout.photo_folders.split())
KIND_WORDS = MASK_WORDS | PHOTO_WORDS
# A table gives a split if its name has only these words beside the split's: test_ids.csv, and not test_results.csv.
LIST_WORDS = KIND_WORDS | {"list", "set", "split", "id", "ids", "files", "names", "meta", "metadata", "ground"}
PHOTO_ENDING = re.compile(f"_({'|'.join(word for layout in LAYOUTS for word in layout.photo_endings.split())})$")
PARTLY_LABELLED = [layout.partly_labelled for layout in LAYOUTS if layout.partly_labelled]
LEFT_OUT = {kind: re.compile(pattern) for layout in LAYOUTS for kind, pattern in layout.left_out.items()}
MASKS = {re.compile(pattern, re.I): photos for layout in LAYOUTS for pattern, photos in layout.masks.items()}


class MaskName(NamedTuple):
    """What a mask's name says in a named layout."""

    photos: tuple[str, ...] = ()
    annotator: str = ""
    label: str = ""
    feature: str = ""


def mask_name(stem: str) -> MaskName | None:
    for pattern, photos in MASKS.items():
        if found := pattern.fullmatch(stem):
            return MaskName(tuple(map(found.expand, photos.split())), **found.groupdict())
    return None
