"""Cellpose: a.tif or a_img.tif with a_masks.tif."""

from .layout import Layout

LAYOUT = Layout(left_out={"Cellpose flows and predictions": r"_(flows|cp_masks|cp_output|seg\.npy)$"})
