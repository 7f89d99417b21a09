"""The University of Waterloo's DermIS and DermQuest photos: a_orig.jpg with a_contour.png."""

from .layout import Layout

LAYOUT = Layout(masks={r"(.+)_contour": r"\1_orig"})
