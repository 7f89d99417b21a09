"""What checking a dataset costs, in CPU time on one core of a Linux machine.

python benchmarks/check.py [SMALL LARGE]      how `check` grows with the number of photos, which are tiny
python benchmarks/check.py share COMMAND ...  the share of the checks in `score`, `measure` or `export`
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import cv2
import numpy as np

from dermseg.cli import main
from dermseg.datasets.practice_set import draw

SHAPE = (48, 64)


def add_photos(folder: Path, numbers: range) -> None:
    """Four to a patient, with a table. Each is one of a few drawn photos under its own mottling."""
    drawn = [draw(seed, SHAPE) for seed in range(20)]
    for kind in ("images", "masks"):
        (folder / kind).mkdir(exist_ok=True)
    for number in numbers:
        photo, mask = drawn[number % len(drawn)]
        mottling = cv2.resize(np.random.default_rng(number).normal(0, 14, (18, 18)), SHAPE[::-1])
        pixels = (photo[..., ::-1] + mottling[..., None]).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(folder / "images" / f"{number}.jpg"), pixels)
        cv2.imwrite(str(folder / "masks" / f"{number}.png"), mask * np.uint8(255))
    rows = "".join(f"{number},{number // 4},nevus\n" for number in range(numbers.stop))
    (folder / "photos.csv").write_text(f"image,patient_id,diagnosis\n{rows}")


def cpu_seconds(folder: Path) -> float:
    start = time.process_time()
    with redirect_stdout(io.StringIO()) as said:
        main(["check", str(folder)])
    print(said.getvalue().splitlines()[-1])
    return time.process_time() - start


def growth(small: int, large: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["DERMSEG_CACHE"] = os.path.join(name, ".cache")
        add_photos(Path(name), range(small))
        first = cpu_seconds(Path(name))
        add_photos(Path(name), range(small, large))
        second = cpu_seconds(Path(name))
    print(f"{small} photos: {first:.1f} CPU s; {large} photos: {second:.1f} CPU s; {second / first:.1f} times")


def share(words: list[str]) -> None:
    """Against the same command with every mask vouched for. Each run is a new process, so loading the model counts."""

    def seconds(cache: str, is_vouched: bool = False) -> float:
        vouch = "from dermseg.datasets.rows import DatasetRow; DatasetRow.is_vouched_for = True; " * is_vouched
        start = os.times()
        script = f"{vouch}from dermseg.cli import main; raise SystemExit(main({words!r}))"
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, check=True, env=os.environ | {"DERMSEG_CACHE": cache}
        )
        return sum(os.times()[2:4]) - sum(start[2:4])

    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            runs.append((seconds(cache), seconds(cache), seconds(cache, is_vouched=True)))
    first, again, unchecked = map(min, zip(*runs, strict=True))
    print(f"{words[0]}: {unchecked:.2f} CPU s without checks")
    for when, checked in (("the first time", first), ("once the masks have been checked", again)):
        print(f"{checked:.2f} CPU s {when}: {1 - unchecked / checked:.0%} on checks")


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Threads that wait for each other make CPU time erratic.
    if sys.argv[1:2] == ["share"]:
        share(sys.argv[2:])
    else:
        growth(*map(int, sys.argv[1:] or (5_000, 50_000)))
