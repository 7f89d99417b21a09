import contextlib
import csv
import io
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from dermseg.cli import main
from dermseg.datasets.practice_set import draw

ROOT = Path(__file__).parents[1]
BUNDLE = ROOT / "bundle"
# Batches of seven leave a last batch of one photo.
TINY = ("--start-from", "lite", "--epochs", "3", "--set", "input_size=[160,224]", "--set", "batch_size=7")
TINY += "--set", "baseline=null"  # Else a run that is no better gives back lite itself.


class Result(NamedTuple):
    status: int
    out: str
    err: str


def call(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.getvalue(), err.getvalue())


def python(*arguments, check=True, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def rows(table):
    with table.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(path, **options)
    return path


def save_pair(photo, mask, seed):
    for path, pixels in zip((photo, mask), draw(seed, (48, 64)), strict=True):
        save(path, pixels)


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def jaccard(a, b):
    assert a.shape == b.shape and a.any()
    return np.count_nonzero((a > 0) & (b > 0)) / np.count_nonzero((a > 0) | (b > 0))


def off_centre(shape=(300, 420)):
    """A photo and its mask that no flip, turn or transposition leaves the same."""
    photo, mask = draw(3, (shape[0] * 4 // 3, shape[1] * 3 // 2))
    return photo[: shape[0], -shape[1] :].copy(), mask[: shape[0], -shape[1] :].copy()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
