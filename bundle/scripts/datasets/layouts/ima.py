"""IMA++: each mask's name holds its photo, annotator, tool, skill level and an id."""

from .layout import Layout

LAYOUT = Layout(
    masks={r"(isic_\d+)_(?P<annotator>a\d+)_t\d_s\d_[0-9a-f]+": r"\1"},
    left_out={"IMA++ masks that were computed from the annotators' masks": r"_(st_st_st_st|mv_mv_mv_mv)$"},
)
