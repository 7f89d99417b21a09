"""Pascal VOC, as CVAT and labelme also write it."""

import re

from .layout import Layout

LAYOUT = Layout(
    mask_folders="segmentationclass segmentationclasspng",
    photo_folders="jpegimages",
    left_out={"VOC's masks of instances and previews": r"(^|/)segmentation(object(png)?|\w+visualization)/"},
    partly_labelled="../ImageSets/Segmentation",
)
OTHER_TASKS_LISTS = re.compile(r"imagesets/(main|action|layout)/", re.IGNORECASE)
