"""The ISIC challenges and HAM10000: ISIC_0000001.jpg with ISIC_0000001_segmentation.png."""

import re

from .layout import Layout

LAYOUT = Layout(
    masks={r"(isic_\d+)_(?:attribute_|(?=globules|streaks))(?P<feature>\w+)": r"\1"},
    left_out={"ISIC superpixels": r"_superpixels$"},
)
# A challenge's download. Its split is kept as it is, so that figures stay comparable with published ones.
PUBLISHED = re.compile(r"(^|/)(isbi2016_isic|isic[-_]?20\d\d)_(part|task|training|validation|test)", re.IGNORECASE)
ISIC_NUMBER = re.compile(r"isic[_\- ](\d{7})(?!\d)", re.IGNORECASE)
