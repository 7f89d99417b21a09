"""Compares a rerun of `predict`, which has nothing to do, with that of an earlier commit. In CPU time, for Linux.

python benchmarks/rerun.py [PHOTOS] [COMMIT]

The defaults are 10,000 photos and release 0.4.0.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from PIL import Image

from dermseg.datasets.practice_set import draw

REPEATS = 5


def unpacked(commit: str, folder: Path) -> dict[str, str]:
    """The environment in which `dermseg` is that commit's."""
    archive = subprocess.run(["git", "archive", commit, "bundle"], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    (folder / "dermseg").symlink_to(folder / "bundle/scripts")
    return os.environ | {"PYTHONPATH": str(folder)}


def predict(photos: Path, output: Path, environment: dict[str, str] | None = None) -> tuple[float, float]:
    """Seconds, and megabytes at the peak."""
    command = [sys.executable, "-m", "dermseg", "predict", photos, "-o", output, "--threads", "1"]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("predict failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(root: Path, count: int, commit: str) -> None:
    # An installed package has its bytecode, so neither side may spend its time on compiling.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(root / "bytecode")
    earlier, photos = unpacked(commit, root / "earlier"), root / "photos"
    photos.mkdir()
    pixels = draw(0, (96, 128))[0]
    for number in range(count):
        Image.fromarray(pixels).save(photos / f"{number}.jpg", comment=str(number))
    predict(photos, root / "old", earlier)
    predict(photos, root / "new")
    shutil.copytree(root / "old", root / "migrated")
    runs = {
        commit: (root / "old", earlier),
        "now": (root / "new", None),
        "now, on its folder": (root / "migrated", None),
    }
    costs = [{name: predict(photos, *run) for name, run in runs.items()} for _ in range(REPEATS)]
    best = {name: min(cost[name] for cost in costs) for name in runs}
    for name, (seconds, megabytes) in best.items():
        print(f"rerun, {name:<20}{seconds:6.2f} s {megabytes:5.0f} MB {seconds / best[commit][0]:5.2f} times")


if __name__ == "__main__":
    count, commit = [*sys.argv[1:], *["10000", "6730688"][len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(count), commit)
