"""nnU-Net: imagesTr/a_0000.png with labelsTr/a.png."""

import re

from .layout import Layout

LAYOUT = Layout(mask_folders="labelstr labelsts", photo_folders="imagestr imagests", photo_endings="0000")
FOLDER_SPLITS = {"imagestr": "train", "labelstr": "train", "imagests": "test", "labelsts": "test"}
CHANNEL_ENDING = re.compile(r"_(000\d)$")
