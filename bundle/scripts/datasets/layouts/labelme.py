"""labelme's export, with a folder for each photo: img.png with label.png."""

from .layout import Layout

LAYOUT = Layout(masks={"label|mask": "img image"}, left_out={"labelme's previews": r"(^|/)label_viz$"})
