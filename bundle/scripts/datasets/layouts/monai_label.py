"""MONAI Label: photos with labels/final/."""

from .layout import Layout

LAYOUT = Layout(
    left_out={"MONAI Label predictions that nobody approved": r"(^|/)labels/original/"}, partly_labelled="labels/final"
)
