"""Times each interface beside the peers, on one core, in CPU time, start-up aside.

python benchmarks/predict.py CAMERA_JPEGS
"""

import contextlib
import io
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")

import cv2
import peers
from PIL import Image

import dermseg
from dermseg.cli import main
from dermseg.commands.run_config import parse_config

ROUNDS = 3
Timed = Callable[[Path, Path], float]


def cpu_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        work()
    return time.process_time() - start


def each(pipeline: peers.Pipeline, photos: Path, out: Path) -> float:
    return cpu_time(lambda: [pipeline(path, out) for path in photos.iterdir()])


def command(photos: Path, out: Path) -> float:
    call = partial(main, ["predict", str(photos), "-o", str(out), "--threads", "1"])
    return cpu_time(call) - cpu_time(dermseg.Segmenter)


def bundle(photos: Path, out: Path) -> float:
    parser = parse_config("inference.yaml", [], {"dataset_dir": photos, "output_dir": out, "model": "lite"})
    logging.getLogger("dermseg").setLevel(logging.ERROR)
    parser.get_parsed_content("evaluator#network")(peers.torch.zeros(8, 3, 192, 256))  # This is start-up.
    parser.get_parsed_content("model_label")
    return cpu_time(lambda: parser.get_parsed_content("run::0"))


def make_inputs(camera: Path, scratch: Path) -> dict[str, Path]:
    sets = {"camera JPEG": camera}
    paths = sorted(camera.iterdir())
    for name, suffix, size, chosen in (
        ("600 x 450 JPEG", "jpg", (600, 450), paths),
        *((f"camera {suffix.upper()}", suffix, None, paths[::4]) for suffix in ("png", "bmp", "tiff")),
    ):
        sets[name] = Path(tempfile.mkdtemp(dir=scratch))
        for path in chosen:
            image = Image.open(path)
            (image.resize(size) if size else image).save(
                sets[name] / f"{path.stem}.{suffix}", quality=95, compress_level=1
            )
    return sets


cv2.setNumThreads(0)
CORE = {
    "peer": partial(each, peers.peer_on_torch()),
    "dermseg predict": command,
    "dermseg.segment": partial(each, lambda photo, _: dermseg.segment(photo).mask),
    "decode alone": partial(each, peers.decode_only),
}
FOR_JPEGS = {
    "peer on ONNX Runtime": partial(each, peers.peer_on_onnx()),
    "stock MONAI": partial(each, peers.stock_monai()),
    "inference.yaml, lite": bundle,
}
with tempfile.TemporaryDirectory() as scratch:
    for title, photos in make_inputs(Path(sys.argv[1]), Path(scratch)).items():
        contenders: dict[str, Timed] = CORE | (FOR_JPEGS if "JPEG" in title else {})
        count = len(list(photos.iterdir()))
        # The contenders take turns, so that a slow spell of the machine hits them all.
        rounds = [
            {n: run(photos, Path(tempfile.mkdtemp(dir=scratch))) for n, run in contenders.items()}
            for _ in range(ROUNDS)
        ]
        best = {name: min(times[name] for times in rounds) / count for name in contenders}
        print(f"{title}, {count} photos")
        for name, seconds in best.items():
            print(f"  {name:<22}{1000 * seconds:7.1f} ms {best['peer'] / seconds:6.1f} x the peer's speed", flush=True)
        print(f"  predict takes {best['dermseg predict'] / best['decode alone']:.2f} x the decode alone")
        if "stock MONAI" in best:
            print(
                f"  inference.yaml has {best['stock MONAI'] / best['inference.yaml, lite']:.1f} x stock MONAI's speed"
            )
