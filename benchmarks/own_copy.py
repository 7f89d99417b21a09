"""What it costs that a `Lesion` keeps its own copy of the photo, as CPU time on one core.

python benchmarks/own_copy.py PHOTO
"""

import io
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from PIL import Image

import dermseg
from dermseg.formats.snapshots import snapshot_of


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(21):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


cv2.setNumThreads(1)
for size in ((600, 450), (1600, 1200), (4000, 3000)):
    image = Image.open(sys.argv[1]).resize(size)
    image.save(stream := io.BytesIO(), "JPEG", quality=92)
    for name, photo in {"JPEG": stream.getvalue(), "array": np.array(image), "PIL image": image}.items():
        whole, copy = (milliseconds(partial(work, photo)) for work in (dermseg.segment, snapshot_of))
        print(f"{size[0]} x {size[1]} {name}: segment {whole:.1f} ms, of which the copy is {copy / whole:.0%}")
