"""Times measuring and scoring as whole commands, on one core, in CPU time, with their peak memory. For Linux.

python benchmarks/study.py CAMERA_DATASET [COPIES]

The dataset has images/ beside masks/. Its photos are linked COPIES times (default 4) under other names.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HUGE = (13664, 10248)  # 140 megapixels
# In a process of its own: a child's peak memory counts from its parent's.
RESIZE = "import sys; from PIL import Image; Image.open(sys.argv[1]).resize({}, {}).save(sys.argv[2], quality=92)"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(title: str, *arguments: object) -> Cost:
    child = subprocess.Popen([sys.executable, "-m", "dermseg", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{title} failed")
    found = Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
    print(f"  {title:<40}{found.seconds:7.2f} s {found.megabytes:6.0f} MB", flush=True)
    return found


def linked(camera: Path, folder: Path, copies: int) -> Path:
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
        for path in (camera / kind).iterdir():
            for copy in range(copies):
                (folder / kind / f"{copy}-{path.name}").symlink_to(path.resolve())
    return folder


def resized(camera: Path, folder: Path, size: tuple[int, int]) -> Path:
    for kind, resampling in (("images", "Image.BILINEAR"), ("masks", "Image.NEAREST")):
        (folder / kind).mkdir(parents=True)
        path = min((camera / kind).iterdir())
        subprocess.run(
            [sys.executable, "-c", RESIZE.format(size, resampling), path, folder / kind / path.name], check=True
        )
    return folder


def compare(data: Path) -> None:
    out, pictures = data.with_suffix(".out"), ("--overlay", "--crop")
    plain = cost("predict", "predict", data / "images", "-o", out / "plain")
    full = cost(
        "predict --overlay --crop --measure", "predict", data / "images", "-o", out / "a", *pictures, "--measure"
    )
    cost("measure", "measure", data, "-o", out / "b")
    cost("measure --overlay --crop", "measure", data, "-o", out / "c", *pictures)
    score = cost("score", "score", out / "plain", data / "masks")
    cost("score -o", "score", out / "plain", data, "-o", out / "d")
    evaluate = cost("evaluate", "evaluate", data, "-o", out / "e", "--keep-seen")
    print(f"  pictures and measures take {full.seconds / plain.seconds:.2f} times plain predict")
    print(f"  evaluate takes {evaluate.seconds / (plain.seconds + score.seconds):.2f} times predict and score")


def main(camera: Path, copies: int) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        print("One photo of 600 x 450")
        compare(resized(camera, Path(scratch, "small"), (600, 450)))
        print(f"{copies * len(list((camera / 'images').iterdir()))} camera photos")
        compare(linked(camera, Path(scratch, "camera"), copies))
        print("One photo of 140 megapixels")
        compare(resized(camera, Path(scratch, "huge"), HUGE))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 4)
