"""Label Studio's PNG export, with a file for each sitting with the brush. A list must name their photos."""

import re

from .layout import Layout

LAYOUT = Layout(masks={r"task-\d+-annotation-\d+-by-(?P<annotator>.+?(?=-tag-)|[^-]*)-[^-]+-(?P<label>.+)-\d+": ""})
UPLOAD_BEGINNING = re.compile(r"[0-9a-f]{8}-(?=.)")  # It puts this before the name of each photo.
