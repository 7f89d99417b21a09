"""Times whole commands by the clock: start-up, two cores, memory, scoring, adapting and exporting. For Linux.

python benchmarks/commands.py CAMERA_JPEGS THEIR_MASKS
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

DERMSEG = Path(sys.executable).with_name("dermseg")
READ_MASKS = """import sys, pathlib, numpy, PIL.Image
for folder in sys.argv[1:]:
    for path in pathlib.Path(folder).glob("*.png"):
        numpy.asarray(PIL.Image.open(path))"""

IN_PROCESSES = """import sys, dermseg.cli, dermseg.predictions.workers as segmenting
segmenting.MOST_THREADS = 1
sys.exit(dermseg.cli.main())"""


def run(*command: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def show(title: str, cost: tuple[float, float]) -> None:
    print(f"{title}: {cost[0]:.1f} s, {cost[1]:.0f} MB", flush=True)


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=scratch))


def predict(photos: Path, *options: object) -> tuple[float, float]:
    return run(DERMSEG, "predict", photos, "-o", new_folder(), *options)


def repeated(paths: list[Path], count: int) -> Path:
    folder = new_folder()
    for number in range(count):
        (folder / f"{number}{paths[0].suffix}").symlink_to(paths[number % len(paths)].absolute())
    return folder


camera, masks = (sorted(Path(folder).iterdir()) for folder in sys.argv[1:3])
with tempfile.TemporaryDirectory() as scratch:
    small = [Path(scratch, path.name) for path in camera]
    for path, copy in zip(camera, small, strict=True):
        run(
            sys.executable,
            "-c",
            "import sys, PIL.Image as I; I.open(sys.argv[1]).resize((600, 450)).save(sys.argv[2], quality=95)",
            path,
            copy,
        )

    pairs = [(predict(camera[0])[0], run(sys.executable, "-c", "import torch")[0]) for _ in range(5)]
    first, torch = map(min, zip(*pairs, strict=True))
    print(f"one camera photo, start to exit: {first:.3f} s, {first / torch:.2f} x import torch ({torch:.2f} s)")

    for title, photos in (("400 camera", repeated(camera, 400)), ("1,500 small", repeated(small, 1500))):
        one, two = (predict(photos, "--threads", threads)[0] for threads in (1, 2))
        print(f"{title} photos: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f} x")
        workers = run(sys.executable, "-c", IN_PROCESSES, "predict", photos, "-o", new_folder(), "--threads", 2)[0]
        print(f"  in two worker processes: {workers:.1f} s, {one / workers:.2f} x")

    largest = max(camera, key=lambda path: Image.open(path).width)
    print(f"100 photos of {Image.open(largest).size}: {predict(repeated([largest], 100))[1]:.0f} MB")
    for count in (100, 10_000):
        show(f"{count} small photos", predict(repeated(small, count)))

    for title, photos in (
        ("1 small", repeated(small, 1)),
        ("1,000 camera", repeated(camera, 1000)),
        ("10,000 small", repeated(small, 10_000)),
    ):
        out = new_folder()
        run(DERMSEG, "predict", photos, "-o", out)
        show(f"{title}: predict again", run(DERMSEG, "predict", photos, "-o", out))
        show("  export", run(DERMSEG, "export", out, "--to", "coco", "-o", new_folder()))
        if title != "1 small":
            show("  adapt", run(DERMSEG, "adapt", out, "--include-predicted", "-o", new_folder()))

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    folders = repeated(masks, 200), repeated(masks, 200)
    score, read = run(DERMSEG, "score", *folders)[0], run(sys.executable, "-c", READ_MASKS, *folders)[0]
    print(f"score on 200 pairs, one core: {score:.1f} s, {score / read:.2f} x reading them")
