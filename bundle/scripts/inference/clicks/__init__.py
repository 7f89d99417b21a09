"""Corrects a lesion's mask from clicks and brush strokes."""

from ...imaging.outline_bending import Click, Kind
from .correcting import MOST_CLICKS, Corrections, add_lesion, click_network, paint, redraw, refine, warm_up

__all__ = [
    "MOST_CLICKS",
    "Click",
    "Corrections",
    "Kind",
    "add_lesion",
    "click_network",
    "paint",
    "redraw",
    "refine",
    "warm_up",
]
