"""Supervisely: img/ with masks_machine/."""

from .layout import Layout

LAYOUT = Layout(left_out={"Supervisely's masks of instances and previews": r"(^|/)masks_(instances|human)/"})
