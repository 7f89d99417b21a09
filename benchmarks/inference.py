"""Times inference.yaml beside `dermseg predict` on small photos: both with `lite`, on one core, start-up aside.

python benchmarks/inference.py CAMERA_JPEGS
"""

import contextlib
import io
import logging
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

from PIL import Image

from dermseg.cli import main
from dermseg.commands.run_config import run_config

COUNTS, ROUNDS = (8, 136), 3  # The difference between the two counts leaves out the start-up.


def predict(photos: Path, out: Path) -> None:
    assert main(["predict", str(photos), "-o", str(out), "--threads", "1"]) == 0


def bundle(photos: Path, out: Path) -> None:
    run_config("inference.yaml", [], {"dataset_dir": photos, "output_dir": out, "model": "lite"})


def cpu_time(work, photos: Path) -> float:
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        work(photos, Path(tempfile.mkdtemp(dir=photos.parent)))
    return time.process_time() - start


logging.disable(logging.INFO)
with tempfile.TemporaryDirectory() as scratch:
    small = [Image.open(path).resize((600, 450)) for path in sorted(Path(sys.argv[1]).iterdir())[:16]]
    folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in COUNTS]
    for folder, count in zip(folders, COUNTS, strict=True):
        for number in range(count):
            small[number % len(small)].rotate(number // len(small)).save(folder / f"{number}.jpg", quality=95)
    works = predict, bundle
    rounds = [{(work, folder): cpu_time(work, folder) for work in works for folder in folders} for _ in range(ROUNDS)]
    best = {key: min(times[key] for times in rounds) for key in rounds[0]}
    ours, theirs = (
        1000 * (best[work, folders[1]] - best[work, folders[0]]) / (COUNTS[1] - COUNTS[0]) for work in works
    )
    print(f"predict {ours:.1f} ms a photo, inference.yaml {theirs:.1f} ms: {theirs / ours:.2f} x")
