"""What a layout says about names. Words are separated by spaces, and patterns ignore letter case."""

from collections.abc import Mapping
from typing import NamedTuple


class Layout(NamedTuple):
    mask_folders: str = ""
    photo_folders: str = ""
    photo_endings: str = ""  # that the mask's name lacks, after an underscore
    # Masks that are not named as their photos: a pattern for the name without its suffix, and the photo's possible
    # names. The pattern's group `annotator` says who drew it, `label` its class, `feature` a class that is no lesion.
    masks: Mapping[str, str] = {}
    left_out: Mapping[str, str] = {}  # kinds of picture that are neither photo nor mask, with a pattern for their path
    partly_labelled: str = ""  # a path from the photos' folder. If it exists, only some photos need a mask.
