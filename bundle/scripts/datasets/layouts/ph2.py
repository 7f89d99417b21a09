"""PH2: a folder for each photo."""

from .layout import Layout

LAYOUT = Layout(left_out={"PH2 colour regions": r"(^|/)imd\d+_roi/"})
