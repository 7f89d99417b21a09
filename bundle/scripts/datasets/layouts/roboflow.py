"""Roboflow names each augmented version of a photo after that photo: a_jpg.rf.0f3c.jpg."""

import re

VERSION_ENDING = re.compile(r"\.rf\.[0-9a-f]+$")
