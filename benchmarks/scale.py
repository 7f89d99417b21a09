"""Times `predict` on very many photos and on a Dask cluster. For Linux.

python benchmarks/scale.py growth [FEW MANY]       start-up, a rerun and memory (default 50,000 and 500,000)
python benchmarks/scale.py cluster CAMERA_JPEGS    two Dask workers beside two local processes
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

from PIL import Image

from dermseg.datasets.practice_set import draw

KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": "200000000", "MALLOC_MMAP_THRESHOLD_": "30000000"}
START = """import sys, pathlib, dermseg, dermseg.predictions.job as jobs
from dermseg.inference.lesion import outline_of
job = jobs.Job([pathlib.Path(sys.argv[2])], pathlib.Path(sys.argv[4]), jobs.Method(dermseg.Segmenter().label))
"""
# All photos get the first one's outline, which fills a large folder ten times faster.
FILL = f"""{START}
outline = outline_of(dermseg.segment(job.todo[0].path))
for case in job.todo:
    job.save(case, outline)
job.finish()"""


def cost(photos: Path, out: Path, code: str = "") -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    command = [sys.executable, *(("-c", code) if code else ("-m", "dermseg")), "predict", photos, "-o", out]
    process = subprocess.Popen([*command, "--threads", "1"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def tiny_photos(folder: Path, count: int) -> Path:
    """Each file differs from the others, in a comment."""
    Image.fromarray(draw(0, (48, 64))[0]).save(content := io.BytesIO(), "JPEG", comment=b"#" * 8)
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(content.getvalue().replace(b"#" * 8, b"%08d" % number))
    return folder


def growth(scratch: Path, few: str = "50000", many: str = "500000") -> None:
    costs = []
    for count in few, many:
        photos, out = tiny_photos(scratch / count, int(count)), scratch / f"{count} finished"
        costs.append({"start-up": cost(photos, out, START)})
        cost(photos, out, FILL)
        costs[-1]["rerun"] = cost(photos, out)
        print(count, "photos:", *(f"{name} {s:.1f} s, {mb:.0f} MB;" for name, (s, mb) in costs[-1].items()), flush=True)
    for name in costs[0]:
        seconds, memory = (large / small for small, large in zip(costs[0][name], costs[1][name], strict=True))
        print(f"{name}: {seconds:.1f} x the time, {memory:.1f} x the memory, {int(many) / int(few):g} x the photos")


def cluster(scratch: Path, camera: str, count: str = "600") -> None:
    from distributed import Client, LocalCluster

    from dermseg import Segmenter
    from dermseg.predictions.cluster import on_cluster
    from dermseg.predictions.job import Job
    from dermseg.predictions.workers import in_processes
    from dermseg.study.facts import Method

    paths, photos, segmenter = sorted(Path(camera).iterdir()), scratch / "photos", Segmenter()
    photos.mkdir()
    for number in range(int(count)):
        (photos / f"{number}.jpg").symlink_to(paths[number % len(paths)].absolute())

    def rates(photos: Path, run: Callable[..., Iterator[None]], *arguments: object) -> tuple[float, ...]:
        """Photos a second once the workers are warm, and photos a CPU second of the coordinating process."""
        with Job([photos], Path(tempfile.mkdtemp(dir=scratch)), Method(segmenter.label)) as job:
            marks = [(time.perf_counter(), time.process_time()) for _ in run(job, segmenter, *arguments)]
        warm = len(marks) // 5
        return tuple((len(marks) - warm) / (last - first) for first, last in zip(marks[warm], marks[-1], strict=True))

    tiny = tiny_photos(scratch / "tiny", 3 * int(count))
    # The scheduler runs in this process, so its time counts as the coordinator's.
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}

    def on_two_workers(settings: dict[str, str]) -> tuple[float, float]:
        with (
            mock.patch.dict(os.environ, settings),  # Dask also leaves its own settings there.
            LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers,
            Client(workers) as client,
        ):
            # Tiny photos keep the coordinator busy, so that its idle polling hardly counts.
            return rates(photos, on_cluster, client)[0], rates(tiny, on_cluster, client)[1]

    rounds = [(rates(photos, in_processes, 2)[0], *on_two_workers({}), *on_two_workers(KEEP_MEMORY)) for _ in range(3)]
    local, default, _, tuned, most = map(max, zip(*rounds, strict=True))
    print(f"two local processes: {local:.0f} photos a second")
    print(f"two Dask workers: {default / local:.2f} x that; with the settings of scaling.md {tuned / local:.2f} x")
    print(f"the coordinator and the scheduler: {most:.0f} photos a CPU second, as from {2 * most / tuned:.0f} workers")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"growth": growth, "cluster": cluster}[sys.argv[1]](Path(folder), *sys.argv[2:])
