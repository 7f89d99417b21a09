"""Corrects a photo's lesions from clicks and brush strokes."""

from ...imaging.outline_bending import Click, Kind
from ..click_model import click_network, warm_up
from ..photo_outline import Corrections
from .correcting import paint, refine
from .edits import MOST_CLICKS

__all__ = ["MOST_CLICKS", "Click", "Corrections", "Kind", "click_network", "paint", "refine", "warm_up"]
